// The planner's DAG. It has no views and no broadcasting: a value is a function of one index, and
// only its reads know where that index leads. Equal nodes are one node.
#pragma once

#include "ir/dag.hpp"

#include <functional>
#include <unordered_map>

namespace gx::detail::fusion {

using node_id = int;

enum class node_kind : std::uint8_t {
  // Arrays, which only reads refer to.
  input,           // `payload` indexes tape::inputs
  counter,         // holds each element's own offset
  product,         // of two reads, as if stored with the layout `where`; see product_payload
  sparse_product,  // the same, of the reads that make a sparse_term; `payload` as on the tape
  reduction,  // of values over `where`, whose strides lead to the results; `payload` is the kind
  stored,     // a value, written to a temporary with the layout `where`
  scan,       // the same, but summed up along the axis `payload`
  solve,      // the same, but then solved with a read of a matrix; see structure_payload
  // Values.
  read,    // of an array, at `where`; if `payload` is set, of the element's address, in bytes
  scalar,  // `payload` numbers the host scalar
  apply,   // `code` on values
  reduce,  // a reduction that has moved into a group, and runs along that group's axes
};

struct product_payload {
  precision allowed;
  std::array<bool, 2> conjugates;  // each operand

  int packed() const { return int(allowed) << 2 | int(conjugates[1]) << 1 | int(conjugates[0]); }
  static product_payload of(int payload) {
    return {precision(payload >> 2), {(payload & 1) != 0, (payload & 2) != 0}};
  }
};

struct node {
  node_kind kind{};
  dtype type{};
  operation code{};
  int payload = 0;
  std::vector<node_id> operands;
  layout where;

  bool operator==(const node&) const = default;
};

// What a structured matrix is made from.
struct structured_source {
  structure form;
  node_id stored;  // a read from memory
  bool is_conjugated;
};

// Operands always have lower numbers than their users.
class graph {
 public:
  using layout_change = std::function<std::optional<layout>(const layout&)>;

  const node& operator[](node_id id) const { return nodes_[id]; }
  int size() const { return int(nodes_.size()); }

  node_id add(const node& wanted);
  node_id read(node_id array, layout where);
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
  bool fit_one_kernel(const std::vector<node_id>& roots) const;
  bool reads(node_id value, node_kind array) const {
    return nodes_[value].kind == node_kind::read && array_of(value).kind == array;
  }
  bool reads_product(node_id value) const {
    return reads(value, node_kind::product) || reads(value, node_kind::sparse_product);
  }
  // Whether it reads what its user could compute instead.
  bool is_costly_read(node_id value) const {
    return reads_product(value) || reads(value, node_kind::reduction);
  }
  // Whether any value under it is such a read.
  bool has_costly_read(node_id value) const;
  bool is_in_memory(node_id value) const {
    return reads(value, node_kind::input) || reads(value, node_kind::stored) ||
           reads(value, node_kind::scan) || reads(value, node_kind::solve);
  }
  // What the value is the conjugate of, or else the value.
  node_id unconjugated(node_id value) const {
    const node& top = nodes_[value];
    return top.kind == node_kind::apply && top.code == operation::conj ? top.operands[0] : value;
  }
  // Of the temporary that holds an array.
  layout storage_layout(node_id array) const;
  // The array behind a read.
  const node& array_of(node_id read) const { return nodes_[nodes_[read].operands[0]]; }
  std::string_view reason_for(node_id stored) const { return reasons_.at(stored); }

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

// The stride of an axis of extent 1 means nothing. Zeroing it makes equal layouts compare equal.
layout normalized(layout where);
// Without the axes of extent 1.
layout squeezed(const layout& where);
// From each index to its result's place in row-major order.
layout kept_layout(const shape& extents, axis_set reduced);

}  // namespace gx::detail::fusion
