// Sorting along an axis.
#pragma once

#include <gx/expr.hpp>

namespace gx {

enum class sort_order : std::uint8_t { ascending, descending };
inline constexpr sort_order ascending = sort_order::ascending;
inline constexpr sort_order descending = sort_order::descending;

namespace detail {

value_id record_sort(recording& out, int axis, bool descends, bool finds_indices,
                     const shape& extents, value_id keys);

namespace isolated {

template <class T, int Rank>
struct sort_tag : typed<T, Rank> {
  int axis;
  bool descends;
  bool finds_indices;

  value_id record(recording& out, const shape& extents, value_ids operands) const {
    return record_sort(out, axis, descends, finds_indices, extents, *operands.begin());
  }
};

}  // namespace isolated

template <bool FindsIndices, expression E>
auto sorted(const E& source, axis along, sort_order order) {
  static_assert(!is_complex(element_dtype<E>()),
                "complex numbers have no order: sort real(e) or abs(e)");
  using tag = sort_tag<std::conditional_t<FindsIndices, index_t, value_t<E>>, E::rank>;
  const int number = axis_number(FindsIndices ? "argsort" : "sort", along.index, E::rank);
  return make_node(tag{{}, number, order == descending, FindsIndices}, access::shape_of(source),
                   source);
}

}  // namespace detail

/// Stable, and with NaN last in either order. Without an axis, along the last.
template <expression E>
auto sort(const E& source, axis along, sort_order order = ascending) {
  return detail::sorted<false>(source, along, order);
}
template <expression E>
auto sort(const E& source, sort_order order = ascending) {
  return detail::sorted<false>(source, axis(-1), order);
}

/// Where along the axis each element of `sort` comes from.
template <expression E>
auto argsort(const E& source, axis along, sort_order order = ascending) {
  return detail::sorted<true>(source, along, order);
}
template <expression E>
auto argsort(const E& source, sort_order order = ascending) {
  return detail::sorted<true>(source, axis(-1), order);
}

}  // namespace gx
