// From the IR of a statement on split arrays to what one rank does for it. Like the planner, this
// is a pure function. Every rank works out the same exchanges, so none has to ask another for its
// part.
#pragma once

#include <gx/core/host_value.hpp>

#include <set>

#include "distribution/boxes.hpp"
#include "ir/dag.hpp"

namespace gx::detail::distribution {

// The slices of a split array that a sparse matrix reads from other ranks.
struct ghost_counts {
  cuts owned;
  std::vector<index_t> sent, received;  // by this rank, for each of the others
};

// A sparse matrix that is split by rows. Each rank's indices count its own slices, then its ghosts.
struct sparse_split {
  // The rank's own arrays: those of ir::sparse_product, and the lists of the slices that it sends.
  enum array : int { offsets, indices, tiles, pieces, order, sent_columns, sent_values, arrays };

  cuts rows;
  ghost_counts columns, values;
};

struct given_array {
  int storage = 0;  // the same for arrays that may share memory
  dtype type{};
  layout where;
  cuts parts;          // the offsets that each rank has, or none if each has them all
  index_t margin = 0;  // room for so many elements on either side of a rank's own
  // Of a sparse matrix's offsets. Its own arrays are given too.
  const sparse_split* sparse = nullptr;
  int first_sparse_array = 0;
};

struct problem {
  const ir::dag& source;
  std::vector<given_array> arrays;  // the inputs, then the destinations, then any others
  std::span<const host_value> scalars;
  int rank = 0, ranks = 1;
  index_t large_bytes = 0;  // from which a tensor is split
};

// Elements in this rank's memory. The arrays are the given ones, and then the temporaries.
struct place {
  int array = 0;
  dtype type{};
  layout where;

  place operator[](const box& part) const { return {array, type, restricted(where, part)}; }
};

// An ordinary assignment.
struct local_statement {
  ir::dag
      formulas;  // without facts or stores. Its scalars are the statement's, then the constants.
  std::vector<place> inputs;
  std::vector<std::pair<ir::value, place>> stores;
};

// As a peer: each rank sends as much to all, and receives their elements one rank after the other.
inline constexpr int every_rank = -1;

struct message {
  int peer = 0;
  place elements;
};

// Messages between two ranks match in their order. A rank may also send to itself.
struct exchange {
  std::vector<message> sends, receives;
  std::set<std::string> purposes;
};

// For the exchange that is under way.
struct wait {};

// A take or a scatter along a split axis, whose messages depend on the indices. A rank has no place
// for what it has no part of.
struct routing {
  int axis = 0;
  cuts parts;                            // of the indexed array
  std::optional<ir::scatter_rule> rule;  // if it scatters
  int fault_scalar = 0;
  dtype type{};  // of the slices
  shape slice;   // with extent 1 along the axis
  std::optional<place> indexed, indices, slices;
};

using action = choice<local_statement, exchange, wait, routing>;

struct temporary {
  dtype type{};
  index_t size = 0;
  std::size_t last_action = 0;
};

struct plan {
  std::vector<action> actions;
  std::vector<temporary> temporaries;
  std::vector<host_value> constants;
};

// Whether a node makes so many values from nothing that the ranks should share them out.
inline bool is_work_to_share(const ir::node& item) {
  constexpr index_t min_elements = 1 << 20;
  return item.does.is<ir::iota>() && item.extents.size() >= min_elements;
}

plan distribute(const problem& given);

}  // namespace gx::detail::distribution
