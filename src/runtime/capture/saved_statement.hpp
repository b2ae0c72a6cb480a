// A statement that has been checked but not planned.
#pragma once

#include <functional>

#include "runtime/recording/recording.hpp"

namespace gx::detail {

struct saved_statement {
  ir::dag dag;  // with its stores
  std::vector<recording::operand> operands;
  std::vector<host_value> scalars;
  std::vector<window> targets;
};

// Whether anything but a list's statements could read the storage afterwards, if it had no other
// owner.
using outliving_test = std::function<bool(const storage* memory)>;

}  // namespace gx::detail
