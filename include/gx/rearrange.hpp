// Functions that rearrange axes. On tensors and views they give views.
#pragma once

#include <gx/detail/reshaped.hpp>
#include <gx/elementwise.hpp>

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

template <expression E, std::size_t Rank>
auto permute(E&& source, const detail::any_extent (&order)[Rank]) {
  static_assert(Rank == detail::rank_of<E>, "permute takes each axis once");
  const auto map = detail::permute_map(detail::access::shape_of(source), detail::values_of(order));
  return detail::mapped<Rank>(std::forward<E>(source), map);
}

/// Moves one axis to another place, and keeps the order of the rest.
template <expression E>
auto moveaxis(E&& source, index_t from, index_t to) {
  const auto map = detail::move_map(detail::access::shape_of(source), from, to);
  return detail::mapped<detail::rank_of<E>>(std::forward<E>(source), map);
}

template <expression E>
auto flip(E&& source, const detail::names_axes auto& along) {
  const auto map =
      detail::flip_map(detail::access::shape_of(source),
                       detail::to_axis_set("flip", detail::indices_of(along), detail::rank_of<E>));
  return detail::mapped<detail::rank_of<E>>(std::forward<E>(source), map);
}

/// Along every axis.
template <expression E>
auto flip(E&& source) {
  const auto map = detail::flip_map(detail::access::shape_of(source), ~0U);
  return detail::mapped<detail::rank_of<E>>(std::forward<E>(source), map);
}

/// Removes axes of extent 1.
template <expression E, detail::names_axes Axes>
auto squeeze(E&& source, const Axes& removed) {
  const auto map = detail::squeeze_map(
      detail::access::shape_of(source),
      detail::to_axis_set("squeeze", detail::indices_of(removed), detail::rank_of<E>));
  return detail::mapped<detail::rank_of<E> - detail::axis_count<Axes>>(std::forward<E>(source),
                                                                       map);
}

template <expression E, std::size_t Rank>
auto broadcast_to(E&& source, const std::array<index_t, Rank>& extents) {
  const auto map = detail::broadcast_to_map(detail::access::shape_of(source), extents);
  return detail::mapped<Rank>(std::forward<E>(source), map);
}
template <expression E, std::size_t Rank>
auto broadcast_to(E&& source, const detail::any_extent (&extents)[Rank]) {
  return broadcast_to(std::forward<E>(source), detail::values_of(extents));
}

/// Each run of `length` neighbours along an axis, in a new last axis.
template <expression E>
auto sliding_window(E&& source, index_t length, axis along) {
  const auto map = detail::sliding_map(detail::access::shape_of(source), along.index, length);
  return detail::mapped<detail::rank_of<E> + 1>(std::forward<E>(source), map);
}

template <expression E>
auto sliding_window(E&& source, index_t length) {
  static_assert(detail::rank_of<E> == 1, "name the axis: sliding_window(e, length, gx::axis(0))");
  return sliding_window(std::forward<E>(source), length, axis(0));
}

/// Inserts an axis of extent 1.
template <expression E>
auto expand_dims(E&& source, axis inserted) {
  const auto map = detail::expand_map(detail::access::shape_of(source), inserted.index);
  return detail::mapped<detail::rank_of<E> + 1>(std::forward<E>(source), map);
}

/// The axes are those of the result.
template <expression E, std::size_t Count>
auto expand_dims(E&& source, const axes<Count>& inserted) {
  constexpr int rank = detail::rank_of<E> + int(Count);
  const auto map = detail::expand_all_map(
      detail::access::shape_of(source), detail::to_axis_set("expand_dims", inserted.indices, rank));
  return detail::mapped<rank>(std::forward<E>(source), map);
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

/// The elements in row-major order under other extents, of which one may be -1. That of a tensor
/// or a view can be written, unless its layout would take a copy.
template <expression E, std::size_t Rank>
auto reshape(E&& source, const std::array<index_t, Rank>& extents) {
  using namespace detail;
  using array = std::remove_cvref_t<E>;
  using result = reshaped<value_t<E>, Rank>;
  const shape lengths = reshaped_shape(access::shape_of(source), extents);
  if constexpr (is_reshaped<array>) {
    return access::make<result>(reshaped_elements(access::elements_of(source), lengths));
  } else if constexpr (writable<E> && (is_view<array> || std::is_lvalue_reference_v<E>)) {
    return access::make<result>(reshaped_elements({access::window_of(source), nullptr}, lengths));
  } else {
    return make_node(reshape_tag<value_t<E>, Rank>{}, lengths, std::forward<E>(source));
  }
}
template <expression E, std::size_t Rank>
auto reshape(E&& source, const detail::any_extent (&extents)[Rank]) {
  return reshape(std::forward<E>(source), detail::values_of(extents));
}

}  // namespace gx
