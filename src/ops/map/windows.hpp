// The candidate for maps whose loads are shifted against each other or against the stores.
#pragma once

#include "ops/family.hpp"

namespace gx::detail::ops {

std::optional<candidate> shifted_windows(const request& wanted);

}  // namespace gx::detail::ops
