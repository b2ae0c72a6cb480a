// From the IR to a plan. The planner touches no device, and is a pure function.
#pragma once

#include <functional>

#include "cost/estimate.hpp"
#include "fusion/plan/plan.hpp"

namespace gx::detail::fusion {

// The time of a step, with the best kernel that the back end has for it. It may follow another.
using step_timer = cost::estimate (*)(const step& work, const buffer_table& memory,
                                      const cost::machine& target, const step* previous);

struct options {
  const cost::machine& target;
  step_timer time_of;
  bool fuse = true;
  // If set, this is shown what each pass leaves.
  std::function<void(std::string_view pass, const std::string& text)> observe;
};

plan make_plan(const ir::dag& source, const options& chosen);
// Only as far as the steps, which still have the axes of their formulas and ignore overlaps.
plan make_draft(const ir::dag& source, const options& chosen);

}  // namespace gx::detail::fusion
