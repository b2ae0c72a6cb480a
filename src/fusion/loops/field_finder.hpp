// Finds the grid on which the windows of a loop's written arrays lie, from their offsets and
// strides.
#pragma once

#include "fusion/plan/grid.hpp"

namespace gx::detail::fusion {

struct field_window {
  access elements;  // The buffer is the array, and the strides are those of a statement's axes.
  shape extents;

  // These are found.
  int field = 0;
  grid_box box;
  per_axis grid_axes{};  // of each axis of the statement
};

// The parts of an array that have nothing to do with each other, such as `U(0, all, all)` and
// `U(1, all, all)`, become separate fields, which all start at the grid's origin. Nothing if the
// windows of some array are no boxes of one grid.
std::optional<std::vector<grid_array>> find_fields(std::span<field_window> windows);

// The smallest box around both. An empty one does not count.
grid_box around(const grid_box& a, const grid_box& b);

}  // namespace gx::detail::fusion
