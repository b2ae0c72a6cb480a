// From a plan to the launches that run it on a GPU. Touches no device.
#pragma once

#include "ops/architecture.hpp"
#include "ops/launch.hpp"

namespace gx::detail::ops {

struct gpu_plan {
  // The planner's plan, with the copies that the chosen kernels need as further steps.
  fusion::plan expanded;
  // For each of the planner's steps.
  std::vector<std::vector<launch>> launches;
};

// Products use the algorithm named `preferred` where it applies, and otherwise the fastest.
gpu_plan lower(const fusion::plan& source, const architecture& target,
               std::string_view preferred = {});

}  // namespace gx::detail::ops
