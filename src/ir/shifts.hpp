// How the windows of a stencil lie to each other.
#pragma once

#include <gx/core/shape.hpp>

#include <optional>

namespace gx::detail::ir {

// The few places along each axis that add up to a distance in elements, if there are such.
std::optional<per_axis> small_shift(index_t distance, const per_axis& strides);

}  // namespace gx::detail::ir
