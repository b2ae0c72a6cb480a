// Triangular solves on the CPU, by substitution.
#pragma once

#include "host/interpreter.hpp"

namespace gx::detail::host {

// Larger triangles are faster in blocks.
inline constexpr index_t solve_order = 32;

void solve_in_place(const fusion::step& work, const bindings& bound);

}  // namespace gx::detail::host
