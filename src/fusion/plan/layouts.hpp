// Layouts as the planner compares them.
#pragma once

#include <gx/core/reductions.hpp>
#include <gx/core/shape.hpp>

namespace gx::detail::fusion {

// The stride of an axis of extent 1 means nothing. Zeroing it makes equal layouts compare equal.
inline layout normalized(layout where) {
  for (int axis = 0; axis < where.extents.rank; ++axis) {
    if (where.extents[axis] == 1) where.strides[axis] = 0;
  }
  return where;
}

// Without the axes of extent 1.
inline layout squeezed(const layout& where) {
  layout result{.offset = where.offset};
  for (int axis = 0; axis < where.extents.rank; ++axis) {
    if (where.extents[axis] == 1) continue;
    result.strides[result.extents.rank] = where.strides[axis];
    result.extents.append(where.extents[axis]);
  }
  return result;
}

// From each index to its result's place in row-major order.
inline layout kept_layout(const shape& extents, axis_set reduced) {
  shape kept = extents;
  for (int axis = 0; axis < extents.rank; ++axis) {
    if (contains(reduced, axis)) kept[axis] = 1;
  }
  return {extents, normalized(packed_layout(kept)).strides};
}

}  // namespace gx::detail::fusion
