// A triangular solve as small solves and large products.
#pragma once

#include "fusion/plan/step.hpp"

namespace gx::detail::fusion {

// Halves the triangle until it has at most `order` rows: solve one half, subtract its product with
// the block beside it, and solve the other. No block is inverted, so this is as stable as plain
// substitution. A banded solve is left whole.
std::vector<step> blocked_solve(const step& work, index_t order);

// The same solve with a lower triangle: an upper one is turned round along both axes.
step as_lower_solve(step work);

}  // namespace gx::detail::fusion
