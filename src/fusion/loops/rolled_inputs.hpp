// A roll of an elementwise formula is that formula of rolled inputs.
#pragma once

#include "ir/dag.hpp"

namespace gx::detail::fusion {

struct rolled_input {
  int original = 0;
  per_axis places{};
};

struct without_rolls {
  ir::dag dag;
  std::vector<rolled_input> inputs;
};

// The shifts must be constants. Nothing if anything else lies under a roll.
std::optional<without_rolls> move_rolls_to_inputs(const ir::dag& source);

}  // namespace gx::detail::fusion
