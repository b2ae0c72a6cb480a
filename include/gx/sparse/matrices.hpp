// Sparse matrices in compressed rows: of single elements (CSR), or of square blocks (BSR).
#pragma once

#include <gx/blas/parameters.hpp>
#include <gx/detail/sparse_matrix.hpp>
#include <gx/expr.hpp>
#include <gx/tensor.hpp>

namespace gx {

/// Any sparse matrix of T, or its transpose, for function signatures. It shares the values.
template <class T>
class sparse_view {
  static_assert(std::is_floating_point_v<T> || detail::is_std_complex<T>,
                "a sparse matrix holds float, double or complex numbers");

 public:
  using value_type = T;

  sparse_view(const sparse_view&) = default;
  ~sparse_view() = default;

  index_t rows() const { return parts_.extents()[0]; }
  index_t cols() const { return parts_.extents()[1]; }
  /// The elements that are stored, zeros and duplicates included.
  index_t nnz() const { return parts_.pattern ? parts_.values.where.extents[0] : 0; }

  /// The first call sorts the pattern by columns, on the host.
  sparse_view t() const { return sparse_view(detail::access{}, parts_.transposed()); }
  vector<T> diagonal() const { return detail::access::make<vector<T>>(parts_.diagonal()); }
  matrix<T> to_dense() const { return detail::access::make<matrix<T>>(parts_.to_dense()); }

 protected:
  friend detail::access;

  sparse_view() = default;
  sparse_view(detail::access /*key*/, detail::sparse_matrix parts) : parts_(std::move(parts)) {}
  // Not public, because through a reference it would rebind a matrix to another's values.
  sparse_view& operator=(const sparse_view&) = default;

  detail::sparse_matrix parts_ = empty();

  static detail::sparse_matrix empty() {
    return {{}, {.type = detail::dtype_of<T>, .where = {{1}}}};
  }
};

namespace detail {

// A host range as contiguous elements of T. It is copied only if it is not that already.
template <class T>
class contiguous {
 public:
  contiguous(std::initializer_list<T> list) : copy_(list), items_(copy_) {}
  template <host_range Range>
  contiguous(const Range& range) {
    check_conversion<T, std::iter_value_t<decltype(std::begin(range))>>();
    if constexpr (contiguous_range_of<const Range, const T>) {
      items_ = {std::data(range), std::size(range)};
    } else {
      copy_.reserve(std::size(range));
      for (const auto& item : range) copy_.push_back(convert_scalar<T>(item));
      items_ = copy_;
    }
  }
  contiguous(const contiguous&) = delete;
  contiguous& operator=(const contiguous&) = delete;
  ~contiguous() = default;

  operator std::span<const T>() const { return items_; }
  operator host_elements() const { return {items_.data(), items_.size()}; }

 private:
  std::vector<T> copy_;
  std::span<const T> items_;
};

using index_list = const contiguous<index_t>&;

template <class E>
concept index_vector = expression<E> && rank_of<E>
== 1 && of_integers<E>;

namespace isolated {
struct scaling_marker {};
}  // namespace isolated

// Whether its type shows an expression to be `diag(v)`, or a multiple or a sum of such.
template <class E>
inline constexpr bool is_diagonal = false;

// A sparse matrix times scalars or diagonal matrices, whose values have not been computed.
template <class S>
concept sparse_scaling = std::is_base_of_v<scaling_marker, std::remove_cvref_t<S>>;

namespace isolated {

// What CSR and BSR matrices share. Copies are deep, but the pattern never changes, so it is shared.
template <class T, class Index>
class compressed_rows : public sparse_view<T> {
  static_assert(std::is_same_v<Index, std::int32_t> || std::is_same_v<Index, std::int64_t>,
                "the indices of a sparse matrix are int32_t or int64_t");
  using base = sparse_view<T>;

 public:
  compressed_rows() = default;
  compressed_rows(const compressed_rows& other) : base(access{}, other.parts_.cloned()) {}
  compressed_rows(compressed_rows&& other) noexcept : base(access{}, other.release()) {}
  compressed_rows& operator=(compressed_rows other) noexcept {
    this->parts_.take_over(other.release());
    return *this;
  }
  ~compressed_rows() = default;

