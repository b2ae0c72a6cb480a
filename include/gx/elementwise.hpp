// Elementwise functions and operators. Any argument but one may be a host scalar.
#pragma once

#include <gx/detail/misleading.hpp>
#include <gx/expr.hpp>

namespace gx {
namespace detail {

template <operation Code, class... Arguments>
constexpr dtype promoted_type() {
  constexpr std::array types{element_dtype<Arguments>()...};
  constexpr std::array on_host{host_scalar<Arguments>...};
  std::optional<dtype> tensors;
  std::optional<dtype> scalars;
  for (std::size_t i = is_condition(Code, 0) ? 1 : 0; i < types.size(); ++i) {
    std::optional<dtype>& group = on_host[i] ? scalars : tensors;
    group = promote(group.value_or(types[i]), types[i]);
  }
  if (!tensors || !scalars) return tensors ? *tensors : *scalars;
  // `bytes < 300` has an answer, although `bytes + 300` has none.
  if (properties_of(Code).rule == typing::predicate && !is_floating(*tensors) &&
      !is_floating(*scalars) && *tensors != dtype::uint64)
    return promote(promote(*tensors, dtype::int32), *scalars);
  return promote_with_scalar(*tensors, kind_of(*scalars));
}

template <class T, class Argument>
decltype(auto) as_expression(Argument&& argument) {
  if constexpr (expression<Argument>) {
    return std::forward<Argument>(argument);
  } else {
    return scalar_node<T>(argument);
  }
}

template <class Tag, expression... Operands>
auto make_broadcast_node(Tag tag, std::string_view name, Operands&&... operands) {
  shape extents;
  ((extents = broadcast_shapes(name, extents, access::shape_of(operands))), ...);
  return make_node(std::move(tag), extents, std::forward<Operands>(operands)...);
}

template <class... Arguments>
constexpr int highest_rank() {
  int rank = 0;
  ((rank = rank_of<Arguments> > rank ? rank_of<Arguments> : rank), ...);
  return rank;
}

template <operation Code, class... Arguments>
auto elementwise_node(Arguments&&... arguments) {
  constexpr dtype operand = operand_type(Code, promoted_type<Code, Arguments...>());
  constexpr domain wanted = properties_of(Code).accepts;
  constexpr bool is_bitwise = wanted == domain::integral || wanted == domain::integers;
  static_assert(is_bitwise || accepts(Code, operand),
                "this function does not take bool or complex elements: write gx::cast<T>(e), "
                "real(e) or abs(e)");
  static_assert(!is_bitwise || accepts(Code, operand),
                "bitwise operators take integers: write pow(a, b) for a power, and put "
                "comparisons in parentheses, as in (x > 0) & (x < 1)");
  static_assert(Code != operation::nextafter || compute_type(operand) == operand,
                "small floats are computed in float, and so is their neighbour: gx::cast them");
  using tag = elementwise_tag<Code, compute_type(operand), type_of<result_type(Code, operand)>,
                              highest_rank<Arguments...>()>;
  return [&]<int... Position>(std::integer_sequence<int, Position...>) {
    return make_broadcast_node(
        tag{}, properties_of(Code).name,
        as_expression<
            type_of<is_condition(Code, Position) ? dtype::boolean : compute_type(operand)>>(
            std::forward<Arguments>(arguments))...);
  }
  (std::make_integer_sequence<int, sizeof...(Arguments)>{});
}

// What small floats are compared with in place of a host scalar: the scalar, rounded to their type.
// The values of a formula have not been rounded, so only those equal to it meet the rounded one.
template <class Scalar, class Other>
decltype(auto) comparable(Scalar&& scalar, const Other& other) {
  if constexpr (host_scalar<Scalar> && !is_complex(element_dtype<Scalar>()) &&
                compute_type(element_dtype<Other>()) != element_dtype<Other>()) {
    using T = value_t<Other>;
    const auto exact = convert_scalar<float>(scalar);
    const bool is_in_range = std::abs(exact) <= std::numeric_limits<T>::max();
    const auto rounded = scalar_node<float>(is_in_range ? float(convert_scalar<T>(scalar)) : exact);
    if constexpr (in_memory<Other>) {
      return rounded;
    } else {
      return elementwise_node<operation::where>(elementwise_node<operation::equal>(other, rounded),
                                                rounded, exact);
    }
  } else {
    return std::forward<Scalar>(scalar);
  }
}

template <operation Code, class A, class B>
auto comparison(const A& a, const B& b) {
  const auto compare = [&] { return elementwise_node<Code>(comparable(a, b), comparable(b, a)); };
  if constexpr (chains_comparisons<Code, A, B>) {
    return with_remark<remark::chained_comparison>(compare());
  } else {
    return compare();
  }
}

template <operation Code, class... Arguments>
auto elementwise(Arguments&&... arguments) {
  if constexpr (properties_of(Code).rule == typing::predicate && sizeof...(Arguments) == 2) {
    return comparison<Code>(arguments...);
  } else if constexpr (widens_by_scalar<Arguments...>) {
    return with_remark<remark::widened_by_scalar>(
        elementwise_node<Code>(std::forward<Arguments>(arguments)...));
  } else {
    return elementwise_node<Code>(std::forward<Arguments>(arguments)...);
  }
}

}  // namespace detail

#define GX_DEFINE_1(function, code)                                          \
  template <expression A>                                                    \
  auto function(A&& a) {                                                     \
    return detail::elementwise<detail::operation::code>(std::forward<A>(a)); \
  }
#define GX_DEFINE_2(function, code)                                                              \
  template <class A, class B>                                                                    \
  requires detail::operands<A, B>                                                                \
  auto function(A&& a, B&& b) {                                                                  \
    return detail::elementwise<detail::operation::code>(std::forward<A>(a), std::forward<B>(b)); \
  }
#define GX_DEFINE_3(function, code)                                                             \
  template <class A, class B, class C>                                                          \
  requires detail::operands<A, B, C>                                                            \
  auto function(A&& a, B&& b, C&& c) {                                                          \
    return detail::elementwise<detail::operation::code>(std::forward<A>(a), std::forward<B>(b), \
                                                        std::forward<C>(c));                    \
  }
// The same function once more, for a warning at the place where the formula is written.
#define GX_WARN(function, code, condition, text)                                                  \
  template <class A, class B>                                                                     \
  requires detail::operands<A, B> && condition [[deprecated(text)]] auto function(A&& a, B&& b) { \
    return detail::elementwise<detail::operation::code>(std::forward<A>(a), std::forward<B>(b));  \
  }
#define GX_WARN_OF_CHAIN(function, code)                                               \
  GX_WARN(function, code, (detail::chains_comparisons<detail::operation::code, A, B>), \
          GX_CHAINED_COMPARISON)
#define GX_WARN_OF_WIDENING(function, code) \
  GX_WARN(function, code, (detail::widens_by_scalar<A, B>), GX_WIDENED_BY_SCALAR)
#define GX_ROW(name, arity, ...) GX_DEFINE_##arity(name, name)

// clang-format off
GX_NAMED_OPERATIONS(GX_ROW)
GX_DEFINE_2(operator+, add)
GX_DEFINE_2(operator-, subtract)
GX_DEFINE_2(operator/, divide)
GX_DEFINE_1(operator-, negate)
GX_DEFINE_2(operator==, equal)
GX_DEFINE_2(operator!=, not_equal)
GX_DEFINE_2(operator<, less)
GX_DEFINE_2(operator<=, less_equal)
GX_DEFINE_2(operator>, greater)
GX_DEFINE_2(operator>=, greater_equal)
GX_DEFINE_2(operator&&, logical_and)
GX_DEFINE_2(operator||, logical_or)
GX_DEFINE_1(operator!, logical_not)
GX_DEFINE_2(operator&, bitwise_and)
GX_DEFINE_2(operator|, bitwise_or)
GX_DEFINE_2(operator^, bitwise_xor)
GX_DEFINE_1(operator~, bitwise_not)
GX_DEFINE_2(operator<<, shift_left)
GX_DEFINE_2(operator>>, shift_right)
GX_WARN_OF_CHAIN(operator==, equal)
GX_WARN_OF_CHAIN(operator<, less)
GX_WARN_OF_CHAIN(operator<=, less_equal)
GX_WARN_OF_CHAIN(operator>, greater)
GX_WARN_OF_CHAIN(operator>=, greater_equal)
GX_WARN_OF_WIDENING(operator+, add)
GX_WARN_OF_WIDENING(operator-, subtract)
GX_WARN_OF_WIDENING(operator/, divide)
GX_WARN_OF_WIDENING(mul, mul)
// clang-format on

#undef GX_ROW
#undef GX_WARN_OF_WIDENING
#undef GX_WARN_OF_CHAIN
#undef GX_WARN
#undef GX_DEFINE_3
#undef GX_DEFINE_2
#undef GX_DEFINE_1
// Only the host's loops also expand the table, and they include nothing outside gx/core.
#undef GX_OPERATIONS
#undef GX_UNNAMED_OPERATIONS
#undef GX_NAMED_OPERATIONS

template <expression A>
auto operator+(A&& a) {
  return detail::to_node(std::forward<A>(a));
}

/// The elementwise product. It is refused wherever a reader might take it for a remainder, or
/// for a product of a matrix and a vector.
template <class A, class B>
requires detail::operands<A, B>
auto operator%(A&& a, B&& b) {
  using detail::element_dtype, detail::number_kind;
  constexpr bool is_of_integers = kind_of(element_dtype<A>()) == number_kind::integer &&
                                  kind_of(element_dtype<B>()) == number_kind::integer;
  static_assert(!is_of_integers,
                "a % b on integers is ambiguous: write mod(a, b) for a remainder, or mul(a, b)");
  static_assert(
      is_of_integers || detail::rank_of<A> == detail::rank_of<B>,
      "a % b needs equal ranks: write mul(a, b) to broadcast, or mod(a, b) for a remainder");
  return mul(std::forward<A>(a), std::forward<B>(b));
}

template <class A, class B>
requires detail::operands<A, B>
auto max(A&& a, B&& b) {
  static_assert(
      detail::never<A>,
      "write maximum(a, b) for the elementwise maximum, or max(a, gx::axis(0)) to reduce");
  return maximum(a, b);
}

template <class A, class B>
requires detail::operands<A, B>
auto min(A&& a, B&& b) {
  static_assert(
      detail::never<A>,
      "write minimum(a, b) for the elementwise minimum, or min(a, gx::axis(0)) to reduce");
  return minimum(a, b);
}

}  // namespace gx
