#include <gx/sort.hpp>

#include "runtime/recording/recording.hpp"

namespace gx::detail {

// The indices are each element's own place, sorted along with it.
value_id record_sort(recording& out, int axis, bool descends, bool finds_indices,
                     const shape& extents, value_id keys) {
  ir::dag& built = out.dag;
  ir::node sorting{ir::sort{axis, descends}, built[keys].type, extents, {keys}};
  if (!finds_indices) return built.add(sorting);
  const value_id places = built.add({ir::iota{}, dtype::int64, {1, {extents[axis]}}});
  index_map spread{extents};
  spread.sources[0] = {axis, 0, 1};
  sorting.operands.push_back(built.add_view(spread, places));
  return built.add({ir::result{1}, dtype::int64, extents, {built.add(sorting)}});
}

}  // namespace gx::detail
