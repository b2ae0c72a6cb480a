#include "fusion/loops/field_finder.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

namespace gx::detail::fusion {
namespace {

// Those of the grid's axes, with 0 for the outer ones that the array lacks.
std::optional<grid_point> grid_strides(std::span<field_window* const> windows) {
  std::set<index_t> distinct;
  for (const field_window* each : windows) {
    for (int axis = 0; axis < each->extents.rank; ++axis) {
      if (each->elements.strides[axis] != 0) distinct.insert(each->elements.strides[axis]);
    }
  }
  if (distinct.empty()) distinct.insert(1);
  if (distinct.size() > grid_rank || *distinct.begin() < 0) return std::nullopt;
  grid_point strides{};
  std::copy(distinct.begin(), distinct.end(), strides.rbegin());
  if (strides[1] % strides[2] != 0 || (strides[0] != 0 && strides[0] % strides[1] != 0))
    return std::nullopt;
  return strides;
}

// False if the window runs over the end of a line.
bool find_box(field_window& window, const grid_point& strides) {
  window.box.extents.fill(1);
  for (int axis = 0; axis < window.extents.rank; ++axis) {
    const index_t stride = window.elements.strides[axis];
    const auto along =
        stride == 0 ? -1 : std::find(strides.begin(), strides.end(), stride) - strides.begin();
    window.grid_axes[axis] = along;
    if (along >= 0 && std::exchange(window.box.extents[along], window.extents[axis]) > 1)
      return false;
  }
  index_t left = window.elements.offset;
  for (int axis = 0; axis < grid_rank; ++axis) {
    if (strides[axis] == 0) continue;
    window.box.first[axis] = left / strides[axis];
    left %= strides[axis];
    const index_t end = (window.box.first[axis] + window.box.extents[axis]) * strides[axis];
    if (axis > 0 && strides[axis - 1] != 0 && end > strides[axis - 1]) return false;
  }
  return true;
}

// Windows belong to one field unless they are interleaved, or a plane across some axis parts them.
void add_fields(std::vector<grid_array>& fields, std::span<field_window*> windows,
                const grid_point& strides) {
  const auto phase_of = [&](const field_window* each) {
    return each->elements.offset % strides.back();
  };
  for (int axis = 0; axis < grid_rank; ++axis) {
    const auto place_of = [&](const field_window* each, index_t along = 0) {
      return std::pair(phase_of(each), each->box.first[axis] + along);
    };
    std::ranges::stable_sort(windows, {}, place_of);
    std::pair<index_t, index_t> end;
    for (std::size_t count = 1; count < windows.size(); ++count) {
      end = std::max(end, place_of(windows[count - 1], windows[count - 1]->box.extents[axis]));
      if (place_of(windows[count]) < end) continue;
      add_fields(fields, windows.first(count), strides);
      return add_fields(fields, windows.subspan(count), strides);
    }
  }
  const access& any = windows[0]->elements;
  fields.push_back(
      {{any.buffer, any.type, phase_of(windows[0]), {strides[0], strides[1], strides[2]}}});
  for (field_window* each : windows) {
    fields.back().box = around(fields.back().box, each->box);
    each->field = int(fields.size()) - 1;
  }
}

}  // namespace

grid_box around(const grid_box& a, const grid_box& b) {
  if (a.size() == 0) return b;
  grid_box both;
  for (int axis = 0; axis < grid_rank; ++axis) {
    both.first[axis] = std::min(a.first[axis], b.first[axis]);
    both.extents[axis] =
        std::max(a.first[axis] + a.extents[axis], b.first[axis] + b.extents[axis]) -
        both.first[axis];
  }
  return both;
}

std::optional<std::vector<grid_array>> find_fields(std::span<field_window> windows) {
  std::map<int, std::vector<field_window*>> by_array;
  for (field_window& each : windows) by_array[each.elements.buffer].push_back(&each);
  std::vector<grid_array> fields;
  for (auto& [array, own] : by_array) {
    const std::optional<grid_point> strides = grid_strides(own);
    if (!strides || !std::all_of(own.begin(), own.end(),
                                 [&](field_window* each) { return find_box(*each, *strides); }))
      return std::nullopt;
    add_fields(fields, own, *strides);
  }
  for (int axis = 0; axis < grid_rank; ++axis) {
    for (field_window& each : windows) each.box.first[axis] -= fields[each.field].box.first[axis];
    for (auto& [elements, box] : fields)
      elements.offset += std::exchange(box.first[axis], 0) * elements.strides[axis];
  }
  return fields;
}

}  // namespace gx::detail::fusion
