// The points that a sweep works on. Each axis closes into a ring, so that a periodic boundary is a
// shift like any other.
#pragma once

#include <optional>

#include "fusion/plan/buffers.hpp"

namespace gx::detail::fusion {

inline constexpr int grid_rank = 3;
using grid_point = std::array<index_t, grid_rank>;

struct grid_box {
  grid_point first{}, extents{};

  index_t size() const { return extents[0] * extents[1] * extents[2]; }
  bool operator==(const grid_box&) const = default;
};

// Elements at the points of a box. The access starts at its first one.
struct grid_array {
  access elements;
  grid_box box;

  bool operator==(const grid_array&) const = default;
};

// An array that the statements of a loop write.
struct grid_field {
  grid_array start;           // all that they touch of it
  grid_box written;           // around all that they write
  std::optional<int> output;  // the same array as a buffer, unless nothing reads it afterwards
  bool is_scratch = false;    // whether each round fills `written` before it reads any of the field
  bool is_uniform = false;    // whether it is one element, which stands at every point
};

// A field at a point's neighbour.
struct grid_neighbour {
  int field = 0;
  grid_point shift{};
};

// An operand that no statement writes. It may move on by so many elements in each round.
struct grid_operand {
  grid_array where;
  index_t round_stride = 0;

  bool operator==(const grid_operand&) const = default;
};

}  // namespace gx::detail::fusion
