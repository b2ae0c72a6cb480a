// Sorting along an axis.
#pragma once

#include <gx/blas/parameters.hpp>
#include <gx/sources.hpp>

namespace gx {

enum class sort_order : std::uint8_t { ascending, descending };
inline constexpr sort_order ascending = sort_order::ascending;
inline constexpr sort_order descending = sort_order::descending;

namespace detail {

value_id record_sort(recording& out, int axis, bool descends, bool finds_indices,
                     const shape& extents, value_id keys);

namespace vocabulary {
composed sort(const blas_argument& source, int axis, sort_order order, bool finds_indices);
}  // namespace vocabulary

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
  using tag = sort_tag<std::conditional_t<FindsIndices, index_t, value_t<E>>, E::rank>;
  const int number = axis_number(FindsIndices ? "argsort" : "sort", along.index, E::rank);
  if constexpr (is_complex(element_dtype<E>())) {
    return vocabulary::sort(blas_argument(source), number, order, FindsIndices)
        .template as<typename tag::type, E::rank>();
  } else {
    return make_node(tag{{}, number, order == descending, FindsIndices}, access::shape_of(source),
                     source);
  }
}

}  // namespace detail

/// Stable, and with NaN last in either order. Without an axis, along the last. Complex numbers go
/// by their real parts, and then their imaginary ones.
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
