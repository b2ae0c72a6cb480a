// Recognises, by their types, the formulas of core/remark.hpp.
#pragma once

#include <gx/detail/node.hpp>

namespace gx::detail {

// The comparison at the top of a formula, if there is one.
template <class E>
inline constexpr std::optional<operation> comparison_of{};
template <operation Code, dtype Operand, int Rank, class A, class B>
requires(properties_of(Code).rule == typing::predicate) inline constexpr std::optional<
    operation> comparison_of<node<elementwise_tag<Code, Operand, bool, Rank>, A, B>>{Code};

// `(a < b) == 0` and `(a < b) < (c < d)` are likely to be meant.
template <operation Code, class A, class B>
concept chains_comparisons = properties_of(Code)
.rule == typing::predicate&& comparison_of<std::remove_cvref_t<A>>.has_value() &&
    element_dtype<B>() != dtype::boolean&& Code != operation::not_equal &&
    (Code != operation::equal || (expression<B> && comparison_of<std::remove_cvref_t<A>> == Code));

// Why a formula is double. Of two operands, the later reason wins.
enum class double_by : std::uint8_t { nothing, double_scalar, float_scalar, request };

template <class E>
inline constexpr double_by why_double = expression<E>&& is_floating(element_dtype<E>())
                                            ? double_by::request
                                            : double_by::nothing;
template <bool WasNarrow>
inline constexpr double_by why_double<node<scalar_tag<double, WasNarrow>>> =
    WasNarrow ? double_by::float_scalar : double_by::double_scalar;
template <operation Code, int Rank, class... Operands>
inline constexpr double_by
    why_double<node<elementwise_tag<Code, dtype::float64, double, Rank>, Operands...>> = [] {
      double_by reason = Code == operation::cast ? double_by::request : double_by::nothing;
      ((reason = why_double<Operands> > reason ? why_double<Operands> : reason), ...);
      return reason;
    }();
template <int Rank, class Operand>
inline constexpr double_by why_double<node<view_tag<double, Rank>, Operand>> = why_double<Operand>;

// A double scalar beside floats is left alone: NumPy gives double there too.
template <class... Arguments>
inline constexpr bool widens_by_scalar = [] {
  const auto has = [](double_by reason) {
    return ((why_double<std::remove_cvref_t<Arguments>> == reason) || ...);
  };
  const auto has_floats_up_to = [](int bytes) {
    return ((expression<Arguments> && kind_of(element_dtype<Arguments>()) == number_kind::real &&
             size_of(element_dtype<Arguments>()) <= bytes) ||
            ...);
  };
  return (has(double_by::float_scalar) && has_floats_up_to(4)) ||
         (has(double_by::double_scalar) && has_floats_up_to(2));
}();

template <remark Kind, expression E>
auto with_remark(E&& source) {
  const shape extents = access::shape_of(source);
  return make_node(remark_tag<Kind, value_t<E>, rank_of<E>>{}, extents, std::forward<E>(source));
}

}  // namespace gx::detail
