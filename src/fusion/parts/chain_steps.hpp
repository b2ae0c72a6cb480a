// A chained product as ordinary steps, for a few rows at a time.
#pragma once

#include <functional>

#include "fusion/plan/step.hpp"

namespace gx::detail::fusion {

// Calls `use` with parts of the step that together cover it. Each has about so many weights.
void for_each_panel(const step& work, index_t weights, const std::function<void(const step&)>& use);

// These store the weights in new temporaries.
std::vector<step> unchained(const step& work, buffer_table& memory);

// A sliced chain, and the step that merges its slices and runs the epilogue.
std::array<step, 2> in_slices(const step& work, index_t slices, buffer_table& memory);

}  // namespace gx::detail::fusion
