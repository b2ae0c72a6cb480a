// From a plan to the launches that run it on a GPU. Touches no device.
#pragma once

#include <limits>

#include "cost/machine.hpp"
#include "ops/codegen/command.hpp"

namespace gx::detail::ops {

struct gpu_plan {
  // The planner's plan, with the further steps that the chosen kernels need.
  fusion::plan expanded;
  // For each of the planner's steps, or for a whole group.
  std::vector<std::vector<launch>> launches;
};

struct algorithm_choice {
  // For the plan's largest product and those of its shape. The others take the fastest, as do all
  // if the name is unknown.
  std::string preferred;
  // What those others may need for copies and slices.
  std::size_t max_workspace_bytes = std::numeric_limits<std::size_t>::max();
};

gpu_plan lower(const fusion::plan& source, const architecture& target,
               const algorithm_choice& choice = {});

// Those of the plan's largest product, the fastest first by estimate. None if it has no product.
std::vector<std::string> algorithm_names(const fusion::plan& source, const architecture& target);

}  // namespace gx::detail::ops
