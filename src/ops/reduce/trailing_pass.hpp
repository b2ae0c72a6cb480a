// The launch of reduce/trailing_pass.cuh, which reduces long rows and then uses the results on
// them.
#pragma once

#include "ops/reduce/reduction.hpp"

namespace gx::detail::ops {

// Into how many parts such a kernel would cut a row, or 0 if the steps cannot or should not share
// one.
index_t trailing_parts(const fusion::plan& whole, const fusion::step& first,
                       const fusion::step& second);

// `counters` are 32-bit zeros: one, and one for each row.
launch trailing_launch(const fusion::plan& whole, const fusion::step& first,
                       const fusion::step& second, const architecture& target,
                       const partial_states& partials, const fusion::access& counters);

}  // namespace gx::detail::ops
