#include "fusion/rules/product_fusion.hpp"

#include "fusion/plan/axes.hpp"

namespace gx::detail::fusion {

std::optional<index_map> as_slice_of_product(const layout& read, const layout& product) {
  index_map map{read.extents};
  for (int axis = 0; axis < product.extents.rank; ++axis) {
    map.sources[axis].start = read.offset / product.strides[axis] % product.extents[axis];
  }
  // Each axis of the read must walk along an axis of the product of its own, and stay within it.
  const auto claim_axis = [&](int follower) {
    const index_t stride = read.strides[follower];
    for (int axis = 0; axis < product.extents.rank && stride != 0; ++axis) {
      auto& [follows, start, step] = map.sources[axis];
      if (step != 0 || stride % product.strides[axis] != 0) continue;
      const index_t last = start + (read.extents[follower] - 1) * (stride / product.strides[axis]);
      if (last < 0 || last >= product.extents[axis]) continue;
      follows = follower;
      step = stride / product.strides[axis];
      return true;
    }
    return false;
  };
  for (int follower = 0; follower < read.extents.rank; ++follower) {
    if (read.extents[follower] > 1 && !claim_axis(follower)) return std::nullopt;
  }
  return map;
}

bool is_all_of_product(const index_map& slice, const layout& product) {
  return slice.extents.size() == product.extents.size() &&
         std::all_of(slice.sources.begin(), slice.sources.begin() + product.extents.rank,
                     [](const auto& axis) { return axis.start == 0; });
}

bool epilogue_can_reduce(const index_map& slice, int product_rank, axis_set reduced) {
  axis_set matrix_axes = 0;
  for (int axis = product_rank - 2; axis < product_rank; ++axis) {
    if (slice.sources[axis].step != 0) matrix_axes |= 1U << slice.sources[axis].follows;
  }
  return reduced != 0 && (reduced & ~matrix_axes) == 0;
}

index_t depth_of(const graph& values, const node& product) {
  if (product.is<sparse_product_array>()) return 1;  // the cheaper one to store
  const shape& left = values[product.operands[0]].where.extents;
  return left[left.rank - 1];
}

void attach_product(step& work, const index_map& slice, int product_rank, product_term whole) {
  for (access* operand : {&whole.left.elements, &whole.right.elements}) {
    const layout sliced = apply(slice, {{product_rank}, operand->strides, operand->offset});
    operand->strides = sliced.strides;
    operand->offset = sliced.offset;
  }
  work.become(whole);
  take_axes_of_product(work, slice, product_rank);
}

void take_axes_of_product(step& work, const index_map& slice, int product_rank) {
  std::vector<int> order(product_rank, new_axis);
  for (int axis = 0; axis < product_rank; ++axis) {
    if (slice.sources[axis].step != 0) order[axis] = slice.sources[axis].follows;
  }
  select_axes(work, order);
}

}  // namespace gx::detail::fusion
