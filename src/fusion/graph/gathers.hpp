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

// Whether a source in memory is read so often, and lies so far apart, that a packed copy of it
// would spare the caches more than it costs.
bool is_worth_packing(const graph& values, const gather& wanted);

// The same for a source whose slices lie across its rows in memory, if they become rows of
// `result`. Each element would otherwise cost a sector.
bool is_worth_transposing(const graph& values, const gather& wanted, const layout& result);

// With a `fault`, the indices are checked, and a bad one is reported at that address.
node_id gathered(graph& values, const gather& wanted, std::optional<node_id> fault);

// The place that each index of a roll comes from. The shift has rank 0.
node_id rolled_indices(graph& values, const shape& extents, int axis, node_id shift);

struct part {
  node_id value;
  shape extents;
};

// Whether it is the same all along the axis, and so needs no gathering.
bool is_constant_along(const graph& values, node_id value, int axis);

// The parts side by side. Each must be constant along the axis, or have an array to gather.
node_id joined(graph& values, std::span<const part> parts, int axis, const shape& extents);

}  // namespace gx::detail::fusion
