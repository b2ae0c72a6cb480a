// Products of a sparse matrix and a dense vector or matrix. They are expressions like any other.
#pragma once

#include <gx/blas/parameters.hpp>
#include <gx/product.hpp>
#include <gx/sparse/matrices.hpp>

namespace gx {
namespace detail {

void update_with_product(const coefficient& alpha, const blas_argument& product,
                         const coefficient& beta, const window& result);

template <class E>
concept vector_or_matrix = expression<E> &&(rank_of<E> > 0);

template <class E>
concept number = expression_or_scalar<E> &&(rank_of<E> == 0);

namespace isolated {

template <class T, int Rank>
struct sparse_product_tag : typed<T, Rank> {
  sparse_matrix left;
  std::uint64_t version;

  value_id record(recording& out, const shape& extents, value_ids operands) const {
    return left.record_product(out, version, dtype_of<T>, extents, *operands.begin());
  }
};

// What `alpha * S` is, until a dense operand follows or it becomes a matrix.
template <class Scalar, class T>
struct scaled_sparse : scaling_marker, access::lookup_anchor {
  using value_type = value_t<decltype(mul(std::declval<Scalar>(), std::declval<vector<T>>()))>;

  Scalar scale;
  sparse_view<T> unscaled;

  index_t rows() const { return unscaled.rows(); }
  index_t cols() const { return unscaled.cols(); }
  index_t nnz() const { return unscaled.nnz(); }
  matrix<value_type> to_dense() const {
    return access::make<matrix<value_type>>(evaluated().to_dense());
  }
  sparse_matrix evaluated() const {
    return access::parts_of(unscaled).scaled(dtype_of<value_type>,
                                             blas_argument(as_expression<value_type>(scale)));
  }

  auto t() const { return scale * unscaled.t(); }

  template <expression_or_scalar E>
  friend auto operator*(const scaled_sparse& left, const E& right) {
    if constexpr (rank_of<E> == 0) {
      return left.typed_scale() * right * left.unscaled;
    } else {
      return left.scale * (left.unscaled * right);
    }
  }
  template <expression_or_scalar E>
  friend auto operator*(const E& left, const scaled_sparse& right) {
    if constexpr (rank_of<E> == 0) {
      return right * left;
    } else {
      return right.scale * (left * right.unscaled);
    }
  }
  template <number E>
  friend auto operator/(const scaled_sparse& left, const E& right) {
    return left.typed_scale() / right * left.unscaled;
  }
  friend auto operator-(const scaled_sparse& source) { return source * -1; }

  auto typed_scale() const { return cast<value_type>(as_expression<value_type>(scale)); }
};

}  // namespace isolated

template <class Result, class E>
auto sparse_product(const sparse_matrix& left, const E& right) {
  return make_node(sparse_product_tag<Result, E::rank>{{}, left, version_of(left.values)},
                   left.product_extents(access::shape_of(right), false), right);
}

}  // namespace detail

template <class T, detail::vector_or_matrix E>
auto matmul(const sparse_view<T>& left, const E& right) {
  static_assert(E::rank <= 2, "a sparse matrix multiplies a vector or a matrix");
  using result = detail::type_of<promote(detail::dtype_of<T>, detail::element_dtype<E>())>;
  return detail::sparse_product<result>(detail::access::parts_of(left), right);
}

template <class T, detail::vector_or_matrix E>
auto matmul(const E& left, const sparse_view<T>& right) {
  detail::access::parts_of(right).product_extents(detail::access::shape_of(left), true);
  if constexpr (E::rank == 1) {
    return matmul(right.t(), left);
  } else {
    return transpose(matmul(right.t(), transpose(left)));
  }
}

template <class T, detail::vector_or_matrix E>
auto operator*(const sparse_view<T>& left, const E& right) {
  return matmul(left, right);
}

template <class T, detail::vector_or_matrix E>
auto operator*(const E& left, const sparse_view<T>& right) {
  return matmul(left, right);
}

/// For `alpha * S * x`, or for a new matrix with the same pattern.
template <class T, detail::number Scalar>
auto operator*(const Scalar& scale, const sparse_view<T>& source) {
  if constexpr (expression<Scalar>) {
    using node = std::remove_cvref_t<decltype(detail::to_node(scale))>;
    return detail::scaled_sparse<node, T>{{}, {}, detail::to_node(scale), source};
  } else {
    return detail::scaled_sparse<Scalar, T>{{}, {}, scale, source};
  }
}

template <class T>
auto operator-(const sparse_view<T>& source) {
  return -1 * source;
}

namespace sparse {

/// y = alpha S x + beta y, for vectors or matrices. If beta is 0, y is not read.
template <class T, detail::vector_or_matrix E>
void spmv(const detail::coefficient& alpha, const sparse_view<T>& matrix, const E& x,
          const detail::coefficient& beta, const detail::output<E::rank>& y) {
  detail::update_with_product(alpha, detail::blas_argument(matmul(matrix, x)), beta, y.value);
}

}  // namespace sparse

template <detail::sparse_operand S, class B>
auto solve(const S& /*matrix*/, const B& /*right_side*/) {
  static_assert(detail::never<S>,
                "gx has no sparse solve: write solve(S.to_dense(), b), or iterate with "
                "gx::sparse::cg, bicgstab or gmres");
}

}  // namespace gx
