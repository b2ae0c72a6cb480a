// From a plan to the commands that run it on a GPU. Touches no device.
#pragma once

#include <limits>

#include "fusion/plan/plan.hpp"
#include "ops/family.hpp"

namespace gx::detail::ops {

struct lowered_step {
  std::vector<command> commands;
  cost::estimate time;  // 0 if it is counted with the step before
};

struct gpu_plan {
  // The planner's buffers, and the further temporaries that the chosen kernels need.
  fusion::buffer_table memory;
  // For each of the planner's steps, or one for a whole group.
  std::vector<lowered_step> steps;
};

struct algorithm_choice {
  // For sweeps, the plan's largest product and those of its shape. The others take the fastest, as
  // do all if the name is unknown.
  std::string preferred;
  // What those others may need for copies and split-K.
  std::size_t max_workspace_bytes = std::numeric_limits<std::size_t>::max();
};

gpu_plan lower(const fusion::plan& source, const cost::machine& target,
               const algorithm_choice& choice = {});

// `lower` has done this, but a change to a temporary's size needs it again.
void place_temporaries(gpu_plan& lowered);

// Those of the plan's largest product, the fastest first by estimate. None if it has no product.
std::vector<std::string> algorithm_names(const fusion::plan& source, const cost::machine& target);

}  // namespace gx::detail::ops
