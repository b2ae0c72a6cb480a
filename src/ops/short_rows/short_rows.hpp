// One skeleton for maps, reductions and scans whose rows are too short to share among threads.
#pragma once

#include "ops/family.hpp"

namespace gx::detail::ops {

std::optional<candidate> short_rows(const request& wanted);

}  // namespace gx::detail::ops
