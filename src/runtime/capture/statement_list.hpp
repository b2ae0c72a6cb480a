// Statements that have been checked but not planned, and the plans that several of them can share.
#pragma once

#include <functional>

#include "runtime/recording/recording.hpp"

namespace gx::detail {

class backend;

struct saved_statement {
  ir::dag dag;  // with its stores
  std::vector<recording::operand> operands;
  std::vector<host_value> scalars;
  std::vector<window> targets;
};

// Whether anything but these statements could read the storage afterwards, if it had no other
// owner.
using outliving_test = std::function<bool(const storage* memory)>;

// With the values that they would give one by one. Neighbours become one assignment with several
// results wherever the estimate of its time is no longer, and stores that nothing reads are
// dropped.
void run_together(backend& device, std::span<const saved_statement> statements,
                  const outliving_test& may_outlive);

}  // namespace gx::detail
