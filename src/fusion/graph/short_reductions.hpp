// A short reduction of broadcasts, written out as elementwise work on its slices. It then fuses
// into whatever uses it, such as a longer reduction along another axis.
#pragma once

#include "fusion/graph/graph.hpp"

namespace gx::detail::fusion {

// For each node, whether it reaches a reduction through elementwise work and views alone.
std::vector<bool> feeds_a_reduction(const ir::dag& source);

// `value` is the operand, over `domain`. The result has the node's extents.
std::optional<node_id> unrolled(graph& values, const ir::node& item, node_id value,
                                const shape& domain, bool is_nested);

}  // namespace gx::detail::fusion
