// Whether a step that reads a product can compute it instead, and how.
#pragma once

#include "fusion/graph/graph.hpp"
#include "fusion/plan/plan.hpp"

namespace gx::detail::fusion {

// The map from a read's index to the product's, if the read is a slice or a permutation of it.
// A broadcast would repeat the work, and a diagonal or a reshape is no matrix product.
std::optional<index_map> as_slice_of_product(const layout& read, const layout& product);

// An epilogue reduces along the rows, the columns or both, but not across batches.
bool epilogue_can_reduce(const index_map& slice, int product_rank, axis_set reduced);

index_t depth_of(const graph& values, const node& product);

// Gives `work`, whose index leads to the product's through `slice`, the product of two arrays, and
// reorders its axes into batches, rows and columns. `left` and `right` span the whole product.
void attach_product(step& work, const index_map& slice, int product_rank, product_term whole);

// Only the last part of that.
void take_axes_of_product(step& work, const index_map& slice, int product_rank);

// Whether the slice at most changes the order of the axes.
bool is_all_of_product(const index_map& slice, const layout& product);

}  // namespace gx::detail::fusion
