// Factorisations and solvers with NumPy's conventions, by cuSOLVER on a GPU and LAPACK on the host.
// They run at once, on the device of their operands, and wait for it. Integers are taken as double,
// and small floats as float. Leading axes are batches.
#pragma once

#include <gx/blas/parameters.hpp>
#include <gx/compound_assignment.hpp>
#include <gx/sources.hpp>
#include <gx/structure.hpp>

namespace gx {

/// Whether the orthogonal factors of an m x n matrix are square, or have only min(m, n) vectors.
enum class factor_size : std::uint8_t { reduced, complete };
inline constexpr factor_size reduced = factor_size::reduced;
inline constexpr factor_size complete = factor_size::complete;

/// A = P L U, where L has a unit diagonal.
template <class T, int Rank = 2>
struct lu_result {
  tensor<detail::magnitude_t<T>, Rank> p;
  tensor<T, Rank> l, u;
};

template <class T, int Rank = 2>
struct qr_result {
  tensor<T, Rank> q, r;
};

/// The eigenvalues ascend, and the eigenvectors are columns.
template <class T, int Rank = 2>
struct eigh_result {
  tensor<detail::magnitude_t<T>, Rank - 1> eigenvalues;
  tensor<T, Rank> eigenvectors;
};

/// T is complex. The eigenvalues are in no order, and the eigenvectors are columns of length 1.
template <class T, int Rank = 2>
struct eig_result {
  tensor<T, Rank - 1> eigenvalues;
  tensor<T, Rank> eigenvectors;
};

/// A = U diag(s) Vh, and s descends.
template <class T, int Rank = 2>
struct svd_result {
  tensor<T, Rank> u;
  tensor<detail::magnitude_t<T>, Rank - 1> s;
  tensor<T, Rank> vh;
};

/// The determinant is `sign * exp(logabsdet)`.
template <class T, int Rank = 2>
struct slogdet_result {
  tensor<T, Rank - 2> sign;
  tensor<detail::magnitude_t<T>, Rank - 2> logabsdet;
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
windows eigh(dtype type, argument given, triangle_part part, bool wants_vectors);
windows eig(dtype type, argument given, bool wants_vectors);
// Without a size, only the singular values are computed.
windows svd(dtype type, argument given, std::optional<factor_size> size);
composed det(dtype type, argument given);
windows slogdet(dtype type, argument given);
windows lstsq(dtype type, argument a, argument b, std::optional<double> rcond, index_t& rank);

class lu_factors;
std::shared_ptr<const lu_factors> factorise(dtype type, argument given);
window solve_with(const lu_factors& factors, argument b);

template <class A, class B = A>
inline constexpr dtype type_for = compute_type(floating_type(promote(element_dtype<A>(),
                                                                     element_dtype<B>())));

template <class A, class B = A>
using element_for = type_of<type_for<A, B>>;

using detail::as_tensor;

template <class E>
concept dense_matrix = expression<E> &&(rank_of<E> == 2);

template <class E>
concept dense_matrices = expression<E> &&(rank_of<E> >= 2);

template <class A>
using complex_for = std::complex<magnitude_t<element_for<A>>>;

template <class E>
concept right_side = expression<E> &&(rank_of<E> == 1 || rank_of<E> == 2);

// These have a solve of their own, which is an expression.
template <class E>
inline constexpr bool is_triangular = false;
template <class Source>
inline constexpr bool is_triangular<structured<structure_kind::triangular, Source>> = true;

}  // namespace detail::linalg

/// The X with A X = B, by LU with partial pivoting. A pivot of exactly 0 throws numerical_error.
/// B is one vector, or else matrices whose batch axes broadcast with A's.
template <detail::linalg::dense_matrices A, expression B>
requires(!detail::linalg::is_triangular<A> && B::rank > 0) auto solve(const A& a, const B& b) {
  using namespace detail::linalg;
  constexpr int rank = B::rank == 1 ? A::rank - 1 : detail::highest_rank<A, B>();
  return detail::access::make<tensor<element_for<A, B>, rank>>(
      detail::linalg::solve(type_for<A, B>, detail::blas_argument(a), detail::blas_argument(b)));
}

template <detail::linalg::dense_matrices A>
tensor<detail::linalg::element_for<A>, A::rank> inv(const A& a) {
  using namespace detail::linalg;
  return as_tensor{detail::linalg::inv(type_for<A>, detail::blas_argument(a))};
}

/// A formula. For a batch of small matrices it waits for nothing, and can be captured.
template <detail::linalg::dense_matrices A>
auto det(const A& a) {
  using namespace detail::linalg;
  return detail::linalg::det(type_for<A>, detail::blas_argument(a))
      .template as<element_for<A>, A::rank - 2>();
}

/// A singular matrix gives 0 and minus infinity.
template <detail::linalg::dense_matrices A>
slogdet_result<detail::linalg::element_for<A>, A::rank> slogdet(const A& a) {
  using namespace detail::linalg;
  const windows parts = detail::linalg::slogdet(type_for<A>, detail::blas_argument(a));
  return {as_tensor{parts[0]}, as_tensor{parts[1]}};
}

/// The lower triangular L with A = L L', from the lower triangle of A. If A is not positive
/// definite, this throws numerical_error.
template <detail::linalg::dense_matrices A>
tensor<detail::linalg::element_for<A>, A::rank> cholesky(const A& a) {
  using namespace detail::linalg;
  return as_tensor{detail::linalg::cholesky(type_for<A>, detail::blas_argument(a))};
}

/// With `gx::upper`, the adjoint of that factor, from the matrix's upper triangle.
template <detail::linalg::dense_matrices A>
tensor<detail::linalg::element_for<A>, A::rank> cholesky(const A& a, triangle_part part) {
  if (part == lower) return cholesky(a);
  return transpose(cholesky(transpose(a)));
}

/// Of any matrix, even a singular one.
template <detail::linalg::dense_matrices A>
lu_result<detail::linalg::element_for<A>, A::rank> lu(const A& a) {
  using namespace detail::linalg;
  const auto [p, l, u] = detail::linalg::lu(type_for<A>, detail::blas_argument(a));
  return {as_tensor{p}, as_tensor{l}, as_tensor{u}};
}

template <detail::linalg::dense_matrices A>
qr_result<detail::linalg::element_for<A>, A::rank> qr(const A& a, factor_size size = reduced) {
  using namespace detail::linalg;
  const windows parts = detail::linalg::qr(type_for<A>, detail::blas_argument(a), size);
  return {as_tensor{parts[0]}, as_tensor{parts[1]}};
}

/// Of a symmetric or Hermitian matrix, from one triangle.
template <detail::linalg::dense_matrices A>
eigh_result<detail::linalg::element_for<A>, A::rank> eigh(const A& a, triangle_part part = lower) {
  using namespace detail::linalg;
  const windows parts = detail::linalg::eigh(type_for<A>, detail::blas_argument(a), part, true);
  return {as_tensor{parts[0]}, as_tensor{parts[1]}};
}

template <detail::linalg::dense_matrices A>
decltype(eigh_result<detail::linalg::element_for<A>, A::rank>::eigenvalues) eigvalsh(
    const A& a, triangle_part part = lower) {
  using namespace detail::linalg;
  return as_tensor{detail::linalg::eigh(type_for<A>, detail::blas_argument(a), part, false)[0]};
}

/// Of any square matrix. A GPU's matrix goes to the host for this, and the results come back.
template <detail::linalg::dense_matrices A>
eig_result<detail::linalg::complex_for<A>, A::rank> eig(const A& a) {
  using namespace detail::linalg;
  const windows parts = detail::linalg::eig(type_for<A>, detail::blas_argument(a), true);
  return {as_tensor{parts[0]}, as_tensor{parts[1]}};
}

template <detail::linalg::dense_matrices A>
tensor<detail::linalg::complex_for<A>, A::rank - 1> eigvals(const A& a) {
  using namespace detail::linalg;
  return as_tensor{detail::linalg::eig(type_for<A>, detail::blas_argument(a), false)[0]};
}

template <detail::linalg::dense_matrices A>
svd_result<detail::linalg::element_for<A>, A::rank> svd(const A& a, factor_size size = complete) {
  using namespace detail::linalg;
  const auto [u, s, vh] = detail::linalg::svd(type_for<A>, detail::blas_argument(a), size);
  return {as_tensor{u}, as_tensor{s}, as_tensor{vh}};
}

template <detail::linalg::dense_matrices A>
decltype(svd_result<detail::linalg::element_for<A>, A::rank>::s) svdvals(const A& a) {
  using namespace detail::linalg;
  return as_tensor{detail::linalg::svd(type_for<A>, detail::blas_argument(a), std::nullopt)[1]};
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

/// Factorises once, to solve for many right sides. A singular matrix throws numerical_error.
template <class T>
class lu_factor {
 public:
  template <detail::linalg::dense_matrix A>
  explicit lu_factor(const A& a)
      : factors_(detail::linalg::factorise(detail::dtype_of<T>, detail::blas_argument(a))) {
    detail::check_conversion<T, A>();
  }
  // A move copies, so that none is ever empty.
  lu_factor(const lu_factor&) = default;
  lu_factor& operator=(const lu_factor&) = default;
  ~lu_factor() = default;

  template <detail::linalg::right_side B>
  tensor<T, B::rank> solve(const B& b) const {
    detail::check_conversion<T, B>();
    return detail::as_tensor{detail::linalg::solve_with(*factors_, detail::blas_argument(b))};
  }

 private:
  static_assert(std::is_same_v<T, detail::linalg::element_for<T>>,
                "factors are float, double or complex");

  std::shared_ptr<const detail::linalg::lu_factors> factors_;
};

template <detail::linalg::dense_matrix A>
lu_factor(const A&) -> lu_factor<detail::linalg::element_for<A>>;

/// The same for a positive definite matrix. Its solve is a formula, so it can be captured.
template <class T>
class cholesky_factor {
 public:
  template <detail::linalg::dense_matrix A>
  explicit cholesky_factor(const A& a) : lower_(cholesky(a)) {}

  template <detail::linalg::right_side B>
  auto solve(const B& b) const {
    const auto factor = triangular(lower_, lower);
    return gx::solve(adjoint(factor), gx::solve(factor, b));
  }

 private:
  matrix<T> lower_;
};

template <detail::linalg::dense_matrix A>
cholesky_factor(const A&) -> cholesky_factor<detail::linalg::element_for<A>>;

}  // namespace gx
