// To and from any type that is shaped like std::mdspan, such as CUDA's and Kokkos's. This header is
// not part of <gx/gx.hpp>.
#pragma once

#include <gx/core/error.hpp>
#include <gx/wrap.hpp>

namespace gx {
namespace detail {

template <class Span>
concept strided_span = requires(const Span& span) {
  requires std::is_pointer_v<std::remove_cvref_t<decltype(span.data_handle())>>;
  span.extent(Span::rank());
  span.is_strided();
};

}  // namespace detail

/// A view of the same memory, which the current context's device must be able to reach.
template <detail::strided_span Span>
auto wrap(const Span& source) {
  constexpr int rank = int(Span::rank());
  static_assert(rank <= max_rank, "gx supports ranks up to 8");
  if (!source.is_strided()) throw argument_error("wrap: this mdspan's layout has no strides");
  detail::layout where;
  if constexpr (rank > 0) {
    std::array<index_t, rank> extents{};
    for (std::size_t axis = 0; axis < extents.size(); ++axis) {
      extents[axis] = index_t(source.extent(axis));
      where.strides[axis] = index_t(source.stride(axis));
    }
    where.extents = detail::make_shape("wrap", extents);
  }
  return detail::wrapped<rank>(source.data_handle(), where);
}

/// An mdspan with dynamic extents and layout_stride. It does not keep the storage alive.
template <detail::strided_span Span, detail::in_memory E>
Span as_mdspan(E&& source) {
  constexpr int rank = detail::rank_of<E>;
  static_assert(Span::rank() == rank && Span::rank_dynamic() == rank,
                "the mdspan must have a dynamic extent for each axis");
  static_assert(std::is_lvalue_reference_v<E> || detail::is_view<E>,
                "an mdspan of a temporary tensor would dangle");
  using index = typename Span::index_type;
  return [&]<int... Axis>(std::integer_sequence<int, Axis...> /*axes*/) {
    const index_t reach = (index_t{1} + ... + ((source.extent(Axis) - 1) * source.stride(Axis)));
    if (source.size() > 0 && (((source.stride(Axis) <= 0 && source.extent(Axis) > 1) || ...) ||
                              !std::in_range<index>(reach))) {
      throw argument_error(
          "as_mdspan: the strides must be positive, and the offsets must fit the index type; copy "
          "the view with gx::eval");
    }
    const typename Span::extents_type extents(index(source.extent(Axis))...);
    // Its array type is that of its own library.
    const decltype(std::declval<typename Span::mapping_type>().strides()) strides{
        index(source.stride(Axis) > 0 ? source.stride(Axis) : 1)...};
    return Span(source.data(), typename Span::mapping_type(extents, strides));
  }
  (std::make_integer_sequence<int, rank>{});
}

}  // namespace gx
