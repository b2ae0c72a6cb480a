// What goes between the parentheses of a slice, and how an axis is named.
#pragma once

#include <gx/core/index_map.hpp>

#include <concepts>

namespace gx {
namespace detail {

struct access;

struct from_end {
  index_t offset = 0;

  friend constexpr from_end operator-(from_end place, std::integral auto distance) {
    return {place.offset - static_cast<index_t>(distance)};
  }
};

struct whole_axis {};

template <class T>
concept single_index = std::integral<T> || std::same_as<T, from_end>;

constexpr position to_position(std::integral auto index) { return {static_cast<index_t>(index)}; }
constexpr position to_position(from_end place) { return {place.offset, true}; }

}  // namespace detail

/// One past the last index of the axis being sliced: `gx::end - 1` is the last.
inline constexpr detail::from_end end{};
/// The whole of an axis.
inline constexpr detail::whole_axis all{};

/// The indices from `begin` up to, but not including, `stop`.
class range {
 public:
  constexpr range(detail::single_index auto begin, detail::single_index auto stop, index_t step = 1)
      : bounds_{detail::to_position(begin), detail::to_position(stop), step} {}

  friend constexpr detail::subscript to_subscript(const range& indices) { return indices.bounds_; }

 private:
  detail::subscript bounds_;
};

/// Names an axis, counting from 0.
struct axis {
  index_t index;

  constexpr explicit axis(std::integral auto number) : index(static_cast<index_t>(number)) {}

 private:
  friend detail::access;

  // Formulas are types of gx::detail, so argument-dependent lookup finds gx's functions for them
  // only through a base class in gx. Nested here, that base adds no public name.
  struct lookup_anchor {};
};

namespace detail {

template <class T>
concept any_subscript = single_index<T> || std::same_as<T, range> || std::same_as<T, whole_axis>;

constexpr subscript to_subscript(whole_axis /*all*/) { return {{}, {0, true}}; }
constexpr subscript to_subscript(single_index auto index) {
  return {to_position(index), {}, 1, true};
}

}  // namespace detail
}  // namespace gx