  /// For BSR, these two count blocks.
  vector_view<const Index> row_offsets() const {
    return access::make<vector_view<const Index>>(this->parts_.offsets(dtype_of<Index>));
  }
  vector_view<const Index> columns() const {
    return access::make<vector_view<const Index>>(this->parts_.indices(dtype_of<Index>));
  }
  /// Block after block, each in row-major order.
  vector_view<T> values() { return access::make<vector_view<T>>(this->parts_.values); }
  vector_view<const T> values() const {
    return access::make<vector_view<const T>>(this->parts_.values);
  }
  /// New values for the triplets that it was made from, in their order. Those must have been
  /// tensors.
  void reassemble(const input<1>& triplet_values) { this->parts_.reassemble(triplet_values.value); }

 protected:
  explicit compressed_rows(sparse_matrix parts) : base(access{}, std::move(parts)) {}

  template <class Other>
  static sparse_matrix made_from(const Other& source, const sparse_format& format) {
    check_conversion<T, typename Other::value_type>();
    if constexpr (sparse_scaling<Other> && expression<Other>) {
      return source.evaluated().without_zeros(format);
    } else if constexpr (sparse_scaling<Other>) {
      return source.evaluated().in_format(format);
    } else if constexpr (is_diagonal<Other>) {
      const sparse_format by_elements{format.name, format.value_type, format.index_type};
      return sparse_matrix::from_diagonal(by_elements, blas_argument(source.diagonal()))
          .without_zeros(format);
    } else if constexpr (expression<Other>) {
      static_assert(rank_of<Other> == 2, "a sparse matrix is made from a matrix");
      return sparse_matrix::from_dense(format, materialized(source));
    } else {
      return access::parts_of(source).converted(format);
    }
  }

  template <class Values>
  static sparse_matrix assembled(const sparse_format& format, index_t rows, index_t cols,
                                 const auto& i, const auto& j, const Values& values) {
    check_conversion<T, Values>();
    return sparse_matrix::from_device_triplets(format, rows, cols, blas_argument(i),
                                               blas_argument(j), input<1>(values).value);
  }

 private:
  sparse_matrix release() noexcept {
    note_rebinding(this->parts_.values);
    return std::exchange(this->parts_, base::empty());
  }
};

}  // namespace isolated

template <class S>
concept sparse_operand = std::derived_from<S, sparse_view<typename S::value_type>>;

template <class S>
concept dense_or_sparse = expression<S> || sparse_operand<S> || sparse_scaling<S>;

}  // namespace detail

/// Lives on the current context's device, or on that of the matrix it is made from. Input is
/// checked once. Columns may be in any order, and duplicates add up.
template <class T, class Index = std::int32_t>
class csr_matrix : public detail::compressed_rows<T, Index> {
  using base = detail::compressed_rows<T, Index>;
  using parts = detail::sparse_matrix;

 public:
  csr_matrix() = default;
  /// From host ranges.
  csr_matrix(index_t rows, index_t cols, detail::index_list row_offsets, detail::index_list columns,
             const detail::contiguous<T>& values)
      : base(parts::from_arrays(format(), rows, cols, row_offsets, columns, values)) {}
  /// From a dense matrix, without its zeros, or from any sparse one, with all that it stores.
  template <detail::dense_or_sparse Source>
  explicit(!detail::sparse_scaling<Source> && !std::same_as<Source, sparse_view<T>>)
      csr_matrix(const Source& source)
      : base(base::made_from(source, format())) {}
  /// Keeps the pattern of what was scaled, zeros included.
  template <detail::sparse_scaling Source>
  csr_matrix& operator=(const Source& source) {
    detail::check_conversion<T, typename Source::value_type>();
    *this = csr_matrix(detail::access{}, source.evaluated().in_format(format()));
    return *this;
  }

