// Choosing, joining and accumulating along an axis.
#pragma once

#include <gx/blas/parameters.hpp>
#include <gx/reduce.hpp>
#include <gx/sources.hpp>

namespace gx {
namespace detail {

shape taken_shape(std::string_view name, const shape& source, index_t along, index_t count);
shape joined_shape(const shape& a, const shape& b, index_t along);

namespace vocabulary {

using operand = const blas_argument&;

composed take(operand source, operand indices, index_t along);
composed take_along_axis(operand source, operand indices, index_t along);
composed recurrence(dtype type, operand factors, operand addends, index_t along);

}  // namespace vocabulary

template <reduction Kind, expression E>
auto running(std::string_view name, const E& source, axis along) {
  return make_node(scan_tag<total_t<E>, E::rank>{{}, Kind, axis_number(name, along.index, E::rank)},
                   access::shape_of(source), source);
}

}  // namespace detail

/// The slices of `source` at some indices, whose axes take the place of the one named. An index
/// that is negative or too large reads the first slice instead, and argument_error is thrown by the
/// context's next wait.
template <expression E, expression Indices>
auto take(const E& source, const Indices& indices, axis along) {
  using namespace detail;
  static_assert(of_integers<Indices>, "take needs integers: gx::cast them, or for a mask, extract");
  if constexpr (Indices::rank == 1) {
    const int number = axis_number("take", along.index, E::rank);
    const shape extents = taken_shape("take", access::shape_of(source), number, indices.size());
    return make_node(take_tag<value_t<E>, E::rank>{{}, number}, extents, source, indices);
  } else {
    return vocabulary::take(blas_argument(source), blas_argument(indices), along.index)
        .template as<value_t<E>, E::rank - 1 + Indices::rank>();
  }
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

/// One element for each index, from that index's own line along the axis. The other axes broadcast.
template <expression E, expression Indices>
expr<typename E::value_type, E::rank> take_along_axis(const E& source, const Indices& indices,
                                                      axis along = axis(-1)) {
  using namespace detail;
  static_assert(of_integers<Indices> && Indices::rank == E::rank,
                "take_along_axis needs integers of the source's rank: keep it with gx::keepdims");
  return vocabulary::take_along_axis(blas_argument(source), blas_argument(indices), along.index)
      .template as<value_t<E>, E::rank>();
}

/// Element i moves to i + shift, and those that pass the end come round.
template <expression E>
auto roll(const E& source, index_t shift, axis along) {
  const int number = detail::axis_number("roll", along.index, E::rank);
  return detail::make_node(detail::roll_tag<typename E::value_type, E::rank>{{}, number, shift},
                           detail::access::shape_of(source), source);
}

/// By one shift for each axis.
template <expression E, std::size_t Count>
expr<typename E::value_type, E::rank> roll(const E& source,
                                           const detail::any_extent (&shifts)[Count],
                                           const axes<Count>& along) {
  expr<typename E::value_type, E::rank> rolled = source;
  for (std::size_t i = 0; i < Count; ++i)
    rolled = roll(rolled, detail::values_of(shifts)[i], axis(along.indices[i]));
  return rolled;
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
  return detail::make_node(
      detail::concat_tag<T, A::rank>{{}, detail::axis_number("concat", along.index, A::rank)},
      extents, a, b);
}

/// Running sums and products, each with its own element. Integers and bool give int64_t. Without an
/// axis, they run over all the elements in row-major order.
#define GX_DEFINE(name, kind)                                              \
  template <expression E>                                                  \
  auto name(const E& source, axis along) {                                 \
    return detail::running<detail::reduction::kind>(#name, source, along); \
  }                                                                        \
  template <expression E>                                                  \
  auto name(const E& source) {                                             \
    return name(reshape(source, {source.size()}), axis(0));                \
  }
GX_DEFINE(cumsum, sum)
GX_DEFINE(cumprod, prod)
#undef GX_DEFINE

/// `y[i] = a[i] * y[i - 1] + b[i]` along an axis, from `y[-1] = 0`. The operands broadcast, and one
/// may be a host scalar. Integers give double.
template <class A, class B>
requires detail::operands<A, B>
auto recurrence(const A& a, const B& b, axis along = axis(-1)) {
  using namespace detail;
  constexpr dtype type = floating_type(promoted_type<operation::mul, A, B>());
  using computed = type_of<compute_type(type)>;
  return vocabulary::recurrence(type, blas_argument(as_expression<computed>(a)),
                                blas_argument(as_expression<computed>(b)), along.index)
      .template as<type_of<type>, highest_rank<A, B>()>();
}

}  // namespace gx
