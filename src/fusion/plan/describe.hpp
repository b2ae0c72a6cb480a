// Plans in words and in pictures.
#pragma once

#include "fusion/plan/plan.hpp"

namespace gx::detail::fusion {

// One line, such as "product 64x32, depth 16, of float; then add, relu -> result".
std::string describe(const plan& whole, const step& work);

// Every step with its accesses and its program.
std::string to_text(const plan& whole);

// A Graphviz digraph with a cluster for each step.
std::string to_dot(const plan& whole);

}  // namespace gx::detail::fusion
