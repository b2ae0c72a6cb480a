// An operand crosses a kernel if it is contiguous along another axis than the one that neighbouring
// threads take. Then each access uses a small part of a sector.
#pragma once

#include "ops/family.hpp"

namespace gx::detail::ops {

// A reduction's threads take the columns first, and then this axis.
int next_axis(const fusion::step& work);

// Along which the step's first operand that crosses its columns is contiguous.
std::optional<int> crossing_axis(const fusion::step& work);

// Adds the waste, for a warp that has so many neighbours along `axis` besides those along the
// columns.
void add_crossings(cost::demand& asked, const fusion::step& work, int axis = 0, int neighbours = 1);

// Adds the waste of rows that are shorter than a line of the cache and lie far apart.
void add_short_runs(cost::demand& asked, const fusion::step& work);

// The candidate that first transposes whatever crosses an axis, or afterwards if it is stored.
std::optional<candidate> without_crossings(const request& wanted, int axis);

}  // namespace gx::detail::ops
