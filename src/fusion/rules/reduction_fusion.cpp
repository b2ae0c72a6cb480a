#include "fusion/rules/reduction_fusion.hpp"

#include <algorithm>
#include <bit>
#include <unordered_set>

namespace gx::detail::fusion {
namespace {

// What a block's registers hold of one row.
constexpr index_t max_resident_bytes = 64 << 10;

axis_set constant_axes(const layout& where) {
  axis_set axes = 0;
  for (int axis = 0; axis < where.extents.rank; ++axis) {
    if (where.strides[axis] == 0) axes |= 1U << axis;
  }
  return axes;
}

// The map from a read's index to the reduction's own, if the read takes each result exactly once
// along the axes that are not `reduced`, and those that are match the reduction's.
std::optional<index_map> align(const layout& read, axis_set reduced, const layout& reduction) {
  if (read.offset != 0 || constant_axes(read) != reduced) return std::nullopt;
  index_map map{read.extents};
  axis_set claimed = 0;
  for (int axis = 0; axis < reduction.extents.rank; ++axis) {
    if (reduction.extents[axis] == 1) continue;
    int follower = 0;
    while (follower < read.extents.rank &&
           (contains(claimed, follower) || read.strides[follower] != reduction.strides[axis] ||
            read.extents[follower] != reduction.extents[axis])) {
      ++follower;
    }
    if (follower == read.extents.rank) return std::nullopt;
    claimed |= 1U << follower;
    map.sources[axis] = {follower, 0, 1};
  }
  return std::popcount(claimed) == read.extents.rank ? std::optional(map) : std::nullopt;
}

// Moves a group that is indexed by a reduction's results into the reduction's own index space.
bool extend(graph& values, group& work, node_id read) {
  const layout from = values[read].where;
  const layout own = squeezed(values.array_of(read).where);
  index_map map{own.extents};
  for (int axis = 0; axis < from.extents.rank; ++axis) {
    const auto* const match = std::find(own.strides.begin(), own.strides.end(), from.strides[axis]);
    if (match == own.strides.end()) return false;
    map.sources[axis] = {int(match - own.strides.begin()), 0, 1};
    if (own.extents[map.sources[axis].follows] != from.extents[axis]) return false;
  }
  if (!align(apply(map, from), constant_axes(own), own)) return false;
  result& only = work.results[0];
  only.value = values.mapped(only.value, map);
  only.where = apply(map, only.where);
  only.is_reduced = true;
  work.extents = own.extents;
  work.reduced_axes = constant_axes(own);
  return true;
}

std::optional<group> with_reduction(graph& values, group work, node_id read) {
  const node_id array = values[read].operands[0];
  if (!work.reduced_axes) {
    const axis_set broadcast = constant_axes(values[read].where);
    if (broadcast != 0) {
      work.reduced_axes = broadcast;
    } else if (extend(values, work, read)) {
      read = values.read(array, squeezed(values[array].where));
    } else {
      return std::nullopt;
    }
  }
  const std::optional<index_map> map =
      align(values[read].where, *work.reduced_axes, values[array].where);
  if (!map) return std::nullopt;

  node inlined = values[array];
  inlined.does = reduced_value{inlined.does.get<reduction_array>()->kind};
  inlined.where = {};
  for (node_id& operand : inlined.operands) operand = values.mapped(operand, *map);
  const node_id reduce = values.add(inlined);
  result& only = work.results[0];
  only.value = values.replaced(only.value, [&](node_id id) { return id == read ? reduce : id; });
  if (std::find(work.inlined.begin(), work.inlined.end(), array) == work.inlined.end())
    work.inlined.push_back(array);
  return is_feasible(values, work) ? std::optional(work) : std::nullopt;
}

bool rows_fit_on_chip(const graph& values, const group& work) {
  if (!std::has_single_bit(*work.reduced_axes) || work.product_read) return false;
  const int along = std::countr_zero(*work.reduced_axes);
  index_t most_bytes = max_resident_bytes;
  index_t bytes = 0;
  for (const node_id id : values.values_under(work.roots())) {
    const node& read = values[id];
    if (!read.is<read_value>() || values.array_of(id).is<ir::iota>()) continue;
    if (runs_across(read.where.strides, along)) most_bytes = 4 * max_resident_across;
    // What is the same for every row is read again from the cache instead of being held.
    const bool is_held = read.where.strides[along] != 0 &&
                         (work.extents.rank == 1 ||
                          std::popcount(constant_axes(read.where)) < work.extents.rank - 1);
    if (is_held) bytes += work.extents[along] * std::max(size_of(read.type), 4);
  }
  return bytes <= most_bytes && 4 * work.extents[along] <= most_bytes;
}

}  // namespace

void inline_reductions(graph& values, group& work, const std::function<bool(node_id)>& may_inline) {
  // The group only grows, so a read that it could not take once is not tried again.
  std::unordered_set<node_id> refused;
  const auto inline_one = [&] {
    for (const node_id id : values.values_under(work.roots())) {
      if (!values.reads<reduction_array>(id) || !may_inline(values[id].operands[0]) ||
          refused.contains(id))
        continue;
      if (std::optional<group> larger = with_reduction(values, work, id)) {
        work = std::move(*larger);
        return true;
      }
      refused.insert(id);
    }
    return false;
  };
  while (inline_one()) {
  }
}

bool needs_resident_rows(const graph& values, const group& work) {
  std::unordered_set<node_id> after_reduction;
  for (const node_id id : values.values_under(work.roots())) {
    const node& value = values[id];
    const bool follows =
        std::any_of(value.operands.begin(), value.operands.end(),
                    [&](node_id operand) { return after_reduction.contains(operand); });
    if (follows && value.is<reduced_value>()) return true;
    if (follows || value.is<reduced_value>()) after_reduction.insert(id);
  }
  return std::any_of(work.results.begin(), work.results.end(), [&](const result& written) {
    return !written.is_reduced && after_reduction.contains(written.value);
  });
}

bool is_feasible(const graph& values, const group& work) {
  return values.fit_one_kernel(work.roots()) &&
         (!needs_resident_rows(values, work) || rows_fit_on_chip(values, work));
}

}  // namespace gx::detail::fusion
