// Extents and strides of any rank, and the checks on them.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace gx {

using index_t = std::int64_t;

inline constexpr int max_rank = 8;

/// Which end of a tensor's axes is contiguous in memory.
enum class storage_order : std::uint8_t { row_major, col_major };
inline constexpr storage_order row_major = storage_order::row_major;
inline constexpr storage_order col_major = storage_order::col_major;

namespace detail {

// One number for each axis. Entries past the rank are zero, so that whole arrays compare.
using per_axis = std::array<index_t, max_rank>;

struct shape {
  int rank = 0;
  per_axis extents{};

  index_t operator[](int axis) const { return extents[std::size_t(axis)]; }
  index_t& operator[](int axis) { return extents[std::size_t(axis)]; }
  bool operator==(const shape&) const = default;

  index_t size() const {
    index_t count = 1;
    for (int axis = 0; axis < rank; ++axis) count *= (*this)[axis];
    return count;
  }
  void append(index_t extent) { (*this)[rank++] = extent; }
};

// Where the elements of an array lie, in elements from some origin.
struct layout {
  shape extents;
  per_axis strides{};
  index_t offset = 0;

  bool operator==(const layout&) const = default;
};

// The lowest and highest offsets of a layout that has elements.
struct offset_range {
  index_t first;
  index_t last;
};

std::string to_string(const shape& extents);

// Refuses negative extents, and sizes whose bytes would overflow 64 bits.
shape make_shape(std::string_view operation, std::span<const index_t> extents);
// The same for extents that were computed.
shape checked_extents(std::string_view operation, const shape& extents);
// A negative axis counts back from the last.
int axis_number(std::string_view operation, index_t axis, int rank);

shape broadcast_shapes(std::string_view operation, const shape& a, const shape& b);
shape product_shape(const shape& left, const shape& right);
// At most one of `extents` is -1, which stands for what the others leave.
shape reshaped_shape(const shape& from, std::span<const index_t> extents);

layout packed_layout(const shape& extents, storage_order order = row_major);
// Row-major, with the rows starting at multiples of `multiple` elements.
layout padded_layout(const shape& extents, index_t multiple);
// The same elements in the same row-major order, if strides can express that.
std::optional<layout> reshaped_layout(const layout& from, const shape& to);
offset_range span_of(const layout& where);
bool is_packed(const layout& where, storage_order order = row_major);
// True if no two indices can share an element.
bool is_one_to_one(const layout& where);

template <class Integer>
constexpr Integer divide_up(Integer value, std::type_identity_t<Integer> divisor) {
  return (value + divisor - 1) / divisor;
}

template <class Integer>
constexpr Integer round_up(Integer value, std::type_identity_t<Integer> multiple) {
  return divide_up(value, multiple) * multiple;
}

}  // namespace detail
}  // namespace gx
