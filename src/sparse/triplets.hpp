// Lists of elements on the host: the form through which one kind of matrix becomes another.
#pragma once

#include <complex>

#include "sparse/pattern.hpp"

namespace gx::detail {

// Calls `visitor` with a zero of the type.
template <class Visitor>
auto visit_value_type(dtype type, Visitor visitor) {
  switch (type) {
    case dtype::float32: return visitor(0.0F);
    case dtype::float64: return visitor(0.0);
    case dtype::complex64: return visitor(std::complex<float>());
    default: return visitor(std::complex<double>());
  }
}

// The values are of one of the four types that sparse matrices hold.
struct triplets {
  std::vector<index_t> rows, columns;
  std::vector<std::byte> values;
};

// In the order in which they are stored, as `type`.
triplets triplets_of(const sparse_matrix& source, dtype type);
// Without the zeros.
triplets triplets_of(const window& dense, dtype type);

// The sorted pattern of triplets, which throws if one is outside the matrix.
struct placed_triplets {
  placed_triplets(const sparse_format& format, const shape& extents, std::span<const index_t> rows,
                  std::span<const index_t> columns);

  std::vector<index_t> offsets, indices;
  index_t values;               // how many the matrix stores
  std::vector<index_t> places;  // among those, of each triplet
};

// On the device of `model`, or else the current one.
sparse_matrix compress(const sparse_format& format, const shape& extents,
                       std::span<const index_t> rows, std::span<const index_t> columns,
                       const void* values, const window& model);
window expand(dtype type, const shape& extents, const triplets& source, const window& model);

}  // namespace gx::detail
