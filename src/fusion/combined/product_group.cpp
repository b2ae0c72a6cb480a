#include "fusion/combined/product_group.hpp"

#include <algorithm>

#include "fusion/plan/axes.hpp"

namespace gx::detail::fusion {
namespace {

// An axis of extent 1 can have any stride. This one lets it share a kernel with aligned matrices
// that are oriented as its other axis suggests.
per_axis conforming_strides(const layout& where) {
  per_axis strides = where.strides;
  for (const int axis : {1, 0}) {
    if (where.extents[axis] > 1) continue;
    const bool other_is_inner = strides[1 - axis] == 1 && (axis == 0 || where.extents[0] > 1);
    strides[axis] = other_is_inner ? round_up(where.extents[1 - axis], max_alignment) : 1;
  }
  return strides;
}

// The first load is that of the result, if there is a beta.
step shared_program(dtype operand, dtype result, dtype type, coefficient_source alpha,
                    coefficient_source beta) {
  step work;
  const auto scaled = [&](int number, coefficient_source source, int value) {
    const int factor = source == coefficient_source::device
                           ? work.load({number, type})
                           : work.append({instruction_kind::scalar, type, {}, number});
    const int product = work.apply(operation::mul, type, {factor, work.convert(value, type)});
    if (source == coefficient_source::host) return product;
    // A zero gives zero, whatever it multiplies.
    return work.apply(operation::where, type,
                      {work.convert(factor, dtype::boolean), product, factor});
  };
  const bool has_beta = beta != coefficient_source::none;
  const int kept = has_beta ? scaled(1, beta, work.load({0, result})) : 0;
  int sum =
      scaled(0, alpha, work.append({instruction_kind::product, ir::accumulator_type(operand)}));
  if (has_beta) sum = work.apply(operation::add, type, {sum, kept});
  work.stores = {{{}, work.convert(sum, result)}};
  return work;
}

}  // namespace

plan make_group_plan(std::span<const group_member> members, dtype type, coefficient_source alpha,
                     coefficient_source beta, precision allowed) {
  plan whole{.is_group = true};
  const auto add_buffer = [&](buffer_role role, int phase) {
    whole.memory.buffers.push_back({role, 0, phase});
  };
  for (int coefficient = 0; coefficient < 2; ++coefficient)
    add_buffer(buffer_role::input, size_of(real_type(type)));
  for (const group_member& member : members) {
    add_buffer(buffer_role::input, member.left.phase);
    add_buffer(buffer_role::input, member.right.phase);
  }

  const step shared =
      shared_program(members[0].left.type, members[0].result.type, type, alpha, beta);
  std::ptrdiff_t column_major_lead = 0;
  for (const auto& [left, right, result] : members) {
    const int first_input = 2 + 2 * int(whole.steps.size());
    const per_axis a = conforming_strides(left.where);
    const per_axis b = conforming_strides(right.where);
    const per_axis c = conforming_strides(result.where);
    step& work = whole.steps.emplace_back(shared);
    work.extents = result.where.extents;
    work.kind = product_term{{{first_input, left.type, 0, {a[0], 0}}, a[1]},
                             {{first_input + 1, right.type, 0, {0, b[1]}}, b[0]},
                             left.where.extents[1],
                             allowed};
    work.stores[0].to = {int(whole.memory.buffers.size()), result.type, 0, c};
    if (beta != coefficient_source::none) work.loads[0] = work.stores[0].to;
    add_buffer(buffer_role::output, result.phase);
    column_major_lead += std::abs(c[0]) < std::abs(c[1]) ? 1 : -1;
  }
  if (column_major_lead > 0)
    std::for_each(whole.steps.begin(), whole.steps.end(), transpose_product);
  return whole;
}

}  // namespace gx::detail::fusion
