// The indices of a roll or a concat are linear in stretches. Within one, its gathers are plain
// loads.
#pragma once

#include "fusion/plan/step.hpp"

namespace gx::detail::fusion {

// Steps that do the same work between them, each on a box of the indices and with fewer gathers, or
// fewer loads. Empty if there are none such, or too many.
std::vector<step> pieces_of(const step& work);

// One map with the stores of all the pieces, if those have the same extents.
std::optional<step> pieces_side_by_side(const step& work);

}  // namespace gx::detail::fusion
