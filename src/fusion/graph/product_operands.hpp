// What a product can take over from its operands, so that they need no copy and keep their types.
#pragma once

#include "fusion/graph/graph.hpp"

namespace gx::detail::fusion {

struct product_operand {
  // An operation that is done to the product instead of to the operand.
  struct scaling {
    operation code;
    std::optional<node_id> factor;  // constant along the depth
  };

  node_id value = 0;
  bool is_conjugated = false;
  std::vector<scaling> scalings;      // the innermost first
  std::optional<node_id> structured;  // the value before its conversion, if it has a structure

  // The product of the given extents, with this operand's scalings.
  node_id scaled(graph& values, node_id product, const shape& extents) const;
};

// `alpha * A * B` parses as `(alpha * A) * B`, and float scales make fp8 operands float. This takes
// off conjugations and scalings where they are all that stands between a product of `type` and an
// array in memory, or, if `may_narrow`, between it and operands that the tensor cores take.
std::array<product_operand, 2> peel_operands(graph& values, std::array<node_id, 2> operands,
                                             dtype type, bool may_narrow);

}  // namespace gx::detail::fusion
