#include "ops/contraction/gemm_steps.hpp"

#include <algorithm>
#include <utility>

#include "fusion/plan/axes.hpp"
#include "fusion/plan/layouts.hpp"

namespace gx::detail::ops {
namespace {

using fusion::instruction_kind;

// Part of a triangle is none.
void forget_triangles(fusion::step& work) {
  work.product()->left.triangle.reset();
  work.product()->right.triangle.reset();
}

void add_slice_axis(fusion::step& work, index_t slices) {
  const auto prepend = [](per_axis& values, index_t first) {
    std::shift_right(values.begin(), values.end(), 1);
    values[0] = first;
  };
  ++work.extents.rank;
  prepend(work.extents.extents, slices);
  for_each_access(work, [&](fusion::access& elements) { prepend(elements.strides, 0); });
}

fusion::access packed_access(int buffer, dtype type, const shape& extents) {
  return {buffer, type, 0, fusion::normalized(packed_layout(extents)).strides};
}

// The step's program, after `first`, whose last value takes the place of the product.
void replace_product(fusion::step& work, const fusion::step& first) {
  const int count = int(first.program.size());
  const auto renumber = [&](int& value) { value += count; };
  for (fusion::instruction& item : work.program) {
    std::for_each(item.operands.begin(), item.operands.end(), renumber);
    if (item.kind == instruction_kind::product)
      item = {instruction_kind::apply, item.type, operation::cast, 0, {count - 1}};
  }
  for (fusion::store& result : work.stores) renumber(result.value);
  work.program.insert(work.program.begin(), first.program.begin(), first.program.end());
  for (fusion::instruction& item : std::span(work.program).first(count)) {
    if (item.kind == instruction_kind::load) item.source += int(work.loads.size());
  }
  work.loads.insert(work.loads.end(), first.loads.begin(), first.loads.end());
  work.drop_product();
}

fusion::step loading(const fusion::access& source) {
  fusion::step only;
  only.load(source);
  return only;
}

// Of a step without reductions: the last value of `terms`, summed along its first axis, stands for
// its product.
fusion::step sum_along_first_axis(fusion::step work, fusion::step terms) {
  terms.append({instruction_kind::reduce,
                terms.program.back().type,
                {},
                int(reduction::sum),
                {int(terms.program.size()) - 1}});
  replace_product(work, terms);
  for (fusion::store& result : work.stores) result.is_reduced = true;
  work.kind = fusion::reduce_term{
      {{fusion::counter_buffer, dtype::int64, 0, fusion::kept_layout(work.extents, 1).strides}}};
  fusion::order_axes(work);
  return work;
}

fusion::step sum_slices(fusion::step work, dtype type, index_t slices, int buffer) {
  add_slice_axis(work, slices);
  return sum_along_first_axis(work, loading(packed_access(buffer, type, work.extents)));
}

}  // namespace

std::vector<fusion::step> write_out_structures(fusion::buffer_table& memory, fusion::step& work,
                                               std::optional<side> kept) {
  std::vector<fusion::step> steps;
  for (const side which : both_sides) {
    fusion::factor& operand = which == side::left ? work.product()->left : work.product()->right;
    if (!operand.formula || (kept ? which == kept : !operand.triangle)) continue;
    fusion::step& writing = steps.emplace_back(*std::exchange(operand.formula, nullptr));
    fusion::access& written = writing.stores[0].to;
    written.buffer = operand.elements.buffer =
        memory.add_temporary(written.type, {writing.extents, written.strides});
    fusion::order_axes(writing);
  }
  return steps;
}

std::vector<fusion::step> cut_into_panels(const fusion::step& work, const shape& panel) {
  std::vector<fusion::step> panels{work};
  for (int axis = 0; axis < panel.rank; ++axis) {
    for (const fusion::step& wide : std::exchange(panels, {})) {
      for (index_t first = 0; first < wide.extents[axis]; first += panel[axis]) {
        fusion::step& part = panels.emplace_back(wide);
        if (panel != work.extents) forget_triangles(part);
        part.extents[axis] = std::min(panel[axis], wide.extents[axis] - first);
        for_each_access(part, [&](fusion::access& elements) {
          elements.offset += first * elements.strides[axis];
        });
      }
    }
  }
  return panels;
}

fusion::step copying_step(fusion::buffer_table& memory, const gemm_operand& operand,
                          const operand_copy& copy) {
  const shape& extents = operand.extents;
  const int buffer = memory.add_temporary(copy.type, packed_layout({1, {copy.elements(extents)}}));
  fusion::step work{.extents = extents};
  int rest = work.load(operand.elements);
  if (copy.pieces > 1) {
    const int scale =
        work.load({fusion::counter_buffer, dtype::int64, index_t{1} << split_scale_exponent});
    rest = work.apply(operation::mul, dtype::float32, {rest, work.convert(scale, dtype::float32)});
  }
  // Each piece is what the earlier ones leave, rounded. The subtractions are exact.
  for (int piece = 0; piece < copy.pieces; ++piece) {
    const int rounded = work.convert(rest, copy.type);
    work.stores.push_back(
        {{buffer, copy.type, piece * copy.piece_stride(extents), copy.layout_for(extents).strides},
         rounded});
    if (piece + 1 < copy.pieces)
      rest = work.apply(operation::subtract, dtype::float32,
                        {rest, work.convert(rounded, dtype::float32)});
  }
  fusion::order_axes(work);
  return work;
}

fusion::step padding_step(shape extents, const operand_copy& copy, int buffer) {
  const int inner = copy.inner_axis(extents);
  const fusion::access padding{buffer, copy.type, extents[inner], copy.layout_for(extents).strides};
  extents[inner] = copy.zeros(extents);
  return fusion::clearing_step(extents, padding);
}

void read_copy(fusion::step& work, side which, const operand_copy& copy, int buffer) {
  const per_axis strides = copy.layout_for(operand_of(work, which).extents).strides;
  fusion::factor& operand = which == side::left ? work.product()->left : work.product()->right;
  operand.elements = {buffer, copy.type, 0, strides};
  operand.depth_stride = std::exchange(operand.elements.strides[work.column_axis()], 0);
  if (which == side::right)
    std::swap(operand.elements.strides[work.row_axis()],
              operand.elements.strides[work.column_axis()]);
}

int add_slice_buffer(fusion::buffer_table& memory, const fusion::step& work, index_t slices) {
  return memory.add_temporary(ir::accumulator_type(work.product()->type()),
                              packed_layout({1, {slices * work.extents.size()}}));
}

fusion::step storing_slices(const fusion::step& work, index_t slices, int buffer) {
  const dtype type = ir::accumulator_type(work.product()->type());
  fusion::step bare{
      .extents = work.extents, .kind = work.kind, .program = {{instruction_kind::product, type}}};
  bare.mask = work.mask;
  bare.product()->reducing.reset();
  forget_triangles(bare);
  add_slice_axis(bare, slices);
  bare.stores = {{packed_access(buffer, type, bare.extents), 0}};
  return bare;
}

std::vector<fusion::step> summing_steps(fusion::buffer_table& memory, fusion::step work,
                                        index_t slices, int buffer) {
  const dtype type = ir::accumulator_type(work.product()->type());
  if (!work.reducing()) return {sum_slices(std::move(work), type, slices, buffer)};

  // A step reduces along one set of axes, so the epilogue's own reductions come afterwards.
  const fusion::access sums =
      packed_access(memory.add_temporary(type, packed_layout(work.extents)), type, work.extents);
  const fusion::step bare{.extents = work.extents,
                          .program = {{instruction_kind::product, type}},
                          .stores = {{sums, 0}}};
  replace_product(work, loading(sums));
  fusion::order_axes(work);
  return {sum_slices(bare, type, slices, buffer), std::move(work)};
}

fusion::step as_reduction(fusion::step work) {
  const dtype type = ir::accumulator_type(work.product()->type());
  add_slice_axis(work, work.product()->depth);
  fusion::step terms;
  const auto factor = [&](fusion::factor each) {
    each.elements.strides[0] = each.depth_stride;
    return terms.convert(terms.load(each.elements), type);
  };
  terms.apply(operation::mul, type, {factor(work.product()->left), factor(work.product()->right)});
  return sum_along_first_axis(work, terms);
}

}  // namespace gx::detail::ops
