// Matrix products.
#pragma once

#include <gx/rearrange.hpp>

namespace gx {

/// As NumPy's matmul: ranks above 2 are batches, whose axes broadcast. Without a precision, that of
/// the context in which it is evaluated applies.
template <expression A, expression B>
auto matmul(A&& a, B&& b, std::optional<precision> requested = std::nullopt) {
  constexpr int left = detail::rank_of<A>;
  constexpr int right = detail::rank_of<B>;
  static_assert(left > 0 && right > 0, "matmul takes vectors and matrices: scale with a * b");
  constexpr int rank = left == 1 || right == 1 ? left + right - 2 : detail::highest_rank<A, B>();
  constexpr auto operand = promote(detail::element_dtype<A>(), detail::element_dtype<B>());
  const auto extents =
      detail::product_shape(detail::access::shape_of(a), detail::access::shape_of(b));
  return detail::make_node(detail::product_tag<operand, rank>{{}, requested}, extents,
                           std::forward<A>(a), std::forward<B>(b));
}

/// The matrix product, or with a scalar on either side, scaling.
template <class A, class B>
requires detail::operands<A, B>
auto operator*(A&& a, B&& b) {
  static_assert(detail::rank_of<A> != 1 || detail::rank_of<B> != 1,
                "vector * vector is ambiguous: write dot(x, y), outer(x, y) or mul(x, y)");
  if constexpr (detail::rank_of<A> == 0 || detail::rank_of<B> == 0) {
    return mul(std::forward<A>(a), std::forward<B>(b));
  } else {
    return matmul(std::forward<A>(a), std::forward<B>(b));
  }
}

/// The matrix of `x(i) * y(j)`. Nothing is conjugated.
template <expression X, expression Y>
auto outer(X&& x, Y&& y) {
  return mul(as_col(std::forward<X>(x)), as_row(std::forward<Y>(y)));
}

}  // namespace gx
