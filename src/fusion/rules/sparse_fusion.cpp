#include "fusion/rules/sparse_fusion.hpp"

#include <bit>

#include "fusion/plan/axes.hpp"
#include "fusion/rules/product_fusion.hpp"

namespace gx::detail::fusion {

bool can_take_sparse_product(const index_map& slice, const layout& product,
                             std::optional<axis_set> reduced) {
  return slice.extents.size() == product.extents.size() && slice.sources[0].start == 0 &&
         slice.sources[1].start == 0 &&
         (!reduced || (*reduced != 0 && std::popcount(*reduced) == slice.extents.rank));
}

void attach_sparse_product(step& work, const graph& values, node_id read,
                           const std::vector<access>& operands) {
  const node& product = values.array_of(read);
  const index_map slice = *as_slice_of_product(values[read].where, product.where);
  const auto follower = [&](int axis) {
    return slice.sources[axis].step != 0 ? slice.sources[axis].follows : new_axis;
  };
  select_axes(work, {follower(0), follower(1)});

  const auto array_at = [&](int number) {
    return sparse_array{operands[number], values[product.operands[number]].where.extents[0]};
  };
  constexpr int blocks = 5;
  work.become(sparse_term{array_at(0), array_at(1), array_at(2), array_at(3), array_at(4),
                          array_at(blocks), operands.back(),
                          int(values[product.operands[blocks]].where.extents[1]),
                          product.does.get<sparse_product_array>()->is_conjugated});
}

}  // namespace gx::detail::fusion
