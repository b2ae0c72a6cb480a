// A product of doubles on the integer tensor cores. See residues.cuh.
#pragma once

#include "ops/family.hpp"

namespace gx::detail::ops {

// It checks the data first, and runs the step in the usual way if the error bound might not hold.
std::optional<candidate> by_residues(const request& wanted);

}  // namespace gx::detail::ops
