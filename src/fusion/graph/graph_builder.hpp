// The inside of build_graph: each node of the IR becomes a value of the graph.
#pragma once

#include <range/v3/algorithm/max.hpp>

#include <map>

#include "fusion/graph/gathers.hpp"
#include "fusion/graph/product_operands.hpp"
#include "fusion/passes.hpp"

namespace gx::detail::fusion {

namespace reasons {
inline constexpr std::string_view oversized = "the graph is too large for one kernel";
inline constexpr std::string_view operand =
    "this product is faster reading its operands from memory";
inline constexpr std::string_view vector =
    "a matrix times a vector would compute it again for every row";
inline constexpr std::string_view sliding =
    "sliding windows would compute it again for each of them";
inline constexpr std::string_view taken = "its user picks from memory, as take, roll and concat do";
inline constexpr std::string_view index = "take checks its indices, so they must be complete";
inline constexpr std::string_view solved = "solve reads its matrix from memory";
inline constexpr std::string_view right_sides = "solve reads a batch's right sides from memory";
inline constexpr std::string_view gathered =
    "a sparse product gathers rows of its operand from memory";
inline constexpr std::string_view reshape = "no strides express the reshape of this layout";
inline constexpr std::string_view unfused = "GX_FUSION is off";
}  // namespace reasons

class graph_builder {
 public:
  graph_builder(const ir::dag& source, const options& chosen, bool may_chain);
  graph build() &&;

 private:
  // Builds a node's values, and cuts off its largest operand until they fit one kernel.
  template <class Build>
  std::vector<node_id> all_fitting(const ir::node& item, Build build) {
    const auto size = [&](int operand) { return graph_.values_under({value_of_[operand]}).size(); };
    std::vector<node_id> values = build();
    while (!graph_.fit_one_kernel(values)) {
      cut(ranges::max(item.operands, {}, size), reasons::oversized);
      values = build();
    }
    return values;
  }

  template <class Build>
  node_id fitting(const ir::node& item, Build build) {
    return all_fitting(item, [&] { return std::vector{build()}; })[0];
  }

  node_id lower(const ir::input& leaf, const ir::node& item);
  node_id lower(const ir::scalar& leaf, const ir::node& item);
  node_id lower(const ir::constant& leaf, const ir::node& item);
  node_id lower(const ir::iota& leaf, const ir::node& item);
  node_id lower(const ir::view& viewing, const ir::node& item);
  // Then equal windows of a stencil are one read, and kernels see how the others lie to each other.
  bool is_read_through_neighbour(int input) const;
  node_id constant(index_t number, const shape& extents, dtype type = dtype::int64);
  node_id on_integers(operation code, std::vector<node_id> operands);
  node_id broadcast(node_id value, const shape& from, const shape& to);
  // Later users of the node read the temporary too.
  void cut(int operand, std::string_view reason);
  node_id lower(const ir::reshape& reshaping, const ir::node& item);
  node_id lower(const ir::elementwise& applying, const ir::node& item);
  node_id lower(const ir::call& calling, const ir::node& item);
  // Under GX_FUSION=off.
  void separate_operands(const ir::node& item);
  template <ir::line_operation Operation>
  node_id lower(const Operation& along, const ir::node& item);
  node_id lower(const ir::result& further, const ir::node& item);
  node_id lower(const ir::fourier& transforming, const ir::node& item);
  // Returns a read of the results, in row-major order under `extents`.
  node_id reduce(reduction kind, node_id value, const shape& domain, axis_set axes,
                 const shape& extents);
  node_id lower(const ir::reduce& reducing, const ir::node& item);
  // Whether computing `length` values again for each of `elements` uses, as a vector's beside a
  // matrix or in sliding windows, is faster than a step of their own.
  bool is_worth_recomputing(node_id value, index_t length, index_t elements, dtype type,
                            bool meets_a_matrix) const;

  // Indexing, in build_indexing.cpp.
  // The indices of a take or a scatter, at each index of `extents`.
  node_id spread_indices(const ir::node& item, int axis, const shape& extents);
  node_id lower(const ir::take& taking, const ir::node& item);
  // Of a roll or a concat. Kernels also evaluate a formula with placeholders for its products and
  // reductions.
  void prepare_to_move(int operand, int axis);
  node_id lower(const ir::roll& rolling, const ir::node& item);
  node_id lower(const ir::concat& joining, const ir::node& item);
  node_id lower(const ir::scatter& scattering, const ir::node& item);

  // Matrices, in build_products.cpp.
  node_id lower(const ir::structured& filling, const ir::node& item);
  node_id lower(const ir::solve& solving, const ir::node& item);
  node_id lower(const ir::eliminate& eliminating, const ir::node& item);
  node_id lower(const ir::sparse_product& multiplying, const ir::node& item);
  // With a single row or column there is nothing to reuse, so the product is a sum of elementwise
  // products, and whatever computes its operands fuses into it.
  node_id matrix_vector(const ir::node& item, dtype type, const shape& left, const shape& right);
  node_id lower(const ir::product& multiplying, const ir::node& item);
  // The product as a chain, if it is one. `whole` has a row and a column axis.
  std::optional<node_id> chain(const ir::product& multiplying, const ir::node& item,
                               const shape& whole);
  // One of its two results.
  node_id best(const ir::best& finding, const ir::node& item, int result);
  node_id lower(const ir::best& finding, const ir::node& item) { return best(finding, item, 0); }
  std::array<product_operand, 2> product_operands(const ir::node& item, dtype type);
  // Whether a small type was widened by a cast in the program's own text.
  bool is_widened(const ir::node& item) const;

  const ir::dag& dag_;
  const options& options_;
  const bool may_chain_;
  const std::vector<bool> stays_a_product_;
  const std::vector<bool> is_nested_;
  graph graph_;
  // For each node of the IR so far.
  std::vector<node_id> value_of_;
  std::vector<bool> is_widened_;
  std::map<std::pair<node_id, int>, std::vector<part>> parts_of_;  // by a concat's value and axis
};

}  // namespace gx::detail::fusion
