#include "distribution/boxes.hpp"

namespace gx::detail::distribution {
namespace {

// Upwards, for either sign of the value.
index_t ceiling_of(index_t value, index_t divisor) {
  return value > 0 ? divide_up(value, divisor) : value / divisor;
}

void collect_boxes(const layout& where, const box& part, interval offsets,
                   std::vector<box>& found) {
  layout inner = restricted(where, part);
  if ((offsets_of(inner) & offsets).is_empty()) return;
  if (offsets.contains(offsets_of(inner))) return found.push_back(part);
  for (int axis = 0; axis < inner.extents.rank; ++axis) {
    if (inner.extents[axis] == 1) inner.strides[axis] = 0;
  }
  const int axis = outermost_axis(inner);
  const interval first = offsets_of(restricted(inner, box{inner.extents}.with(axis, {0, 1})));
  const auto starting_in = [&](interval starts) {
    return preimage(starts, first.begin, inner.strides[axis], inner.extents[axis]) +
           part.begin[axis];
  };
  const index_t reach = first.length() - 1;
  const interval inside = starting_in({offsets.begin, offsets.end - reach});
  const interval touching = starting_in({offsets.begin - reach, offsets.end});
  for (index_t index = touching.begin; index < touching.end;) {
    const interval next = inside.contains({index, index + 1}) ? inside : interval{index, index + 1};
    collect_boxes(where, part.with(axis, next), offsets, found);
    index = next.end;
  }
}

}  // namespace

box box::with(int axis, interval indices) const {
  box result = *this;
  result.begin[axis] = indices.begin;
  result.extents[axis] = indices.length();
  return result;
}

bool box::contains(const box& inner) const {
  for (int axis = 0; axis < extents.rank; ++axis) {
    if (!along(axis).contains(inner.along(axis))) return false;
  }
  return true;
}

cuts even_cuts(index_t length, int ranks) {
  const auto start = [&](index_t rank) {
    return length / ranks * rank + std::min(rank, length % ranks);
  };
  cuts parts;
  for (int rank = 0; rank < ranks; ++rank) parts.push_back({start(rank), start(rank + 1)});
  return parts;
}

std::vector<index_t> positions_of(const cuts& parts) {
  std::vector<index_t> starts, positions;
  for (const interval& part : parts) {
    if (!part.is_empty()) starts.push_back(part.begin);
  }
  std::ranges::sort(starts);
  for (const interval& part : parts)
    positions.push_back(std::ranges::lower_bound(starts, part.begin) - starts.begin());
  return positions;
}

index_t count_filled(const cuts& parts) {
  return std::ranges::count_if(parts, [](interval part) { return !part.is_empty(); });
}

interval preimage(interval targets, index_t start, index_t step, index_t extent) {
  if (step == 0) return {0, targets.contains({start, start + 1}) ? extent : 0};
  if (step < 0) return preimage({1 - targets.end, 1 - targets.begin}, -start, -step, extent);
  const auto first_from = [&](index_t target) {
    return std::clamp<index_t>(ceiling_of(target - start, step), 0, extent);
  };
  return {first_from(targets.begin), first_from(std::max(targets.begin, targets.end))};
}

std::optional<box> intersection(const box& a, const box& b) {
  box both = a;
  for (int axis = 0; axis < a.extents.rank; ++axis)
    both = both.with(axis, a.along(axis) & b.along(axis));
  return both.extents.size() > 0 ? std::optional(both) : std::nullopt;
}

std::optional<box> narrowed(const box& whole, int axis, interval indices) {
  const interval both = whole.along(axis) & indices;
  return both.is_empty() ? std::nullopt : std::optional(whole.with(axis, both));
}

region narrowed(region whole, int axis, const cuts& parts) {
  for (std::size_t rank = 0; rank < whole.size(); ++rank) {
    if (whole[rank]) whole[rank] = narrowed(*whole[rank], axis, parts[rank]);
  }
  return whole;
}

bool is_nowhere(const region& boxes) {
  return std::ranges::none_of(boxes, [](const auto& each) { return each.has_value(); });
}

box hull_of(const region& boxes) {
  box hull = **std::ranges::find_if(boxes, [](const auto& each) { return each.has_value(); });
  for (const std::optional<box>& each : boxes) {
    for (int axis = 0; each && axis < hull.extents.rank; ++axis) {
      hull = hull.with(axis, {std::min(hull.begin[axis], each->begin[axis]),
                              std::max(hull.along(axis).end, each->along(axis).end)});
    }
  }
  return hull;
}

bool contains(const region& outer, const region& inner) {
  return std::ranges::equal(outer, inner, [](const auto& has, const auto& wants) {
    return !wants || (has && has->contains(*wants));
  });
}

index_map map_of(const box& inner, const box& outer) {
  index_map map{inner.extents};
  for (int axis = 0; axis < inner.extents.rank; ++axis)
    map.sources[axis] = {axis, inner.begin[axis] - outer.begin[axis], 1};
  return map;
}

layout restricted(const layout& where, const box& part) {
  return apply(map_of(part, {where.extents}), where);
}

interval offsets_of(const layout& where) {
  const auto [first, last] = span_of(where);
  return {first, last + 1};
}

int outermost_axis(const layout& where) {
  const auto measure = [&](int axis) {
    return std::pair(std::abs(where.strides[axis]), where.extents[axis]);
  };
  int outermost = 0;
  for (int axis = 1; axis < where.extents.rank; ++axis) {
    if (measure(axis) > measure(outermost)) outermost = axis;
  }
  return outermost;
}

interval indices_starting_in(const layout& where, interval offsets) {
  const int axis = outermost_axis(where);
  const index_t lowest = offsets_of(restricted(where, box{where.extents}.with(axis, {0, 1}))).begin;
  return preimage(offsets, lowest, where.strides[axis], where.extents[axis]);
}

std::vector<box> boxes_within(const layout& where, interval offsets) {
  std::vector<box> found;
  if (where.extents.size() > 0) collect_boxes(where, {where.extents}, offsets, found);
  return found;
}

}  // namespace gx::detail::distribution
