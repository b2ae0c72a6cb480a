// When a step that reduces a matrix, and the step after it, can be one kernel.
#pragma once

#include "ops/reduce/reduction.hpp"

namespace gx::detail::ops {

// Whether the step is a matrix, and stores nothing but its reductions along that axis.
bool only_reduces(const fusion::step& work, int axis);

// Its number among the step's loads and then its stores, or -1.
int source_in(const fusion::buffer_table& memory, const fusion::step& work,
              const fusion::access& elements);

// Whether the steps read one matrix, and all that the second needs of the first is each row's own
// results.
bool can_share_a_pass(const fusion::buffer_table& memory, const fusion::step& first,
                      const fusion::step& second);

// Whether the steps read one matrix, and the second needs nothing of the first.
bool can_run_side_by_side(const fusion::buffer_table& memory, const fusion::step& first,
                          const fusion::step& second);

// Of both steps, with what they share read once.
cost::demand demand_of_pair(const request& wanted);

}  // namespace gx::detail::ops
