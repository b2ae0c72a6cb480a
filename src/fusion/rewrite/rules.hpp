// Algebra on the IR. A rule looks at one node, and may offer another value in its place.
#pragma once

#include <functional>

#include "cost/machine.hpp"
#include "ir/dag.hpp"

namespace gx::detail::fusion {

// The DAG that a rule is building.
struct rewriting {
  ir::dag built;
  const cost::machine& target;
  std::vector<int> users;  // of each value, before this pass

  const ir::node& operator[](ir::value id) const { return built[id]; }
  bool has_one_user(ir::value id) const { return id >= std::ssize(users) || users[id] <= 1; }
};

inline bool applies(const ir::node& item, operation code) {
  const auto* const applying = item.does.get<ir::elementwise>();
  return applying != nullptr && applying->code == code;
}

// The node's operands have been rewritten, and the node itself has not been added.
using rule = std::function<std::optional<ir::value>(rewriting& state, const ir::node& item)>;

// Applies the rule to each node in turn, and drops whatever no store then needs.
ir::dag rewrite(const ir::dag& source, const cost::machine& target, const rule& apply);

// Turns the recorded tree into a DAG, so that the rules see how often each value is used.
ir::dag merge_equal_nodes(const ir::dag& source, const cost::machine& target);

// Rewrites diag(v) * a as a scaling of a's rows, a * diag(v) as one of its columns, and a product
// with the identity as its other operand.
std::optional<ir::value> scale_by_diagonal(rewriting& state, const ir::node& item);

// Rewrites a diagonal of a product as the sums for those elements alone.
std::optional<ir::value> sum_diagonal_of_product(rewriting& state, const ir::node& item);

// A reduction of broadcasts that is no longer than this becomes elementwise work.
inline constexpr index_t always_unrolled = 4;

// Rewrites a product of many short rows and a tiny matrix as such a reduction.
std::optional<ir::value> sum_shallow_product(rewriting& state, const ir::node& item);

// Rewrites a batch of single rows or columns times one matrix as one product of matrices.
std::optional<ir::value> fold_batch_of_vectors(rewriting& state, const ir::node& item);

// The same within each group of them that shares one matrix of a batch.
std::optional<ir::value> fold_sharers_of_matrices(rewriting& state, const ir::node& item);

// Rewrites a sum of products over batch axes as one deeper product.
std::optional<ir::value> deepen_summed_product(rewriting& state, const ir::node& item);

// Rewrites a * b + c * d as one product of operands that are joined along the depth, where copying
// those is faster than storing a * b.
std::optional<ir::value> join_summed_products(rewriting& state, const ir::node& item);

// Rewrites (w * v) / sum(w) as (w / sum(w)) * v where w comes from a product, so that nothing but
// the second product needs w, and the two can be chained.
std::optional<ir::value> normalise_before_product(rewriting& state, const ir::node& item);

// Rewrites a real matrix times a complex one as two real products, where that is faster.
std::optional<ir::value> multiply_parts_apart(rewriting& state, const ir::node& item);

// Regroups (a * b) * c as a * (b * c), and the reverse, where that is faster.
std::optional<ir::value> order_product_chain(rewriting& state, const ir::node& item);

// Rewrites a * b + c as one FMA where nothing else uses a * b. The compilers are told not to
// contract, because they would give one subexpression different values in different places.
std::optional<ir::value> contract_multiply_add(rewriting& state, const ir::node& item);

}  // namespace gx::detail::fusion
