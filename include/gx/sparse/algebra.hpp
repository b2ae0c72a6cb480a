// Sums, products and scalings of sparse matrices. A sum or a product is a new csr_matrix at once.
#pragma once

#include <gx/compound_assignment.hpp>
#include <gx/sparse/chains.hpp>

namespace gx {
namespace detail {

template <class S>
concept sparse_formula = sparse_operand<S> || sparse_scaling<S>;

// A sum of two expressions is an expression, whatever they are.
template <class A, class B>
concept sparse_terms = (sparse_formula<A> || diagonal_matrix<A>)&&(
    sparse_formula<B> || diagonal_matrix<B>)&&!(expression<A> && expression<B>);

template <class A, class B>
concept dense_and_sparse = dense_or_sparse<A> && dense_or_sparse<B> &&
    (expression<A> != expression<B>)&&!sparse_terms<A, B>;

template <class S>
inline constexpr bool has_wide_indices = requires(const S& source) {
  { source.columns() } -> std::same_as<vector_view<const std::int64_t>>;
};

template <class A, class B>
using sparse_result = csr_matrix<
    type_of<promote(dtype_of<value_t<A>>, dtype_of<value_t<B>>)>,
    std::conditional_t<has_wide_indices<A> || has_wide_indices<B>, std::int64_t, std::int32_t>>;

template <class A, class B>
auto combine(sparse_matrix (*routine)(const sparse_format&, const sparse_matrix&,
                                      const sparse_matrix&),
             const A& a, const B& b) {
  const sparse_format format = access::format_of<sparse_result<A, B>>();
  const auto parts = [&]<class S>(const S& source) -> sparse_matrix {
    if constexpr (diagonal_matrix<S>) {
      return sparse_matrix::from_diagonal(format, blas_argument(source.diagonal()));
    } else if constexpr (sparse_scaling<S>) {
      return source.evaluated();
    } else {
      return access::parts_of(source);
    }
  };
  return access::make<sparse_result<A, B>>(routine(format, parts(a), parts(b)));
}

}  // namespace detail

/// Of sparse matrices, their scalings and `diag(v)`. It stores whatever either stores.
template <class A, class B>
requires detail::sparse_terms<A, B>
auto operator+(const A& a, const B& b) { return detail::combine(detail::sparse_matrix::sum, a, b); }

template <class A, class B>
requires detail::sparse_terms<A, B>
auto operator-(const A& a, const B& b) {
  return detail::combine(detail::sparse_matrix::difference, a, b);
}

template <class A, class B>
requires detail::dense_and_sparse<A, B>
void operator+(const A& /*a*/, const B& /*b*/) {
  static_assert(detail::never<A>,
                "a sparse and a dense matrix have no sum: write S.to_dense(), or "
                "gx::diag(gx::ones<T>(n)) for a sparse identity");
}

template <class A, class B>
requires detail::dense_and_sparse<A, B>
void operator-(const A& a, const B& b) { a + b; }

template <detail::sparse_formula A, detail::sparse_formula B>
requires(!expression<A> && !expression<B>) auto operator*(const A& a, const B& b) {
  return detail::combine(detail::sparse_matrix::product, a, b);
}

template <class T, class Index, class B>
requires detail::sparse_terms<csr_matrix<T, Index>, B>
auto& operator+=(csr_matrix<T, Index>& a, const B& b) { return a = a + b; }

template <class T, class Index, class B>
requires detail::sparse_terms<csr_matrix<T, Index>, B>
auto& operator-=(csr_matrix<T, Index>& a, const B& b) { return a = a - b; }

template <class T, detail::number Scalar>
auto operator*(const sparse_view<T>& source, const Scalar& scale) {
  return scale * source;
}

template <class T, detail::number Scalar>
auto operator/(const sparse_view<T>& source, const Scalar& divisor) {
  if constexpr (expression<Scalar>) {
    return reciprocal(divisor) * source;
  } else {
    return T(1) / detail::convert_scalar<T>(divisor) * source;
  }
}

template <detail::sparse_operand S, detail::number Scalar>
requires detail::writable<decltype(std::declval<S&>().values())> S& operator*=(
    S& matrix, const Scalar& scale) {
  matrix.values() *= scale;
  return matrix;
}

template <detail::sparse_operand S, detail::number Scalar>
requires detail::writable<decltype(std::declval<S&>().values())> S& operator/=(
    S& matrix, const Scalar& divisor) {
  matrix.values() /= divisor;
  return matrix;
}

/// The sums of the columns along axis 0, and of the rows along axis 1, as a formula.
template <detail::sparse_formula S>
expr<detail::value_t<S>, 1> sum(const S& source, axis along) {
  using T = detail::value_t<S>;
  if (detail::axis_number("sum", along.index, 2) == 1) return source * ones<T>(source.cols());
  return ones<T>(source.rows()) * source;
}

template <detail::sparse_formula S>
auto sum(const S& source) {
  return sum(sum(source, axis(1)));
}

}  // namespace gx
