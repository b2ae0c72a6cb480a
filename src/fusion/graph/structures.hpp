// Symmetric, Hermitian and triangular matrices as formulas over their sources.
#pragma once

#include "fusion/graph/graph.hpp"

namespace gx::detail::fusion {

// At each index of a matrix, how far into the triangle it lies: 0 on the diagonal, and negative in
// the other triangle.
layout distance_layout(const shape& extents, triangle_part part);

// The whole matrix, in the source's compute type. If the source is a square in memory or its
// conjugate, the graph remembers that for the products that can use it.
node_id structured_value(graph& values, node_id source, const shape& extents, structure form);

}  // namespace gx::detail::fusion