  /// From host ranges in any order. The result has sorted columns and no duplicates.
  static csr_matrix from_triplets(index_t rows, index_t cols, detail::index_list i,
                                  detail::index_list j, const detail::contiguous<T>& values) {
    return {detail::access{}, parts::from_triplets(format(), rows, cols, i, j, values)};
  }
  /// From vectors on a device, where the matrix then lives. See `reassemble`.
  static csr_matrix from_triplets(index_t rows, index_t cols, const detail::index_vector auto& i,
                                  const detail::index_vector auto& j,
                                  const expression auto& values) {
    return {detail::access{}, base::assembled(format(), rows, cols, i, j, values)};
  }
  /// Over contiguous arrays on the device, which are not copied. Only the values may change.
  static csr_matrix wrap(index_t rows, index_t cols, const vector_view<const Index>& row_offsets,
                         const vector_view<const Index>& columns, const vector_view<T>& values) {
    using detail::access;
    return {detail::access{}, parts::wrap(format(), rows, cols, access::window_of(row_offsets),
                                          access::window_of(columns), access::window_of(values))};
  }

  csr_matrix to(const context& destination) const {
    return {detail::access{}, this->parts_.transferred(destination)};
  }

 private:
  friend detail::access;

  csr_matrix(detail::access /*key*/, parts made) : base(std::move(made)) {}
  static detail::sparse_format format() {
    return {"csr_matrix", detail::dtype_of<T>, detail::dtype_of<Index>};
  }
};

/// As csr_matrix, with square blocks for entries. `rows` and `cols` count elements, and are
/// multiples of the block size.
template <class T, class Index = std::int32_t>
class bsr_matrix : public detail::compressed_rows<T, Index> {
  using base = detail::compressed_rows<T, Index>;
  using parts = detail::sparse_matrix;

 public:
  bsr_matrix() = default;
  bsr_matrix(index_t rows, index_t cols, index_t block_size, detail::index_list row_offsets,
             detail::index_list columns, const detail::contiguous<T>& values)
      : base(parts::from_arrays(format(block_size), rows, cols, row_offsets, columns, values)) {}
  template <detail::dense_or_sparse Source>
  bsr_matrix(const Source& source, index_t block_size)
      : base(base::made_from(source, format(block_size))) {}

  /// The triplets are single elements.
  static bsr_matrix from_triplets(index_t rows, index_t cols, index_t block_size,
                                  detail::index_list i, detail::index_list j,
                                  const detail::contiguous<T>& values) {
    return {detail::access{}, parts::from_triplets(format(block_size), rows, cols, i, j, values)};
  }
  static bsr_matrix from_triplets(index_t rows, index_t cols, index_t block_size,
                                  const detail::index_vector auto& i,
                                  const detail::index_vector auto& j,
                                  const expression auto& values) {
    return {detail::access{}, base::assembled(format(block_size), rows, cols, i, j, values)};
  }
  static bsr_matrix wrap(index_t rows, index_t cols, index_t block_size,
                         const vector_view<const Index>& row_offsets,
                         const vector_view<const Index>& columns, const vector_view<T>& values) {
    using detail::access;
    return {access{}, parts::wrap(format(block_size), rows, cols, access::window_of(row_offsets),
                                  access::window_of(columns), access::window_of(values))};
  }

  index_t block_size() const { return this->parts_.block(); }
  bsr_matrix to(const context& destination) const {
    return {detail::access{}, this->parts_.transferred(destination)};
  }

 private:
  friend detail::access;

  bsr_matrix(detail::access /*key*/, parts made) : base(std::move(made)) {}
  static detail::sparse_format format(index_t block_size) {
    return {"bsr_matrix", detail::dtype_of<T>, detail::dtype_of<Index>, block_size};
  }
};

template <detail::sparse_operand S>
auto transpose(const S& source) {
  return source.t();
}

template <detail::sparse_operand S>
auto adjoint(const S& source) {
  detail::sparse_matrix parts = detail::access::parts_of(source).transposed();
  parts.is_conjugated = detail::is_std_complex<typename S::value_type> && !parts.is_conjugated;
  return detail::access::make<sparse_view<typename S::value_type>>(std::move(parts));
}

}  // namespace gx
