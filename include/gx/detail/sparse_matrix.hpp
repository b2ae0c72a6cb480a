// The untyped heart of sparse matrices. CSR is BSR with blocks of one element.
#pragma once

#include <gx/detail/recording.hpp>

#include <span>

namespace gx::detail {

struct sparse_pattern;

// What a new matrix is to be. Errors begin with the name.
struct sparse_format {
  std::string_view name;
  dtype value_type;
  dtype index_type;
  index_t block = 1;
};

// Elements in host memory, of the format's value type.
struct host_elements {
  const void* first;
  std::size_t count;
};

namespace isolated {

struct blas_argument;

struct sparse_matrix {
  std::shared_ptr<const sparse_pattern> pattern;  // null for 0 x 0
  window values;                                  // a contiguous vector
  bool is_conjugated = false;

  static sparse_matrix from_arrays(const sparse_format& format, index_t rows, index_t columns,
                                   std::span<const index_t> offsets,
                                   std::span<const index_t> indices, host_elements values);
  static sparse_matrix from_triplets(const sparse_format& format, index_t rows, index_t columns,
                                     std::span<const index_t> row_indices,
                                     std::span<const index_t> column_indices, host_elements values);
  static sparse_matrix from_device_triplets(const sparse_format& format, index_t rows,
                                            index_t columns, const blas_argument& row_indices,
                                            const blas_argument& column_indices,
                                            const blas_argument& values);
  static sparse_matrix from_diagonal(const sparse_format& format, const blas_argument& diagonal);
  static sparse_matrix from_dense(const sparse_format& format, const window& dense);
  static sparse_matrix wrap(const sparse_format& format, index_t rows, index_t columns,
                            const window& offsets, const window& indices, const window& values);

  static sparse_matrix sum(const sparse_format& format, const sparse_matrix& a,
                           const sparse_matrix& b);
  static sparse_matrix difference(const sparse_format& format, const sparse_matrix& a,
                                  const sparse_matrix& b);
  static sparse_matrix product(const sparse_format& format, const sparse_matrix& a,
                               const sparse_matrix& b);
  // By one factor, or by one for each index along the axis. The pattern is shared.
  sparse_matrix scaled(dtype type, const blas_argument& factors, int axis = 0) const;
  // As the same matrix would be if it were made from a dense one.
  sparse_matrix without_zeros(const sparse_format& format) const;
  void reassemble(const blas_argument& triplet_values) const;

  // Assignment. A matrix that is held keeps its storage if the pattern stays the same.
  void take_over(const sparse_matrix& other) noexcept;

  shape extents() const;
  index_t block() const;
  window offsets(dtype index_type) const;
  window indices(dtype index_type) const;

  // Shares the values.
  sparse_matrix transposed() const;
  sparse_matrix converted(const sparse_format& format) const;
  // The same, but it shares whatever is in that format already.
  sparse_matrix in_format(const sparse_format& format) const;
  sparse_matrix cloned() const { return {pattern, clone(values), is_conjugated}; }
  sparse_matrix transferred(const context& destination) const;
  window to_dense() const;
  window diagonal() const;

  // Checks the shapes.
  shape product_extents(const shape& dense, bool dense_is_left) const;
  value_id record_product(recording& out, std::uint64_t version, dtype type, const shape& result,
                          value_id dense) const;
};

}  // namespace isolated
}  // namespace gx::detail
