// Parts of index spaces, and who has which.
#pragma once

#include <gx/core/index_map.hpp>

#include <algorithm>
#include <utility>
#include <vector>

namespace gx::detail::distribution {

struct interval {
  index_t begin = 0, end = 0;

  bool operator==(const interval&) const = default;
  index_t length() const { return std::max<index_t>(end - begin, 0); }
  bool is_empty() const { return end <= begin; }
  bool contains(interval inner) const { return begin <= inner.begin && inner.end <= end; }
  interval operator&(interval other) const {
    return {std::max(begin, other.begin), std::min(end, other.end)};
  }
  interval operator+(index_t distance) const { return {begin + distance, end + distance}; }
};

struct box {
  shape extents;
  per_axis begin{};

  bool operator==(const box&) const = default;
  interval along(int axis) const { return {begin[axis], begin[axis] + extents[axis]}; }
  box with(int axis, interval indices) const;
  bool contains(const box& inner) const;
};

// For each rank, its indices along one axis.
using cuts = std::vector<interval>;
// For each rank, a box or nothing.
using region = std::vector<std::optional<box>>;

// The lengths differ by at most 1, and the longer come first.
cuts even_cuts(index_t length, int ranks);
// For each rank, how many of the others' intervals lie before its own. Empty ones do not count.
std::vector<index_t> positions_of(const cuts& parts);
index_t count_filled(const cuts& parts);
// The indices i below `extent` for which start + step * i is in `targets`.
interval preimage(interval targets, index_t start, index_t step, index_t extent);

// These give nothing instead of an empty box.
std::optional<box> intersection(const box& a, const box& b);
std::optional<box> narrowed(const box& whole, int axis, interval indices);

inline region everywhere(const shape& extents, int ranks) {
  return {std::size_t(ranks), box{extents}};
}
region narrowed(region whole, int axis, const cuts& parts);
bool is_nowhere(const region& boxes);
// Of a region that has a box.
box hull_of(const region& boxes);
bool contains(const region& outer, const region& inner);

// Each box replaced by what `change` makes of it.
region changed(region boxes, auto change) {
  for (std::optional<box>& each : boxes) {
    if (each) each = change(*each);
  }
  return boxes;
}

// Picks `inner` from an array that holds `outer`.
index_map map_of(const box& inner, const box& outer);
layout restricted(const layout& where, const box& part);
interval offsets_of(const layout& where);

// The axis with the longest stride, along which a split array passes from rank to rank.
int outermost_axis(const layout& where);
// The indices along that axis whose lowest offset is one of these.
interval indices_starting_in(const layout& where, interval offsets);
// Boxes that hold exactly the elements with these offsets.
std::vector<box> boxes_within(const layout& where, interval offsets);

}  // namespace gx::detail::distribution
