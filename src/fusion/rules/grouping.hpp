// The decision of what runs together: values become groups, and each group will be a step.
#pragma once

#include "fusion/graph/graph.hpp"
#include "fusion/planner.hpp"

namespace gx::detail::fusion {

// A value that some group writes.
struct result {
  node_id value = 0;
  std::optional<node_id> array;  // the temporary that it becomes, if it is not an output
  std::size_t number = 0;        // of the output, or among the array's results
  layout where;                  // in its buffer, at each index of the group
  bool is_reduced = false;       // written once for each index of the kept axes
};

// Values over one index space.
struct group {
  shape extents;
  std::vector<result> results;
  // If there are reductions among the values, they all run along these axes.
  std::optional<axis_set> reduced_axes;
  // Whether the results are the operands of a line operation or a scatter, which takes nothing else
  // into its step.
  bool is_alone = false;
  // If set, the one result is square, and only this triangle of it is written.
  std::optional<triangle_part> part;
  // The read of the product whose epilogue this is.
  std::optional<node_id> product_read;
  // The products and reductions that are computed here instead of being read.
  std::vector<node_id> inlined;
  std::string_view reason;

  std::vector<node_id> roots() const;
};

// In an order in which they can run.
std::vector<group> form_groups(graph& values, const ir::dag& source, const options& chosen);

}  // namespace gx::detail::fusion
