// The indices of a roll or a concat are linear in stretches. Within one, its gathers are plain
// loads.
#pragma once

#include "fusion/plan/step.hpp"

namespace gx::detail::fusion {

// Steps that do the same work between them, each on a box of the indices and with fewer gathers.
// Empty if there are none such, or too many.
std::vector<step> pieces_of(const step& work);

}  // namespace gx::detail::fusion
