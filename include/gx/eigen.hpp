// To and from Eigen. This header is not part of <gx/gx.hpp>, and needs Eigen 3.4 or later.
#pragma once

#include <gx/core/error.hpp>
#include <gx/sparse/matrices.hpp>
#include <gx/wrap.hpp>

#include <Eigen/Core>
#include <Eigen/SparseCore>

namespace gx {
namespace detail {

template <>
struct own_twin<Eigen::half> : std::type_identity<float16> {};
template <>
struct own_twin<Eigen::bfloat16> : std::type_identity<bfloat16> {};

template <class Derived>
void accept_eigen_dense(const Eigen::DenseBase<Derived>&);

// Eigen 3.4's indexed views claim direct access and have no data().
template <class E>
concept eigen_in_memory = requires(E source) {
  detail::accept_eigen_dense(source);
  requires(E::Flags & Eigen::DirectAccessBit) != 0;
  source.data();
};

// What wraps another expression may pass on a false claim, so only these are copied from directly.
template <class E>
concept eigen_own_pointer = std::is_base_of_v<Eigen::PlainObjectBase<E>, E> ||
    std::is_base_of_v<Eigen::MapBase<E, Eigen::ReadOnlyAccessors>, E>;

template <class T, int Rank>
using eigen_matrix = Eigen::Matrix<T, Eigen::Dynamic, Rank == 1 ? 1 : Eigen::Dynamic>;

}  // namespace detail

/// A view of Eigen's own memory, for the host context. Eigen's vectors have rank 1.
template <class E>
requires detail::eigen_in_memory<std::remove_cvref_t<E>>
auto wrap(E&& source) {
  using type = std::remove_cvref_t<E>;
  static_assert(
      std::is_lvalue_reference_v<E> || !std::is_base_of_v<Eigen::PlainObjectBase<type>, type>,
      "a view of a temporary Eigen matrix would dangle: write gx::from_eigen(m)");
  if constexpr (type::IsVectorAtCompileTime) {
    return wrap(source.data(), {source.size()}, {source.innerStride()});
  } else {
    return wrap(source.data(), {source.rows(), source.cols()},
                {source.rowStride(), source.colStride()});
  }
}

/// A copy on the current device, in the same storage order.
template <class E>
auto from_eigen(const Eigen::DenseBase<E>& source) {
  const context destination = current_context();
  const context_scope scope(context::host());
  if constexpr (detail::eigen_own_pointer<E>) {
    return wrap(source.derived()).to(destination);
  } else {
    const typename E::PlainObject computed = source;
    return wrap(computed).to(destination);
  }
}

/// Triangular, self-adjoint and diagonal views, permutations and the like, as full matrices.
template <class E>
auto from_eigen(const Eigen::EigenBase<E>& source) {
  if constexpr (requires { source.derived().toDenseMatrix(); }) {
    return from_eigen(source.derived().toDenseMatrix());
  } else {
    return from_eigen(detail::eigen_matrix<typename E::Scalar, 2>(source.derived()));
  }
}

template <class E>
auto from_eigen(const Eigen::SparseMatrixBase<E>& source) {
  using T = typename E::Scalar;
  using Index =
      std::conditional_t<sizeof(typename E::StorageIndex) <= 4, std::int32_t, std::int64_t>;
  Eigen::SparseMatrix<T, Eigen::RowMajor, Index> by_rows = source;
  by_rows.makeCompressed();
  const auto entries = std::size_t(by_rows.nonZeros());
  return csr_matrix<T, Index>(by_rows.rows(), by_rows.cols(),
                              std::span(by_rows.outerIndexPtr(), std::size_t(by_rows.rows() + 1)),
                              std::span(by_rows.innerIndexPtr(), entries),
                              std::span(by_rows.valuePtr(), entries));
}

template <class E, unsigned Triangle>
auto from_eigen(const Eigen::SparseSelfAdjointView<E, Triangle>& source) {
  using view_type = Eigen::SparseSelfAdjointView<E, Triangle>;
  using whole = Eigen::SparseMatrix<typename view_type::Scalar, Eigen::ColMajor,
                                    typename view_type::StorageIndex>;
  return from_eigen(whole(source));
}

/// A copy, as Eigen's VectorX or MatrixX. Waits for the device.
template <expression E>
auto to_eigen(const E& source) {
  static_assert(E::rank == 1 || E::rank == 2, "Eigen has vectors and matrices");
  detail::eigen_matrix<typename E::value_type, E::rank> result(source.rows(), source.cols());
  const std::span elements(result.data(), std::size_t(result.size()));
  if constexpr (E::rank == 1) {
    source.copy_to(elements);
  } else {
    source.t().copy_to(elements);
  }
  return result;
}

template <class T>
Eigen::SparseMatrix<T> to_eigen(const sparse_view<T>& source) {
  const csr_matrix<T> sorted(source);
  const auto offsets = sorted.row_offsets().to_host();
  const auto columns = sorted.columns().to_host();
  const auto values = sorted.values().to_host();
  return Eigen::Map<const Eigen::SparseMatrix<T, Eigen::RowMajor>>(
      sorted.rows(), sorted.cols(), sorted.nnz(), offsets.data(), columns.data(), values.data());
}

/// An Eigen::Map of a tensor or a view on the host. It does not keep the storage alive.
template <detail::in_memory E>
auto as_eigen(E&& source) {
  constexpr int rank = detail::rank_of<E>;
  static_assert(rank == 1 || rank == 2, "Eigen has vectors and matrices");
  static_assert(std::is_lvalue_reference_v<E> || detail::is_view<E>,
                "a map of a temporary tensor would dangle: write gx::to_eigen(e)");
  if (context_of(source).ordinal() >= 0)
    throw argument_error(
        "as_eigen: Eigen cannot reach a GPU's memory; copy it with gx::to_eigen(e)");
  using T = std::remove_pointer_t<decltype(source.data())>;
  using plain = detail::eigen_matrix<std::remove_const_t<T>, rank>;
  using strides = Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>;
  return Eigen::Map<std::conditional_t<std::is_const_v<T>, const plain, plain>, Eigen::Unaligned,
                    strides>(source.data(), source.rows(), source.cols(),
                             strides(source.stride(rank - 1), source.stride(0)));
}

}  // namespace gx
