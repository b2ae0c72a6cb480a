// A step's program as the interpreter runs it. A value that is the same along the rows or the
// columns of a block is computed once for those, and spread only where it meets one that is not.
#pragma once

#include "fusion/plan/step.hpp"
#include "host/loops/loops.hpp"

namespace gx::detail::host {

struct variation {
  bool along_rows = false;
  bool along_columns = false;

  bool operator==(const variation&) const = default;
};

enum class action_kind : std::uint8_t {
  scalar,    // `source` numbers the host scalar. This and a constant fill their slots once.
  constant,  // `source` indexes step::loads, as in the next two
  load,
  gather,  // from that address, at the distances of the operand
  product,
  apply,
  spread,  // the operand, to this variation
};

struct action {
  action_kind kind{};
  dtype type{};
  variation varies;
  int source = 0;
  std::vector<int> operands;
  loop function = nullptr;
  const user_function* called = nullptr;
  int slot = 0;  // where a worker keeps its block of values
};

struct action_list {
  std::vector<action> actions;
  std::vector<int> of_instruction;  // the action with all of its values, if those are wanted
  std::vector<int> of_factor;       // the same, however it varies
  int slot_count = 0;
};

// Keeps the values of the stores and of the two lists of instructions to the end.
action_list actions_of(const fusion::step& work, const std::vector<int>& wanted,
                       const std::vector<int>& factors);

}  // namespace gx::detail::host
