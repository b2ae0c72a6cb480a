// What visiting a std::variant needs.
#pragma once

#include <concepts>
#include <variant>

namespace gx::detail {

// One callable from several. Without a catch-all, a missing alternative does not compile.
template <class... Cases>
struct overloaded : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
overloaded(Cases...) -> overloaded<Cases...>;

template <class T, class... Choices>
concept one_of = (std::same_as<T, Choices> || ...);

// A variant that can be asked what it holds.
template <class... Kinds>
struct choice : std::variant<Kinds...> {
  using std::variant<Kinds...>::variant;

  template <class... Wanted>
  bool is() const {
    return (std::holds_alternative<Wanted>(*this) || ...);
  }
  // Null if it holds something else.
  template <class Kind>
  const Kind* get() const {
    return std::get_if<Kind>(this);
  }
  template <class Kind>
  Kind* get() {
    return std::get_if<Kind>(this);
  }
  template <class... Cases>
  decltype(auto) visit(Cases... cases) const {
    return std::visit(overloaded{cases...}, static_cast<const std::variant<Kinds...>&>(*this));
  }
};

}  // namespace gx::detail
