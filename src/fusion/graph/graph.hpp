// The IR by index. It has no views and no broadcasting: a value is a function of one index, and
// only its reads know where that index leads. Equal nodes are one node.
#pragma once

#include <functional>
#include <unordered_map>

#include "fusion/plan/layouts.hpp"
#include "fusion/plan/weights_form.hpp"
#include "ir/dag.hpp"

namespace gx::detail::fusion {

using node_id = int;

// ---- Arrays, which only reads refer to. ir::input and ir::iota are arrays too.

// Of two reads, as if stored with the layout `where`.
struct product_array {
  precision allowed;
  bool conjugates_left;
  bool conjugates_right;
  GX_OPERATION(product_array, allowed, conjugates_left, conjugates_right)
};

// The same, of the reads that make a sparse_term.
struct sparse_product_array {
  bool is_conjugated;
  GX_OPERATION(sparse_product_array, is_conjugated)
};

// The same, of weights that are computed here too. See chain_parts for the operands.
struct chained_array {
  weights_form form;
  precision allowed;
  dtype widened_from;
  GX_OPERATION(chained_array, form, allowed, widened_from)
};

// The same for a best_term.
struct best_array {
  GX_OPERATION(best_array)
};

// Of values over `where`, whose strides lead to the results.
struct reduction_array {
  reduction kind;
  GX_OPERATION(reduction_array, kind)
};

// Of a value and a distance over `where`, whose strides lead to where that distance starts, and
// perhaps a read of what it starts from.
struct scatter_array {
  int axis;
  index_t length, stride;  // of the array, along the axis
  index_t size;
  ir::scatter_rule rule;
  GX_OPERATION(scatter_array, axis, length, stride, size, rule)
};

// A value, written to a temporary with the layout `where`. So is each of a line operation's values.
struct stored_array {
  GX_OPERATION(stored_array)
};

// The same, but then solved with a read of a matrix.
struct solved_array {
  structure form;
  std::optional<index_t> bandwidth;
  bool is_conjugated;
  GX_OPERATION(solved_array, form, bandwidth, is_conjugated)
};

// Of a value over `where`, and perhaps a read of right sides. Its results are packed.
struct eliminated_array {
  ir::elimination_goal goal;
  index_t columns;  // of the first result
  GX_OPERATION(eliminated_array, goal, columns)
};

// A value, written to a temporary of its own, and transformed from there into a packed array.
struct fourier_array {
  fourier_kind kind;
  int rank;
  index_t length;       // of the result's last axis
  bool is_interleaved;  // see fourier_shape
  GX_OPERATION(fourier_array, kind, rank, length, is_interleaved)
};

// ---- Values. ir::scalar and ir::call are values too.

// Of one of an array's results, at `where`.
struct read_value {
  int result = 0;
  bool is_address = false;  // finds the element's address, and then `where` counts bytes
  GX_OPERATION(read_value, result, is_address)
};

struct applied_value {
  operation code;
  GX_OPERATION(applied_value, code)
};

// A reduction that has moved into a group, and runs along that group's axes.
struct reduced_value {
  reduction kind;
  GX_OPERATION(reduced_value, kind)
};

struct node {
  ir::with_line_operations<ir::input, ir::iota, product_array, sparse_product_array, chained_array,
                           best_array, reduction_array, scatter_array, stored_array, solved_array,
                           eliminated_array, fourier_array, read_value, ir::scalar, applied_value,
                           ir::call, reduced_value>
      does;
  dtype type{};
  std::vector<node_id> operands;
  layout where;

  template <class... Kinds>
  bool is() const {
    return does.is<Kinds...>();
  }
  bool applies(operation code) const {
    return is<applied_value>() && does.get<applied_value>()->code == code;
  }
  // Whether it has scores of its own, which are never stored.
  bool is_chain() const { return is<chained_array, best_array>(); }
  bool is_line_operation() const {
    return does.visit([]<class Kind>(const Kind& /*kind*/) { return ir::line_operation<Kind>; });
  }
  bool operator==(const node&) const = default;
};

// What a structured matrix is made from.
struct structured_source {
  structure form;
  node_id stored;  // a read from memory
  bool is_conjugated;
};

// Of one element of a value.
struct formula_work {
  double instructions = 0;
  double arrays = 0;  // that it reads from memory
  double bytes = 0;
};

// Operands always have lower numbers than their users.
class graph {
 public:
  using layout_change = std::function<std::optional<layout>(const layout&)>;

  const node& operator[](node_id id) const { return nodes_[id]; }
  int size() const { return int(nodes_.size()); }

  node_id add(const node& wanted);
  node_id read(node_id array, layout where, int result = 0);
  // The offset that each index has under the layout, as int64.
  node_id count(const layout& where);
  node_id apply(operation code, dtype result, std::vector<node_id> operands);
  // Leaves out conversions that change nothing.
  node_id convert(node_id value, dtype type);
  // Returns a read of the new temporary.
  node_id store(node_id value, const layout& where, std::string_view reason);
  // The same formula with every read moved, unless `change` refuses one.
  std::optional<node_id> moved(node_id value, const layout_change& change);

  node_id mapped(node_id value, const index_map& map);
  // The same formula with other parts. What `change` replaces is not entered.
  node_id replaced(node_id value, const std::function<node_id(node_id)>& change);

  // The values that the roots are computed from, themselves included, operands first.
  std::vector<node_id> values_under(const std::vector<node_id>& roots) const;
  formula_work work_of(node_id value) const;
  bool fit_one_kernel(const std::vector<node_id>& roots) const;
  template <class... Arrays>
  bool reads(node_id value) const {
    return nodes_[value].is<read_value>() && array_of(value).is<Arrays...>();
  }
  bool reads_product(node_id value) const {
    return reads<product_array, sparse_product_array, chained_array, best_array>(value);
  }
  // Whether it reads what its user could compute instead.
  bool is_costly_read(node_id value) const {
    return reads_product(value) || reads<reduction_array>(value);
  }
  // Whether any value under it is such a read.
  bool has_costly_read(node_id value) const;
  bool is_in_memory(node_id value) const {
    return nodes_[value].is<read_value>() && !reads<ir::iota>(value) && !is_costly_read(value);
  }
  // What the value is the conjugate of, or else the value.
  node_id unconjugated(node_id value) const {
    const node& top = nodes_[value];
    return top.applies(operation::conj) ? top.operands[0] : value;
  }
  // Of the temporary that holds an array.
  layout storage_layout(node_id array) const;
  // The array behind a read.
  const node& array_of(node_id read) const { return nodes_[nodes_[read].operands[0]]; }
  std::string_view reason_for(node_id stored) const { return reasons_.at(stored); }
  // Those that an output needs.
  std::vector<bool> live_nodes() const;

  std::vector<node_id> outputs;
  // For the values that are structured matrices, and the temporaries that hold those for products.
  std::unordered_map<node_id, structured_source> structures;

 private:
  struct hash {
    std::size_t operator()(const node& item) const;
  };

  std::vector<node> nodes_;
  std::unordered_map<node, node_id, hash> ids_;
  std::unordered_map<node_id, std::string_view> reasons_;
  // For values_under, in which a set would take most of the planner's time.
  mutable std::vector<std::uint64_t> last_visit_;
  mutable std::uint64_t visits_ = 0;
};

// A line for each live node.
std::string to_text(const graph& values);

}  // namespace gx::detail::fusion
