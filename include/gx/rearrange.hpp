// Functions that rearrange axes. On tensors and views they give views, except for reshape.
#pragma once

#include <gx/elementwise.hpp>
#include <gx/view.hpp>

namespace gx {

/// Swaps the last two axes, and never conjugates.
template <expression E>
auto transpose(E&& source) {
  return source.t();
}

/// The conjugate transpose.
template <expression E>
auto adjoint(E&& source) {
  if constexpr (requires { source.conjugate_transpose(); }) {
    return source.conjugate_transpose();
  } else if constexpr (is_complex(detail::element_dtype<E>())) {
    return conj(source.t());
  } else {
    return source.t();
  }
}

/// Axis i of the result is axis `axes[i]` of the source.
template <expression E>
auto permute(E&& source, std::integral auto... axes) {
  static_assert(sizeof...(axes) == detail::rank_of<E>, "permute takes each axis once");
  const std::array<index_t, sizeof...(axes)> order{static_cast<index_t>(axes)...};
  const auto map = detail::permute_map(detail::access::shape_of(source), order);
  return detail::mapped<detail::rank_of<E>>(std::forward<E>(source), map);
}

template <expression E>
auto flip(E&& source, axis along) {
  const auto map = detail::flip_map(detail::access::shape_of(source), along.index);
  return detail::mapped<detail::rank_of<E>>(std::forward<E>(source), map);
}

/// Inserts an axis of extent 1.
template <expression E>
auto expand_dims(E&& source, axis inserted) {
  const auto map = detail::expand_map(detail::access::shape_of(source), inserted.index);
  return detail::mapped<detail::rank_of<E> + 1>(std::forward<E>(source), map);
}

template <expression E>
auto as_row(E&& source) {
  static_assert(detail::rank_of<E> == 1, "as_row takes a vector");
  return expand_dims(std::forward<E>(source), axis(0));
}

template <expression E>
auto as_col(E&& source) {
  static_assert(detail::rank_of<E> == 1, "as_col takes a vector");
  return expand_dims(std::forward<E>(source), axis(1));
}

/// Reads the elements in row-major order under other extents, of which one may be -1. Whether
/// that takes a copy depends on the layout, so the result is a formula and cannot be written.
template <expression E, std::size_t Rank>
auto reshape(E&& source, const detail::any_extent (&extents)[Rank]) {
  const auto result =
      detail::reshaped_shape(detail::access::shape_of(source), detail::values_of(extents));
  return detail::make_node(detail::reshape_tag<detail::value_t<E>, Rank>{}, result,
                           std::forward<E>(source));
}

}  // namespace gx
