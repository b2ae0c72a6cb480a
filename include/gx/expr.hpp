// One type for any expression, for function signatures and graphs built in loops.
#pragma once

#include <gx/detail/expression_interface.hpp>

namespace gx {

/// Rounds to T at once. Real to integer truncates and saturates, and NaN gives 0.
template <detail::element T, expression E>
auto cast(E&& source) {
  using tag =
      detail::elementwise_tag<detail::operation::cast, detail::dtype_of<T>, T, detail::rank_of<E>>;
  const detail::shape extents = detail::access::shape_of(source);
  return detail::make_node(tag{}, extents, std::forward<E>(source));
}

/// Holds a formula, not its value. Copies share the graph, and assignment rebinds.
template <class T, int Rank>
class expr : public detail::expression_interface<expr<T, Rank>, T, Rank> {
 public:
  /// Holds nothing until it is assigned.
  expr() = default;

  template <expression E>
  requires(detail::rank_of<E> == Rank) expr(const E& source)
      : extents_(detail::access::shape_of(source)) {
    detail::check_conversion<T, E>();
    if constexpr (std::is_same_v<typename E::value_type, T>) {
      recording_ = detail::share(detail::formula_of(detail::to_node(source)));
    } else {
      *this = cast<T>(source);
    }
  }

 private:
  friend detail::access;

  expr(detail::access /*key*/, std::shared_ptr<const detail::recording> recorded,
       const detail::shape& lengths)
      : recording_(std::move(recorded)), extents_(lengths) {}
  const detail::shape& extents() const { return extents_; }

  std::shared_ptr<const detail::recording> recording_;
  detail::shape extents_{Rank};
};

template <expression E>
expr(const E&) -> expr<typename E::value_type, E::rank>;

/// The same formula, which reads its operands afresh each time instead of going stale.
template <expression E>
expr<typename E::value_type, E::rank> live(const E& source) {
  using tag = detail::shared_tag<typename E::value_type, E::rank>;
  return detail::node<tag>(
      tag{{}, detail::share_live(detail::formula_of(detail::to_node(source))), true},
      detail::access::shape_of(source));
}

}  // namespace gx
