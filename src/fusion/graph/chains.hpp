// Products whose left operand is too large to be worth storing, such as the weights of attention.
#pragma once

#include "cost/machine.hpp"
#include "fusion/graph/graph.hpp"

namespace gx::detail::fusion {

struct chain_operands {
  node_id weights;  // over the product's batches, its rows and its depth
  node_id right;    // a read, over its batches, its depth and its columns
  shape extents;    // of the weights
  dtype type;       // in which both are multiplied
  precision allowed;
  dtype widened_from;  // the right operand's own type
};

// The product as a formula of a chained_array, if its weights have that form and it pays.
std::optional<node_id> chained(graph& values, const chain_operands& given,
                               const cost::machine& target);

// A read of a best_array, which has the smallest or the largest `count` along the last axis, if the
// lines are scores of a product and that pays. The largest are found as the smallest of the
// negatives.
std::optional<node_id> best_of_scores(graph& values, node_id lines, const shape& extents,
                                      index_t count, bool descends, const cost::machine& target);

// Whether anything else needs a chain's first product, which would then be computed twice.
bool shares_scores(const graph& values);

// The operands of a chained_array, or of a best_array, which has one value and no right operand.
struct chain_parts {
  struct product_reads {
    node_id sums, left, right;
  };

  node_id right = 0;
  std::vector<node_id> values;  // as weights_form lists them
  std::optional<product_reads> scores;

  explicit chain_parts(const node& array);
};

// Marks the products of single rows that may be the two ends of a chain. Others become reductions.
std::vector<bool> single_rows_to_chain(const ir::dag& source, const cost::machine& target);

}  // namespace gx::detail::fusion
