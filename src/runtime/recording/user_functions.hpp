// Errors in the text of a gx::function.
#pragma once

#include "cost/machine.hpp"
#include "fusion/plan/plan.hpp"

namespace gx::detail {

// For when a kernel of the plan did not compile. If one of its functions fails on its own, this
// throws an error about that alone, in which a stray brace cannot implicate gx's code.
void blame_user_functions(const fusion::plan& source, const cost::machine& target);

}  // namespace gx::detail
