// The launch of reduce/chained_reduction.cuh, which runs two reductions in one pass.
#pragma once

#include "ops/reduce/reduction.hpp"

namespace gx::detail::ops {

// How many blocks such a kernel would have, or 0 if the steps cannot or should not share one.
index_t chained_blocks(const fusion::plan& whole, const fusion::step& first,
                       const fusion::step& second, const architecture& target);

// Leaves a state of the second step from each block.
launch chained_launch(const fusion::plan& whole, const fusion::step& first,
                      const fusion::step& second, const partial_states& partials);

}  // namespace gx::detail::ops
