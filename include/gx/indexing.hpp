// Choosing, joining and accumulating along an axis.
#pragma once

#include <gx/reduce.hpp>
#include <gx/sources.hpp>

namespace gx {
namespace detail {

shape taken_shape(std::string_view name, const shape& source, index_t along, index_t count);
shape joined_shape(const shape& a, const shape& b, index_t along);

}  // namespace detail

/// The slices of `source` at a vector of indices. An index that is negative or too large reads the
/// first slice instead, and argument_error is thrown by the context's next wait.
template <expression E, expression Indices>
auto take(const E& source, const Indices& indices, axis along) {
  static_assert(Indices::rank == 1 &&
                    kind_of(detail::element_dtype<Indices>()) == detail::number_kind::integer,
                "take needs a vector of integers: reshape the indices, or gx::cast them");
  const auto extents =
      detail::taken_shape("take", detail::access::shape_of(source), along.index, indices.size());
  return detail::make_node(
      detail::take_tag<typename E::value_type, E::rank>{{}, static_cast<int>(along.index)}, extents,
      source, indices);
}

template <expression E, expression Indices>
auto take(const E& source, const Indices& indices) {
  return take(source, indices, axis(0));
}

template <expression E, expression Indices>
requires(E::rank > 1)
    [[deprecated(GX_IMPLICIT_AXIS)]] auto take(const E& source, const Indices& indices) {
  return detail::with_remark<detail::remark::implicit_axis>(take(source, indices, axis(0)));
}

/// Element i moves to i + shift, and those that pass the end come round.
template <expression E>
auto roll(const E& source, index_t shift, axis along) {
  detail::check_axis("roll", along.index, E::rank);
  return detail::make_node(
      detail::roll_tag<typename E::value_type, E::rank>{{}, static_cast<int>(along.index), shift},
      detail::access::shape_of(source), source);
}

template <expression E>
auto roll(const E& source, index_t shift) {
  return roll(source, shift, axis(0));
}

template <expression E>
requires(E::rank > 1) [[deprecated(GX_IMPLICIT_AXIS)]] auto roll(const E& source, index_t shift) {
  return detail::with_remark<detail::remark::implicit_axis>(roll(source, shift, axis(0)));
}

template <expression A, expression B>
expr<detail::type_of<promote(detail::element_dtype<A>(), detail::element_dtype<B>())>, A::rank>
concat(const A& a, const B& b, axis along = axis(0)) {
  static_assert(A::rank == B::rank, "concat needs equal ranks: use as_row, as_col or expand_dims");
  using T = detail::type_of<promote(detail::element_dtype<A>(), detail::element_dtype<B>())>;
  const auto extents =
      detail::joined_shape(detail::access::shape_of(a), detail::access::shape_of(b), along.index);
  if (b.extent(along.index) == 0) return a;
  if (a.extent(along.index) == 0) return b;
  return detail::make_node(detail::concat_tag<T, A::rank>{{}, static_cast<int>(along.index)},
                           extents, a, b);
}

/// Running sums, each with its own element. Integers and bool give int64_t.
template <expression E>
auto cumsum(const E& source, axis along) {
  detail::check_axis("cumsum", along.index, E::rank);
  return detail::make_node(
      detail::scan_tag<detail::total_t<E>, E::rank>{{}, static_cast<int>(along.index)},
      detail::access::shape_of(source), source);
}

/// Over all the elements, in row-major order.
template <expression E>
auto cumsum(const E& source) {
  return cumsum(reshape(source, {source.size()}), axis(0));
}

}  // namespace gx
