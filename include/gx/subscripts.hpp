// What goes between the parentheses of a slice, and how an axis is named.
#pragma once

#include <gx/core/index_map.hpp>
#include <gx/core/portable.hpp>
#include <gx/core/reductions.hpp>

#include <concepts>

namespace gx {
namespace detail {

struct access;

struct from_end {
  index_t offset = 0;

  friend constexpr from_end operator-(from_end place, std::integral auto distance) {
    return {place.offset - static_cast<index_t>(distance)};
  }
  friend constexpr from_end operator+(from_end place, std::integral auto distance) {
    return {place.offset + static_cast<index_t>(distance)};
  }
};

struct whole_axis {};

namespace isolated {
// Lets argument-dependent lookup find `stack` by its axis.
struct axis_base {};
}  // namespace isolated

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

/// Names an axis, counting from 0, or back from -1 for the last.
struct axis : detail::axis_base {
  index_t index;

  constexpr explicit axis(std::integral auto number) : index(static_cast<index_t>(number)) {}

 private:
  friend detail::access;

  // Formulas are types of gx::detail, so argument-dependent lookup finds gx's functions for them
  // only through a base class in gx. Nested here, that base adds no public name.
  struct lookup_anchor {};
};

/// Names several axes, as in `gx::axes(0, 2)`.
template <std::size_t Count>
struct axes {
  std::array<index_t, Count> indices;

  constexpr explicit axes(std::integral auto... numbers) requires(sizeof...(numbers) == Count)
      : indices{static_cast<index_t>(numbers)...} {}
};

template <std::integral... Numbers>
axes(Numbers...) -> axes<sizeof...(Numbers)>;

namespace detail {

// How many axes an option names, or -1 if it is about something else.
template <class Option>
inline constexpr int axis_count = -1;
template <>
inline constexpr int axis_count<axis> = 1;
template <std::size_t Count>
inline constexpr int axis_count<axes<Count>> = int(Count);

template <class T>
concept names_axes = (axis_count<T> >= 0);

// Refuses an axis that is out of range or named twice.
axis_set to_axis_set(std::string_view operation, std::span<const index_t> named, int rank);

inline std::span<const index_t> indices_of(const axis& named) { return {&named.index, 1}; }
template <std::size_t Count>
std::span<const index_t> indices_of(const axes<Count>& named) {
  return named.indices;
}

template <class T>
concept any_subscript = single_index<T> || std::same_as<T, range> || std::same_as<T, whole_axis>;

constexpr subscript to_subscript(whole_axis /*all*/) { return {{}, {0, true}}; }
constexpr subscript to_subscript(single_index auto index) {
  return {to_position(index), {}, 1, true};
}

}  // namespace detail
}  // namespace gx
