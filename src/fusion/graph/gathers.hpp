// Taking slices of a value by indices that the kernel computes.
#pragma once

#include "cost/machine.hpp"
#include "fusion/graph/graph.hpp"

namespace gx::detail::fusion {

struct gather {
  node_id source;  // a formula of arrays in memory
  shape source_extents;
  int axis;
  node_id indices;  // as int64, at each index of the result
  shape extents;
};

// Whether it is faster to gather each array of the source than to store the source and gather that.
bool is_worth_gathering_in_parts(const graph& values, const gather& wanted,
                                 const cost::machine& target);

// With a `fault`, the indices are checked, and a bad one is reported at that address.
node_id gathered(graph& values, const gather& wanted, std::optional<node_id> fault);

}  // namespace gx::detail::fusion
