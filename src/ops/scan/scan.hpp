// The launches for a step that stores running sums.
#pragma once

#include "ops/reduce/reduction.hpp"

namespace gx::detail::ops {

// The totals of the pieces that rows are cut into, in a new temporary of `whole`, unless there are
// enough rows to fill the GPU uncut.
partial_states scan_totals(fusion::plan& whole, const fusion::step& work,
                           const architecture& target);

launch scan_launch(const fusion::plan& whole, const fusion::step& work,
                   const partial_states& totals, bool finds_totals);

}  // namespace gx::detail::ops
