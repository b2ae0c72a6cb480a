#include "ops/contraction/residues/byte_steps.hpp"

#include "fusion/plan/axes.hpp"
#include "ops/contraction/residues/moduli.hpp"

namespace gx::detail::ops {
namespace {

using fusion::instruction_kind;

// Its first instruction is the product.
fusion::step byte_product(const std::array<byte_matrices, 2>& operands, index_t number) {
  const auto& [left, right] = operands;
  fusion::product_term term{{left.at(number), 1}, {right.at(number), 1}, left.length};
  term.left.elements.strides = {left.pitch, 0};
  term.right.elements.strides = {0, right.pitch};
  return {.extents = {2, {left.lines, right.lines}},
          .kind = term,
          .program = {{instruction_kind::product, dtype::int32}}};
}

int reduced(fusion::step& work, reduction kind, int value) {
  return work.append({instruction_kind::reduce, work.program[value].type, {}, int(kind), {value}});
}

}  // namespace

byte_matrices byte_matrices::allocate(fusion::buffer_table& memory, index_t count, index_t lines,
                                      index_t length) {
  const index_t pitch = pitch_for(length);
  return {memory.add_temporary(dtype::int8, packed_layout({1, {count * lines * pitch}})), lines,
          length, pitch};
}

fusion::step measuring_step(fusion::buffer_table& memory, const gemm_operand& operand) {
  constexpr dtype real = dtype::float64;
  fusion::step work{
      .extents = operand.extents,
      .kind = fusion::reduce_term{{{fusion::counter_buffer, dtype::int64, 0, {1, 0}}}}};
  const int element = work.load(operand.elements);
  const auto magnitude = [&](operation part) {
    return work.apply(operation::abs, real, {work.apply(part, real, {element})});
  };
  int total = magnitude(operation::real), largest = total;
  int squares = work.apply(operation::square, real, {total});
  if (is_complex(operand.elements.type)) {
    const int other = magnitude(operation::imag);
    squares = work.apply(operation::fma, real, {other, other, squares});
    largest = work.apply(operation::maximum, real, {largest, other});
    total = work.apply(operation::add, real, {total, other});
  }
  for (const int result :
       {reduced(work, reduction::sum, squares), reduced(work, reduction::sum, total),
        reduced(work, reduction::max, largest)}) {
    const int buffer = memory.add_temporary(real, packed_layout({1, {operand.extents[0]}}));
    work.stores.push_back({{buffer, real, 0, {1, 0}}, result, true});
  }
  order_axes(work);
  return work;
}

fusion::step checking_step(const std::array<byte_matrices, 2>& samples,
                           const std::array<fusion::access, 2>& demands,
                           const fusion::access& flag) {
  fusion::step work = byte_product(samples, 0);
  auto [of_rows, of_columns] = demands;
  of_rows.strides = {1, 0};
  of_columns.strides = {0, 1};
  const int demand =
      work.apply(operation::add, dtype::float32, {work.load(of_rows), work.load(of_columns)});
  const int suffices = work.apply(operation::greater_equal, dtype::boolean,
                                  {work.convert(0, dtype::float32), demand});
  work.stores = {{flag, reduced(work, reduction::min, suffices), true}};
  work.product()->reducing = fusion::reduction_axes{{fusion::counter_buffer, dtype::int64}};
  return work;
}

// The quotient is exact for sums up to 2^29.
fusion::step modular_product(const std::array<byte_matrices, 2>& operands,
                             const byte_matrices& results, index_t number) {
  constexpr index_t bits = 38, one = index_t{1} << bits;
  const index_t modulus = moduli[number];
  fusion::step work = byte_product(operands, number);
  const auto constant = [&](index_t value, dtype type) {
    return work.convert(work.load({fusion::counter_buffer, dtype::int64, value}), type);
  };
  const auto widened = [&](int value) { return work.convert(value, dtype::int64); };
  const int scaled =
      work.apply(operation::fma, dtype::int64,
                 {widened(0), widened(constant((one + modulus / 2) / modulus, dtype::int32)),
                  constant(one / 2, dtype::int64)});
  const int quotient =
      work.apply(operation::shift_right, dtype::int64, {scaled, constant(bits, dtype::int64)});
  const int residue =
      work.apply(operation::fma, dtype::int32,
                 {work.convert(quotient, dtype::int32), constant(-modulus, dtype::int32), 0});
  work.stores = {{results.at(number), work.convert(residue, dtype::int8)}};
  return work;
}

}  // namespace gx::detail::ops
