// Views of the caller's memory, which gx never copies or frees. The current context's device must
// be able to reach it.
#pragma once

#include <gx/view.hpp>

namespace gx {
namespace detail {

template <int Rank, class T>
view<T, Rank> wrapped(T* pointer, const layout& where) {
  return access::make<view<T, Rank>>(wrap_memory(pointer, dtype_of<std::remove_const_t<T>>, where));
}

}  // namespace detail

/// Strides are in elements, and may be zero or negative.
template <class T, std::size_t Rank>
view<T, Rank> wrap(T* pointer, const detail::any_extent (&extents)[Rank],
                   const detail::any_extent (&strides)[Rank]) {
  detail::layout where{detail::make_shape("wrap", detail::values_of(extents))};
  for (std::size_t axis = 0; axis < Rank; ++axis) where.strides[axis] = strides[axis].value;
  return detail::wrapped<Rank>(pointer, where);
}

template <class T>
vector_view<T> wrap(T* pointer, index_t size) {
  return wrap(pointer, {size}, {1});
}

/// The leading dimension is the distance between rows, or if `col_major` between columns.
template <class T>
matrix_view<T> wrap(T* pointer, index_t rows, index_t cols, storage_order order,
                    index_t leading_dimension) {
  const auto extents = detail::make_shape("wrap", std::array{rows, cols});
  return detail::wrapped<2>(pointer, detail::matrix_layout(extents, order, leading_dimension));
}

// Deduced extents keep `wrap(pointer, {n}, {stride})` from being taken for a matrix.
template <class T>
matrix_view<T> wrap(T* pointer, std::integral auto rows, std::integral auto cols,
                    storage_order order = row_major) {
  return wrap(pointer, rows, cols, order, order == row_major ? index_t(cols) : index_t(rows));
}

}  // namespace gx
