// Sums, products and scalings of sparse matrices. A sum or a product is a new csr_matrix at once.
#pragma once

#include <gx/compound_assignment.hpp>
#include <gx/sources.hpp>
#include <gx/sparse/products.hpp>

namespace gx {
namespace detail {
namespace isolated {

// What `diag(v) * S` and `S * diag(v)` are: a dense formula, or for a sparse matrix, new values.
template <class T, class Stored>
class scaled_by_diagonals : public node<shared_tag<T, 2>>, public scaling_marker {
 public:
  using factors = std::optional<expr<T, 1>>;

  scaled_by_diagonals(const expr<T, 2>& dense, const sparse_view<Stored>& source, factors of_rows,
                      factors of_columns)
      : node<shared_tag<T, 2>>(to_node(dense)),
        unscaled_(source),
        of_rows_(std::move(of_rows)),
        of_columns_(std::move(of_columns)) {}

  sparse_matrix evaluated() const {
    sparse_matrix parts = access::parts_of(unscaled_);
    if (of_rows_) parts = parts.scaled(dtype_of<T>, blas_argument(*of_rows_), 0);
    return of_columns_ ? parts.scaled(dtype_of<T>, blas_argument(*of_columns_), 1) : parts;
  }
  matrix<T> to_dense() const { return *this; }
  index_t nnz() const { return unscaled_.nnz(); }

  template <class D>
  auto scaled(const D& diagonal, bool is_on_the_left) const {
    using result = type_of<promote(dtype_of<T>, element_dtype<D>())>;
    typename scaled_by_diagonals<result, Stored>::factors rows = of_rows_, columns = of_columns_;
    const expr<result, 2> dense = is_on_the_left ? expr<result, 2>(matmul(diagonal, *this))
                                                 : expr<result, 2>(matmul(*this, diagonal));
    auto& side = is_on_the_left ? rows : columns;
    side = side ? expr<result, 1>(mul(*side, diagonal.diagonal()))
                : expr<result, 1>(diagonal.diagonal());
    return scaled_by_diagonals<result, Stored>(dense, unscaled_, rows, columns);
  }

  template <class E>
  auto times(const E& right) const {
    using result = expr<type_of<promote(dtype_of<T>, element_dtype<E>())>, E::rank>;
    const auto by_rows = [](const factors& scale, const result& source) -> result {
      if (!scale) return source;
      if constexpr (E::rank == 1) {
        return mul(*scale, source);
      } else {
        return mul(as_col(*scale), source);
      }
    };
    product_shape(this->extents(), access::shape_of(right));
    return by_rows(of_rows_, unscaled_ * by_rows(of_columns_, right));
  }

 private:
  sparse_view<Stored> unscaled_;
  factors of_rows_, of_columns_;
};

}  // namespace isolated

template <class E>
inline constexpr bool is_diagonal = false;
template <class T, class Operand>
inline constexpr bool is_diagonal<node<diagonal_tag<T>, Operand>> = true;

template <class E>
concept diagonal_matrix = vector_or_matrix<E> && is_diagonal<std::remove_cvref_t<E>>;

template <class S>
concept sparse_formula = sparse_operand<S> || sparse_scaling<S>;

// A sum of two expressions is an expression, whatever they are.
template <class A, class B>
concept sparse_terms = (sparse_formula<A> || diagonal_matrix<A>)&&(
    sparse_formula<B> || diagonal_matrix<B>)&&!(expression<A> && expression<B>);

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

template <class T, detail::diagonal_matrix E>
auto operator*(const E& left, const sparse_view<T>& right) {
  using result = detail::type_of<promote(detail::dtype_of<T>, detail::element_dtype<E>())>;
  return detail::scaled_by_diagonals<result, T>(matmul(left, right), right, left.diagonal(), {});
}

template <class T, detail::diagonal_matrix E>
auto operator*(const sparse_view<T>& left, const E& right) {
  using result = detail::type_of<promote(detail::dtype_of<T>, detail::element_dtype<E>())>;
  return detail::scaled_by_diagonals<result, T>(matmul(left, right), left, {}, right.diagonal());
}

template <class A, class B>
requires detail::operands<A, B> &&
    ((detail::sparse_scaling<A> && (detail::rank_of<B> == 1 || detail::rank_of<B> == 2)) ||
     (detail::diagonal_matrix<A> && detail::sparse_scaling<B>)) auto
    operator*(A&& a, B&& b) {
  if constexpr (detail::diagonal_matrix<A>) {
    return b.scaled(a, true);
  } else if constexpr (detail::diagonal_matrix<B>) {
    return a.scaled(b, false);
  } else {
    return a.times(b);
  }
}

/// The sums of the columns along axis 0, and of the rows along axis 1, as a formula.
template <class T>
auto sum(const sparse_view<T>& source, axis along) {
  const sparse_view<T> lines =
      detail::axis_number("sum", along.index, 2) == 1 ? source : source.t();
  return lines * ones<T>(lines.cols());
}

template <class T>
auto sum(const sparse_view<T>& source) {
  return sum(sum(source, axis(1)));
}

}  // namespace gx
