// += and its kin. On tensors and views they keep the shape, and on gx::expr they rebind.
#pragma once

#include <gx/product.hpp>
#include <gx/tensor.hpp>

namespace gx {
namespace detail {

template <class E>
using named_expr = expr<value_t<E>, rank_of<E>>&;

template <class E>
concept has_elements = in_memory<E> || is_reshaped<std::remove_cvref_t<E>>;

template <class E>
concept updatable = has_elements<E> || std::is_same_v<E, named_expr<E>>;

template <class Destination, class Value>
Destination&& update(Destination&& destination, const Value& value) {
  if constexpr (in_memory<Destination>) {
    view<std::remove_pointer_t<decltype(destination.data())>, rank_of<Destination>>(destination)
        .assign(value);
  } else if constexpr (has_elements<Destination>) {
    destination.assign(value);
  } else {
    destination = value;
  }
  return std::forward<Destination>(destination);
}

void check_product_keeps_shape(const shape& destination, const shape& product);

}  // namespace detail

// The destination keeps its type, so no warning of a widening applies.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#define GX_DEFINE(compound, symbol)                                             \
  template <detail::updatable Destination, detail::expression_or_scalar E>      \
  Destination&& operator compound(Destination&& destination, const E& source) { \
    const auto value = destination symbol source;                               \
    return detail::update(std::forward<Destination>(destination), value);       \
  }
GX_DEFINE(+=, +)
GX_DEFINE(-=, -)
GX_DEFINE(/=, /)
GX_DEFINE(%=, %)
GX_DEFINE(&=, &)
GX_DEFINE(|=, |)
GX_DEFINE(^=, ^)
GX_DEFINE(<<=, <<)
GX_DEFINE(>>=, >>)
#undef GX_DEFINE
#pragma GCC diagnostic pop

template <detail::updatable Destination, detail::expression_or_scalar E>
Destination&& operator*=(Destination&& destination, const E& source) {
  const auto value = destination * source;
  // A product with one column would otherwise be broadcast over the destination.
  if constexpr (detail::has_elements<Destination>) {
    detail::check_product_keeps_shape(detail::access::shape_of(destination),
                                      detail::access::shape_of(value));
  }
  return detail::update(std::forward<Destination>(destination), value);
}

}  // namespace gx
