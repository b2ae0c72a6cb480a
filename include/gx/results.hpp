// Several results from one plan: gx::tie(x, y) = gx::results(a + b, a - b).
#pragma once

#include <gx/tensor.hpp>

#include <tuple>

namespace gx {
namespace detail {
namespace isolated {

template <class... Nodes>
struct result_list {
  boost::hana::basic_tuple<Nodes...> nodes;

  std::array<typed_formula, sizeof...(Nodes)> formulas() const {
    return boost::hana::unpack(nodes, [](const Nodes&... each) {
      return std::array{typed_formula{formula_of(each), element_dtype<Nodes>()}...};
    });
  }
};

// Holds tensors by reference, and views by value.
template <class... Arrays>
class tied {
 public:
  explicit tied(Arrays... arrays) : arrays_(arrays...) {}

  template <class... Nodes>
  tied& operator=(const result_list<Nodes...>& sources) {
    pass_to(assign_all, sources);
    return *this;
  }

  // Calls function(destinations, formulas).
  template <class Function, class... Nodes>
  auto pass_to(Function function, const result_list<Nodes...>& sources) {
    static_assert(sizeof...(Nodes) == sizeof...(Arrays), "give one result for each destination");
    static_assert(((is_view<Arrays> || rank_of<Arrays> == Nodes::rank) && ...),
                  "a tensor's rank differs from its result's");
    (check_conversion<value_t<Arrays>, Nodes>(), ...);
    return boost::hana::unpack(arrays_, [&](auto&... each) {
      return function(std::array{destination{&access::window_of(each), !is_view<Arrays>}...},
                      sources.formulas());
    });
  }

 private:
  boost::hana::basic_tuple<Arrays...> arrays_;
};

}  // namespace isolated

template <class E>
using tied_t = std::conditional_t<is_view<std::remove_cvref_t<E>>, std::remove_cvref_t<E>, E>;

}  // namespace detail

/// Every result sees the old values of all the destinations, and what they share is computed once.
template <expression... Es>
requires(sizeof...(Es) > 0) auto results(const Es&... sources) {
  using list = detail::result_list<std::remove_cvref_t<decltype(detail::to_node(sources))>...>;
  return list{decltype(list::nodes)(detail::to_node(sources)...)};
}

/// Takes tensors and views, which must not overlap each other.
template <detail::in_memory... Arrays>
auto tie(Arrays&&... destinations) {
  static_assert((!std::is_const_v<std::remove_pointer_t<decltype(destinations.data())>> && ...),
                "cannot write to const elements");
  static_assert(((std::is_lvalue_reference_v<Arrays> || detail::is_view<Arrays>)&&...),
                "a temporary tensor would lose its result");
  return detail::tied<detail::tied_t<Arrays>...>(destinations...);
}

/// Computes several results now, as one plan: `auto [m, k] = eval(results(min(x), argmin(x)))`.
template <class... Nodes>
auto eval(const detail::result_list<Nodes...>& sources) {
  return [&]<std::size_t... Place>(std::index_sequence<Place...>) {
    std::array elements{detail::window{nullptr, nullptr, detail::element_dtype<Nodes>(), {}}...};
    detail::assign_all(std::array{detail::destination{&elements[Place], true}...},
                       sources.formulas());
    return std::make_tuple(detail::access::make<tensor<detail::value_t<Nodes>, Nodes::rank>>(
        std::move(elements[Place]))...);
  }
  (std::index_sequence_for<Nodes...>{});
}

}  // namespace gx
