// Slices, transposes, flips, diagonals and broadcasts, all as one kind of map between indices.
#pragma once

#include <gx/core/reductions.hpp>
#include <gx/core/shape.hpp>

namespace gx::detail {

// Element i of the result is the source's element whose index along each axis is
// start + step * i[follows].
struct index_map {
  struct source_axis {
    int follows = 0;
    index_t start = 0;
    index_t step = 0;  // 0 holds the axis at `start`

    bool operator==(const source_axis&) const = default;
  };

  shape extents;
  std::array<source_axis, max_rank> sources{};
  int sliding_axis = -1;  // of the source, to whose index that of the result's last axis is added

  bool operator==(const index_map&) const = default;
};

// A place along an axis, counted from its beginning or its end.
struct position {
  index_t offset = 0;
  bool from_end = false;
};

// What a slice keeps of one axis: a half-open range, or one index, which removes the axis.
struct subscript {
  position begin;
  position end;
  index_t step = 1;
  bool single = false;
};

layout apply(const index_map& map, const layout& source);

// Each checks its arguments against the source's shape.
index_map slice_map(const shape& source, std::span<const subscript> subscripts);
index_map block_map(const shape& source, index_t row, index_t col, index_t rows, index_t cols);
index_map permute_map(const shape& source, std::span<const index_t> axes);
index_map transpose_map(const shape& source);
index_map move_map(const shape& source, index_t from, index_t to);
index_map flip_map(const shape& source, axis_set axes);
index_map squeeze_map(const shape& source, axis_set axes);
index_map sliding_map(const shape& source, index_t axis, index_t length);
index_map expand_map(const shape& source, index_t axis);
index_map expand_all_map(const shape& source, axis_set inserted);
// A vector as an array of the given rank that varies only along one axis.
index_map along_axis_map(index_t length, int rank, index_t axis);
// Of the last two axes.
index_map diagonal_map(const shape& source, index_t offset);
index_map broadcast_map(const shape& source, const shape& target);
// The same, for a user who asks for it by name.
index_map broadcast_to_map(const shape& source, std::span<const index_t> target);

}  // namespace gx::detail
