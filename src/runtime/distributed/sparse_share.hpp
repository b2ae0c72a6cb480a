// A rank's rows of a sparse matrix, with the lists of what it trades with the others in a product.
#pragma once

#include <gx/detail/window.hpp>

#include "core/sparse_schedule.hpp"
#include "distribution/plan.hpp"

namespace gx::detail {

struct sparse_share {
  distribution::sparse_split split;
  distribution::cuts entries;  // of each rank's rows
  std::array<window, distribution::sparse_split::arrays> arrays;
  std::int64_t serial = 0;
};

// Whether a matrix with so many elements is split, on the device of `model` or else the current
// one.
bool splits_pattern(const window& model, index_t elements);

// Uninitialised offsets that carry this rank's share. Every rank has the whole pattern, so it finds
// its ghosts and those of the others without a message. A transpose gives the offsets of its
// origin as the model, and the order of the values.
window allocate_split_offsets(const window& model, dtype index_type, const host_pattern& source,
                              std::span<const index_t> value_order);

// Uninitialised, with so many elements for each entry, and split as the entries are if they are.
window allocate_for_entries(const window& offsets, dtype type, index_t entries, index_t each);

}  // namespace gx::detail
