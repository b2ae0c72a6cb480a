#include "ops/sweep/tile_shape.hpp"

#include <algorithm>
#include <set>

namespace gx::detail::ops {

stage_window window_of(const fusion::sweep_stage& stage, const tile_shape& shape) {
  stage_window found{shape.patch};
  if (!shape.marches()) return found;
  index_t behind = 0, ahead = 0;
  for (const auto& [field, shift] : stage.neighbours()) {
    behind = std::max(behind, -shift[shape.axis]);
    ahead = std::max(ahead, shift[shape.axis]);
  }
  found.extents[shape.axis] = behind + 1 + ahead;
  found.centre[shape.axis] = behind;
  return found;
}

stage_exchange exchange_of(const fusion::sweep_term& term, const fusion::sweep_stage& stage,
                           const tile_shape& shape) {
  const grid_point& patch = shape.patch;
  const stage_window window = window_of(stage, shape);
  stage_exchange found;
  std::set<std::pair<int, grid_point>> outside;
  for (const auto& [field, shift] : stage.neighbours()) {
    const dtype type = term.fields[field].start.elements.type;
    for (index_t point = 0; point < shape.points(); ++point) {
      grid_point place{point / patch[2] / patch[1], point / patch[2] % patch[1], point % patch[2]};
      index_t theirs = 0;
      bool is_own = true;
      for (int axis = 0; axis < grid_rank; ++axis) {
        const index_t length = window.extents[axis];
        place[axis] += window.centre[axis] + shift[axis];
        is_own &= place[axis] >= 0 && place[axis] < length;
        theirs = theirs * length + (place[axis] % length + length) % length;
      }
      if (is_own || !outside.insert({field, place}).second) continue;
      std::uint64_t& border = found.borders[field];
      const auto is_new = int((border >> theirs & 1) == 0);
      border |= std::uint64_t{1} << theirs;
      found.bytes += is_new * size_of(type);
      found.moved_words += (1 + is_new) * words_of(type);
    }
  }
  return found;
}

int words_in_window(const fusion::sweep_term& term, const fusion::sweep_stage& stage,
                    const tile_shape& shape) {
  std::vector<index_t> oldest(term.fields.size());
  for (const auto& [field, shift] : stage.neighbours())
    oldest[field] = std::min(oldest[field], shift[shape.axis]);
  const index_t ahead = window_of(stage, shape).ahead(shape.axis);
  index_t words = 0;
  for (std::size_t field = 0; field < oldest.size(); ++field)
    words += (ahead - oldest[field]) * words_of(term.fields[field].start.elements.type);
  return int(words);
}

}  // namespace gx::detail::ops
