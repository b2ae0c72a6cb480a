// What the planner makes: steps that any back end can run, in order.
#pragma once

#include "fusion/plan/step.hpp"

namespace gx::detail::fusion {

struct plan {
  buffer_table memory;
  std::vector<step> steps;
  // Whether the steps are independent products with one program, which are to run as one.
  bool is_group = false;
  // If they may share launches: for each, whether it needs all those before it finished.
  std::vector<bool> waits;
  ir::remark_set remarks;
};

}  // namespace gx::detail::fusion
