// Changing the axes of a step without changing what it computes.
#pragma once

#include "fusion/plan/step.hpp"

namespace gx::detail::fusion {

// Stands for an axis of extent 1 in select_axes.
inline constexpr int new_axis = -1;

// Axis i becomes what axis `order[i]` was. Axes left out must have extent 1.
void select_axes(step& work, const std::vector<int>& order);

// The strides of the array that a step moves most of. Among equals, the most common order wins.
per_axis dominant_strides(const step& work);

// Swaps the rows with the columns, and the operands.
void transpose_product(step& work);

// Makes `axis` the columns, and the rank at least 2. A step of rank 0 takes `new_axis`.
void move_to_columns(step& work, int axis);

// The same for the rows. The others keep their order.
void move_to_rows(step& work, int axis);

// Whether the elements continue evenly from the end of the next axis to a step along `outer`.
bool continues_along(const step& work, const access& elements, int outer);

// Orders and merges all axes but the columns.
void merge_lines(step& work);

// Puts the axes in the order of the first store, and merges those that all accesses allow.
void merge_axes(step& work);

void swap_axes(step& work, int first, int second);

// Puts the results of its reductions, if it has any, in row-major order again.
void renumber_results(step& work);

// Orders a step's axes so that it writes contiguously, and merges those that all accesses allow.
// Kernels then depend on far fewer layouts than users have.
void order_axes(step& work);

}  // namespace gx::detail::fusion
