// Lists of elements on the host: the form through which one kind of matrix becomes another.
#pragma once

#include "sparse/pattern.hpp"

namespace gx::detail {

// The values are of one of the four types that sparse matrices hold.
struct triplets {
  std::vector<index_t> rows, columns;
  std::vector<std::byte> values;
};

// In the order in which they are stored, as `type`.
triplets triplets_of(const sparse_matrix& source, dtype type);
// Without the zeros.
triplets triplets_of(const window& dense, dtype type);

// On the device of `model`, or else the current one.
sparse_matrix compress(const sparse_format& format, const shape& extents,
                       std::span<const index_t> rows, std::span<const index_t> columns,
                       const void* values, const window& model);
window expand(dtype type, const shape& extents, const triplets& source, const window& model);

}  // namespace gx::detail
