// What a step asks of a machine, whichever kernel runs it.
#pragma once

#include "cost/estimate.hpp"
#include "fusion/plan/step.hpp"

namespace gx::detail::fusion {

// Roughly, instructions for each element.
int program_cost(const step& work);

// The bytes of an access's distinct elements, or of the sectors that they lie in.
double bytes_of(const access& elements, const shape& extents);

// Of the program with its loads and stores, shared out evenly. What the step before it has moved
// comes from the cache, if all of that fits there.
cost::demand demand_of(const step& work, const buffer_table& memory, const cost::machine& target,
                       const step* previous = nullptr);

// What no kernel for a step can avoid.
struct roofline {
  double bytes = 0;
  double operations = 0;  // of its product, counting a multiply-add as two
  double nanoseconds = 0;
};

roofline roofline_of(const step& work, const buffer_table& memory, const cost::machine& target);

}  // namespace gx::detail::fusion
