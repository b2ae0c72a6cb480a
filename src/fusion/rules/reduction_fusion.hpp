// Whether a group that reads reductions can compute them instead, and how.
#pragma once

#include "fusion/rules/grouping.hpp"

namespace gx::detail::fusion {

// Replaces the reads of the reductions that `may_inline` allows by the reductions themselves,
// wherever they run along the group's axes. The first one may extend a group of one result by the
// axes that it reduces.
void inline_reductions(graph& values, group& work, const std::function<bool(node_id)>& may_inline);

// Whether a reduction's result meets single elements again, so that a row must stay on chip.
bool needs_resident_rows(const graph& values, const group& work);

// Within the limits of one kernel, those on resident rows included.
bool is_feasible(const graph& values, const group& work);

}  // namespace gx::detail::fusion
