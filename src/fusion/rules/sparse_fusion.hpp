// When a sparse product can be computed inside the step that uses it, and how it gets there.
#pragma once

#include "fusion/graph/graph.hpp"
#include "fusion/plan/plan.hpp"

namespace gx::detail::fusion {

// Its kernels compute all of it, and can reduce only over all of it.
bool can_take_sparse_product(const index_map& slice, const layout& product,
                             std::optional<axis_set> reduced);

// `operands` are those of the node, as accesses. The step's axes become the product's.
void attach_sparse_product(step& work, const graph& values, node_id read,
                           const std::vector<access>& operands);

}  // namespace gx::detail::fusion
