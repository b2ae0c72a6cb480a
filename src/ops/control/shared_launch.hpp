// Small commands that follow each other, as one launch.
#pragma once

#include "ops/lower.hpp"

namespace gx::detail::ops {

// Each launch goes to the step of its first member, with the time of them all.
void share_launches(gpu_plan& lowered, const fusion::plan& source, const cost::machine& target);

}  // namespace gx::detail::ops
