// Factorisations and solvers with NumPy's conventions, by cuSOLVER on a GPU and LAPACK on the host.
// They run at once, on the device of their operands, and wait for it. Integers are taken as double,
// and small floats as float.
#pragma once

#include <gx/blas/parameters.hpp>
#include <gx/compound_assignment.hpp>
#include <gx/structure.hpp>

namespace gx {

/// Whether the orthogonal factors of an m x n matrix are square, or have only min(m, n) vectors.
enum class factor_size : std::uint8_t { reduced, complete };
inline constexpr factor_size reduced = factor_size::reduced;
inline constexpr factor_size complete = factor_size::complete;

/// A = P L U, where L has a unit diagonal.
template <class T>
struct lu_result {
  matrix<detail::magnitude_t<T>> p;
  matrix<T> l, u;
};

template <class T>
struct qr_result {
  matrix<T> q, r;
};

/// The eigenvalues ascend, and the eigenvectors are columns.
template <class T>
struct eigh_result {
  vector<detail::magnitude_t<T>> eigenvalues;
  matrix<T> eigenvectors;
};

/// A = U diag(s) Vh, and s descends.
template <class T>
struct svd_result {
  matrix<T> u;
  vector<detail::magnitude_t<T>> s;
  matrix<T> vh;
};

template <class T, int Rank>
struct lstsq_result {
  tensor<T, Rank> x;
  /// The squared residual of each column, if A has full rank and more rows than columns.
  vector<detail::magnitude_t<T>> residuals;
  index_t rank = 0;
  decltype(residuals) singular_values;
};

namespace detail::linalg {

using argument = const blas_argument&;
using windows = std::array<window, 3>;

window solve(dtype type, argument a, argument b);
window inv(dtype type, argument a);
window cholesky(dtype type, argument given);
windows lu(dtype type, argument given);
windows qr(dtype type, argument given, factor_size size);
windows eigh(dtype type, argument given, triangle_part part);
windows svd(dtype type, argument a, factor_size size);
windows lstsq(dtype type, argument a, argument b, std::optional<double> rcond, index_t& rank);

template <class A, class B = A>
inline constexpr dtype type_for = compute_type(floating_type(promote(element_dtype<A>(),
                                                                     element_dtype<B>())));

template <class A, class B = A>
using element_for = type_of<type_for<A, B>>;

// Becomes whichever tensor is asked for.
struct as_tensor {
  window elements;

  template <class T, int Rank>
  operator tensor<T, Rank>() const {
    return access::make<tensor<T, Rank>>(elements);
  }
};

template <class E>
concept dense_matrix = expression<E> &&(rank_of<E> == 2);

template <class E>
concept right_side = expression<E> &&(rank_of<E> == 1 || rank_of<E> == 2);

// These have a solve of their own, which is an expression.
template <class E>
inline constexpr bool is_triangular = false;
template <class Source>
inline constexpr bool is_triangular<structured<structure_kind::triangular, Source>> = true;

}  // namespace detail::linalg

/// The X with A X = B, by LU with partial pivoting. A pivot of exactly 0 throws numerical_error.
template <detail::linalg::dense_matrix A, detail::linalg::right_side B>
requires(!detail::linalg::is_triangular<A>)
    tensor<detail::linalg::element_for<A, B>, B::rank> solve(const A& a, const B& b) {
  using namespace detail::linalg;
  return as_tensor{
      detail::linalg::solve(type_for<A, B>, detail::blas_argument(a), detail::blas_argument(b))};
}

template <detail::linalg::dense_matrix A>
matrix<detail::linalg::element_for<A>> inv(const A& a) {
  using namespace detail::linalg;
  return as_tensor{detail::linalg::inv(type_for<A>, detail::blas_argument(a))};
}

/// The lower triangular L with A = L L', from the lower triangle of A. If A is not positive
/// definite, this throws numerical_error.
template <detail::linalg::dense_matrix A>
matrix<detail::linalg::element_for<A>> cholesky(const A& a) {
  using namespace detail::linalg;
  return as_tensor{detail::linalg::cholesky(type_for<A>, detail::blas_argument(a))};
}

/// Of any matrix, even a singular one.
template <detail::linalg::dense_matrix A>
lu_result<detail::linalg::element_for<A>> lu(const A& a) {
  using namespace detail::linalg;
  const auto [p, l, u] = detail::linalg::lu(type_for<A>, detail::blas_argument(a));
  return {as_tensor{p}, as_tensor{l}, as_tensor{u}};
}

template <detail::linalg::dense_matrix A>
qr_result<detail::linalg::element_for<A>> qr(const A& a, factor_size size = reduced) {
  using namespace detail::linalg;
  const windows parts = detail::linalg::qr(type_for<A>, detail::blas_argument(a), size);
  return {as_tensor{parts[0]}, as_tensor{parts[1]}};
}

/// Of a symmetric or Hermitian matrix, from one triangle.
template <detail::linalg::dense_matrix A>
eigh_result<detail::linalg::element_for<A>> eigh(const A& a, triangle_part part = lower) {
  using namespace detail::linalg;
  const windows parts = detail::linalg::eigh(type_for<A>, detail::blas_argument(a), part);
  return {as_tensor{parts[0]}, as_tensor{parts[1]}};
}

template <detail::linalg::dense_matrix A>
svd_result<detail::linalg::element_for<A>> svd(const A& a, factor_size size = complete) {
  using namespace detail::linalg;
  const auto [u, s, vh] = detail::linalg::svd(type_for<A>, detail::blas_argument(a), size);
  return {as_tensor{u}, as_tensor{s}, as_tensor{vh}};
}

/// The shortest X that minimises |A X - B|. Singular values up to `rcond` times the largest count
/// as 0. The default is epsilon times max(m, n), but in single precision a smaller value is kept
/// unless the rounding of A's elements can explain it.
template <detail::linalg::dense_matrix A, detail::linalg::right_side B>
lstsq_result<detail::linalg::element_for<A, B>, B::rank> lstsq(const A& a, const B& b,
                                                               std::optional<double> rcond = {}) {
  using namespace detail::linalg;
  index_t rank = 0;
  const auto [x, residuals, s] = detail::linalg::lstsq(type_for<A, B>, detail::blas_argument(a),
                                                       detail::blas_argument(b), rcond, rank);
  return {as_tensor{x}, as_tensor{residuals}, rank, as_tensor{s}};
}

}  // namespace gx
