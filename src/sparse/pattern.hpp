// Where the entries of a sparse matrix are. A pattern never changes, so matrices share it.
#pragma once

#include <gx/detail/sparse_matrix.hpp>

#include <mutex>
#include <vector>

#include "core/sparse_schedule.hpp"

namespace gx::detail {

// Its arrays are on the device, and of the index type.
struct sparse_pattern {
  // On the device of `model`, or else the current one. Arrays that are given are not uploaded.
  sparse_pattern(const host_pattern& source, dtype index_type, const window& model,
                 std::span<const index_t> value_order = {}, const window* given_offsets = nullptr,
                 const window* given_indices = nullptr);

  index_t rows, columns, block;
  window offsets, indices;
  window tiles, pieces;  // see sparse_schedule.hpp
  // Of a pattern that is derived from another: which block of the values each entry is.
  window order;
  window triplet_places;  // among the values, if it was made from triplets on the device
  // A wrapped array may belong to a tensor, which could be written.
  std::uint64_t offsets_version, indices_version;

  // Among ranks, these lie as the entries do. The first are uninitialised.
  window new_values(dtype type) const;
  window values_from(const window& source) const;
  window uploaded_values(dtype type, const void* host) const;

  void check_unchanged() const;
  // These are worked out on first use. The transpose's blocks are to be transposed too.
  const sparse_pattern& transposed() const;
  // Times the values as a vector, a matrix of ones with this pattern gives the diagonal.
  const sparse_pattern& diagonal_selector() const;

  const sparse_pattern* origin = nullptr;  // whose transpose this is, and which owns it

 private:
  mutable std::mutex mutex_;
  mutable std::unique_ptr<sparse_pattern> transposed_, diagonal_selector_;
};

void check_index_fits(const sparse_format& format, index_t count, std::string_view what);
// Throws unless the sizes suit the format, and the offsets would fit the host's memory.
void check_sparse_extents(const sparse_format& format, index_t rows, index_t columns);
// Throws an error that names the first row or entry at fault.
void check_pattern(const sparse_format& format, const host_pattern& source, std::size_t values);

std::vector<index_t> download_indices(const window& source);
window upload_elements(const window& model, dtype type, const shape& extents, const void* host);

}  // namespace gx::detail
