// Views of the caller's memory, which gx never copies or frees. The current context's device must
// be able to reach it.
#pragma once

#include <gx/view.hpp>

namespace gx {
namespace detail {

// gx's type with the same bits. <gx/cuda.hpp> adds CUDA's types.
template <class T>
struct own_twin : std::type_identity<T> {};
template <class T>
struct own_twin<const T> : std::add_const<typename own_twin<T>::type> {};

template <class T, int Rank>
using wrapped_view = view<typename own_twin<T>::type, Rank>;

template <int Rank, class T>
wrapped_view<T, Rank> wrapped(T* pointer, const layout& where) {
  constexpr dtype type = dtype_of<typename wrapped_view<T, Rank>::value_type>;
  return access::make<wrapped_view<T, Rank>>(wrap_memory(pointer, type, where));
}

}  // namespace detail

/// Strides are in elements, and may be zero or negative.
template <class T, std::size_t Rank>
detail::wrapped_view<T, Rank> wrap(T* pointer, const detail::any_extent (&extents)[Rank],
                                   const detail::any_extent (&strides)[Rank]) {
  detail::layout where{detail::make_shape("wrap", detail::values_of(extents))};
  for (std::size_t axis = 0; axis < Rank; ++axis) where.strides[axis] = strides[axis].value;
  return detail::wrapped<Rank>(pointer, where);
}

template <class T>
detail::wrapped_view<T, 1> wrap(T* pointer, index_t size) {
  return wrap(pointer, {size}, {1});
}

/// The leading dimension is the distance between rows, or if `col_major` between columns.
template <class T>
detail::wrapped_view<T, 2> wrap(T* pointer, index_t rows, index_t cols, storage_order order,
                                index_t leading_dimension) {
  const auto extents = detail::make_shape("wrap", std::array{rows, cols});
  return detail::wrapped<2>(pointer, detail::matrix_layout(extents, order, leading_dimension));
}

// Deduced extents keep `wrap(pointer, {n}, {stride})` from being taken for a matrix.
template <class T>
detail::wrapped_view<T, 2> wrap(T* pointer, std::integral auto rows, std::integral auto cols,
                                storage_order order = row_major) {
  return wrap(pointer, rows, cols, order, order == row_major ? index_t(cols) : index_t(rows));
}

}  // namespace gx
