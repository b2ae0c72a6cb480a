// What counts as an expression, a host scalar and a host range.
#pragma once

#include <gx/core/dtype.hpp>
#include <gx/core/error.hpp>
#include <gx/core/shape.hpp>
#include <gx/core/small_float_limits.hpp>

#include <concepts>
#include <vector>

namespace gx {

template <class T, int Rank>
class tensor;
template <class T, int Rank>
class view;
template <class T, int Rank>
class expr;

namespace detail {

namespace isolated {
struct expression_marker {};
}  // namespace isolated

template <class T>
inline constexpr bool is_std_complex = false;
template <class T>
inline constexpr bool is_std_complex<std::complex<T>> = true;

template <class E>
inline constexpr bool is_view = false;
template <class T, int Rank>
inline constexpr bool is_view<view<T, Rank>> = true;

template <class E>
inline constexpr bool is_tensor = false;
template <class T, int Rank>
inline constexpr bool is_tensor<tensor<T, Rank>> = true;

namespace isolated {
template <class T, int Rank>
class reshaped;
}  // namespace isolated

template <class E>
inline constexpr bool is_reshaped = false;
template <class T, int Rank>
inline constexpr bool is_reshaped<reshaped<T, Rank>> = true;

}  // namespace detail

/// A tensor, a view or a formula, or a reference to one.
template <class E>
concept expression = std::is_base_of_v<detail::expression_marker, std::remove_cvref_t<E>>;

namespace detail {

template <class T>
concept host_scalar = std::is_arithmetic_v<std::remove_cvref_t<T>> ||
    is_small_float<std::remove_cvref_t<T>> || is_std_complex<std::remove_cvref_t<T>>;

template <class T>
concept expression_or_scalar = expression<T> || host_scalar<T>;

// The arguments of an elementwise function: host scalars alone are not gx's business.
template <class... Ts>
concept operands = (expression_or_scalar<Ts> && ...) && (expression<Ts> || ...);

template <class E>
concept in_memory = is_tensor<std::remove_cvref_t<E>> || is_view<std::remove_cvref_t<E>>;

template <class Range>
concept host_range = requires(Range& range) {
  std::begin(range);
  std::size(range);
};

template <class E>
inline constexpr int rank_of = 0;
template <expression E>
inline constexpr int rank_of<E> = std::remove_cvref_t<E>::rank;

template <class Argument>
constexpr dtype element_dtype() {
  using type = std::remove_cvref_t<Argument>;
  if constexpr (expression<type>) {
    return dtype_of<typename type::value_type>;
  } else if constexpr (std::is_integral_v<type> && sizeof(type) > 1) {
    // A host's size_t beside a signed integer must not make a double.
    return sizeof(type) < 4 || std::is_same_v<type, std::int32_t> ? dtype::int32 : dtype::int64;
  } else if constexpr (element<type>) {
    return dtype_of<type>;
  } else if constexpr (std::is_integral_v<type>) {
    return dtype::int32;
  } else {
    return is_std_complex<type> ? dtype::complex128 : dtype::float64;
  }
}

template <class E>
concept of_integers = expression<E> &&(kind_of(element_dtype<E>()) == number_kind::integer);

template <class E>
concept writable =
    in_memory<E> && !std::is_const_v<std::remove_pointer_t<decltype(std::declval<E&>().data())>>;

// For an assertion that fails only if its function is used.
template <class... Arguments>
inline constexpr bool never = false;

template <class T>
using magnitude_t = type_of<real_type(floating_type(element_dtype<T>()))>;

template <class T>
using compute_t = type_of<compute_type(dtype_of<T>)>;

// An extent of any integer type, so that braces may mix them without narrowing.
struct any_extent {
  index_t value;

  template <std::integral Integer>
  any_extent(Integer extent) : value(static_cast<index_t>(extent)) {}
};

template <std::size_t Rank>
std::array<index_t, Rank> values_of(const any_extent (&extents)[Rank]) {
  static_assert(Rank <= max_rank, "gx supports ranks up to 8");
  std::array<index_t, Rank> values{};
  for (std::size_t axis = 0; axis < Rank; ++axis) values[axis] = extents[axis].value;
  return values;
}

}  // namespace detail
}  // namespace gx
