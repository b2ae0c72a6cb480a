#include <gx/core/error.hpp>
#include <gx/core/index_map.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>

namespace gx::detail {
namespace {

// Gives the result a further axis, which walks along `axis` of the source.
void follow(index_map& map, int axis, index_t extent, index_t start = 0, index_t step = 1) {
  map.sources[axis] = {map.extents.rank, start, step};
  map.extents.append(extent);
}

index_map identity_map(const shape& source) {
  index_map map;
  for (int axis = 0; axis < source.rank; ++axis) follow(map, axis, source[axis]);
  return map;
}

index_t resolve(position place, index_t extent) {
  return place.from_end ? extent + place.offset : place.offset;
}

void follow_range(index_map& map, const shape& source, int axis, const subscript& range) {
  const index_t extent = source[axis];
  const index_t begin = resolve(range.begin, extent);
  const index_t end = resolve(range.end, extent);
  if (range.step == 0) throw argument_error("slice: the step of a range is 0; use any other");
  const bool backwards = range.step < 0;
  const bool starts_past_the_last = backwards && begin == extent && end < begin;
  if (std::min(begin, end) < 0 || std::max(begin, end) > extent || starts_past_the_last) {
    throw argument_error(fmt::format(
        "slice: the range [{}, {}) does not fit axis {} of {}; stay within [0, {}), and count "
        "from the end with gx::end - 1{}",
        begin, end, axis, to_string(source), extent,
        backwards ? "; to go backwards as far as 0, write flip" : ""));
  }
  const index_t distance = backwards ? begin - end : end - begin;
  const index_t count = distance <= 0 ? 0 : std::abs((distance - 1) / range.step) + 1;
  follow(map, axis, count, count == 0 ? 0 : begin, count > 1 ? range.step : 1);
}

}  // namespace

layout apply(const index_map& map, const layout& source) {
  layout result{map.extents, {}, source.offset};
  for (int axis = 0; axis < source.extents.rank; ++axis) {
    const auto& [follows, start, step] = map.sources[axis];
    result.offset += start * source.strides[axis];
    result.strides[follows] += step * source.strides[axis];
  }
  if (map.sliding_axis >= 0)
    result.strides[map.extents.rank - 1] += source.strides[map.sliding_axis];
  return result;
}

index_map slice_map(const shape& source, std::span<const subscript> subscripts) {
  index_map map;
  for (int axis = 0; axis < source.rank; ++axis) {
    const subscript& chosen = subscripts[axis];
    if (!chosen.single) {
      follow_range(map, source, axis, chosen);
      continue;
    }
    const index_t index = resolve(chosen.begin, source[axis]);
    if (index < 0 || index >= source[axis]) {
      throw argument_error(
          fmt::format("slice: the index {} does not fit axis {} of {}; stay within [0, {})", index,
                      axis, to_string(source), source[axis]));
    }
    map.sources[axis].start = index;
  }
  return map;
}

index_map block_map(const shape& source, index_t row, index_t col, index_t rows, index_t cols) {
  if (std::min({row, col, rows, cols}) < 0 || rows > source[0] - row || cols > source[1] - col) {
    throw argument_error(fmt::format(
        "block: a {}x{} block at ({}, {}) does not fit in {}; the arguments are the first row, the "
        "first column, and the numbers of rows and columns",
        rows, cols, row, col, to_string(source)));
  }
  const std::array subscripts{subscript{{row}, {row + rows}}, subscript{{col}, {col + cols}}};
  return slice_map(source, subscripts);
}

index_map permute_map(const shape& source, std::span<const index_t> axes) {
  index_map map;
  for (const index_t named : axes) {
    const int axis = axis_number("permute", named, source.rank);
    if (map.sources[axis].step != 0) {
      throw argument_error(fmt::format("permute: ({}) names axis {} twice; name each axis once",
                                       fmt::join(axes, ", "), axis));
    }
    follow(map, axis, source[axis]);
  }
  return map;
}

index_map transpose_map(const shape& source) {
  index_map map = identity_map(source);
  if (source.rank >= 2) {
    std::swap(map.extents[source.rank - 2], map.extents[source.rank - 1]);
    std::swap(map.sources[source.rank - 2], map.sources[source.rank - 1]);
  }
  return map;
}

index_map move_map(const shape& source, index_t from, index_t to) {
  const int moved = axis_number("moveaxis", from, source.rank);
  const int place = axis_number("moveaxis", to, source.rank);
  index_map map;
  for (int axis = 0; axis < source.rank; ++axis) {
    const int among_the_rest = axis - int(axis > place);
    const int taken = axis == place ? moved : among_the_rest + int(among_the_rest >= moved);
    follow(map, taken, source[taken]);
  }
  return map;
}

index_map flip_map(const shape& source, axis_set axes) {
  index_map map = identity_map(source);
  for (int axis = 0; axis < source.rank; ++axis) {
    if (contains(axes, axis))
      map.sources[axis] = {axis, std::max<index_t>(source[axis] - 1, 0), -1};
  }
  return map;
}

index_map squeeze_map(const shape& source, axis_set axes) {
  index_map map;
  for (int axis = 0; axis < source.rank; ++axis) {
    if (!contains(axes, axis)) {
      follow(map, axis, source[axis]);
    } else if (source[axis] != 1) {
      throw shape_error(fmt::format("squeeze: axis {} of {} has extent {}; it must be 1", axis,
                                    to_string(source), source[axis]));
    }
  }
  return map;
}

index_map sliding_map(const shape& source, index_t axis, index_t length) {
  index_map map = identity_map(source);
  map.sliding_axis = axis_number("sliding_window", axis, source.rank);
  if (length < 0 || length > source[map.sliding_axis]) {
    throw shape_error(fmt::format("sliding_window: a length of {} does not fit axis {} of {}",
                                  length, axis, to_string(source)));
  }
  map.extents[map.sliding_axis] -= length - 1;
  map.extents.append(length);
  checked_extents("sliding_window", map.extents);
  return map;
}

index_map expand_map(const shape& source, index_t axis) {
  return expand_all_map(source, 1U << axis_number("expand_dims", axis, source.rank + 1));
}

index_map expand_all_map(const shape& source, axis_set inserted) {
  index_map map;
  for (int kept = 0; kept <= source.rank; ++kept) {
    while (contains(inserted, map.extents.rank)) map.extents.append(1);
    if (kept < source.rank) follow(map, kept, source[kept]);
  }
  return map;
}

index_map along_axis_map(index_t length, int rank, index_t axis) {
  index_map map;
  while (map.extents.rank < rank)
    map.extents.rank == axis ? follow(map, 0, length) : map.extents.append(1);
  return map;
}

index_map diagonal_map(const shape& source, index_t offset) {
  const int down = source.rank - 2, across = source.rank - 1;
  if (offset < -source[down] || offset > source[across]) {
    throw argument_error(fmt::format("diagonal: {} has no diagonal {}; choose one from {} to {}",
                                     to_string(source), offset, -source[down], source[across]));
  }
  const index_t row = std::max<index_t>(-offset, 0);
  const index_t col = std::max<index_t>(offset, 0);
  index_map map;
  for (int axis = 0; axis < down; ++axis) follow(map, axis, source[axis]);
  follow(map, down, std::min(source[down] - row, source[across] - col), row);
  map.sources[across] = {down, col, 1};
  return map;
}

index_map broadcast_map(const shape& source, const shape& target) {
  index_map map{target};
  for (int axis = 0; axis < source.rank; ++axis) {
    if (source[axis] == 1) continue;
    const int follows = axis + target.rank - source.rank;
    if (follows < 0 || target[follows] != source[axis]) {
      throw shape_error(fmt::format(
          "assignment: cannot broadcast {} to a destination of {}; only a whole tensor changes "
          "its shape, and only under plain assignment",
          to_string(source), to_string(target)));
    }
    map.sources[axis] = {follows, 0, 1};
  }
  return map;
}

index_map broadcast_to_map(const shape& source, std::span<const index_t> target) {
  const shape wanted = make_shape("broadcast_to", target);
  if (broadcast_shapes("broadcast_to", source, wanted) == wanted)
    return broadcast_map(source, wanted);
  throw shape_error(fmt::format("broadcast_to: cannot broadcast {} to {}; only extents of 1 change",
                                to_string(source), to_string(wanted)));
}

}  // namespace gx::detail
