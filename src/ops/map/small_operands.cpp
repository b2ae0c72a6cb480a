// Small operands can keep a large map from moving in packs: one that is broadcast along a short
// axis keeps that from merging with the next, and one that is transposed is read an element at a
// time. Copying them first, with the repeats written out, costs little.
#include <algorithm>

#include "fusion/plan/axes.hpp"
#include "fusion/plan/layouts.hpp"
#include "ops/map/map.hpp"

namespace gx::detail::ops {
namespace {

// Whether the axes from `first` on could be one.
bool is_one_run(const fusion::step& work, const fusion::access& elements, int first) {
  for (int axis = first; axis < work.column_axis(); ++axis) {
    if (!continues_along(work, elements, axis)) return false;
  }
  return true;
}

// The copies that make those axes one, and then the map. Empty if a copy would not be small.
std::vector<fusion::step> with_tidy_operands(fusion::step work, int first,
                                             fusion::buffer_table& memory) {
  constexpr index_t max_share = 16, max_bytes = 8 << 20;
  std::vector<fusion::step> steps;
  for (fusion::access& load : work.loads) {
    const bool is_dense = !load.touches_memory() || std::abs(load.strides[work.column_axis()]) <= 1;
    if (is_dense && is_one_run(work, load, first)) continue;
    shape extents = work.extents;
    for (int axis = 0; axis < first; ++axis) {
      if (load.strides[axis] == 0) extents[axis] = 1;
    }
    if (!load.touches_memory() || max_share * extents.size() > work.extents.size() ||
        extents.size() * size_of(load.type) > max_bytes) {
      if (is_one_run(work, load, first)) continue;
      return {};
    }
    const layout where = packed_layout(extents);
    const fusion::access aside{memory.add_temporary(load.type, where), load.type, 0,
                               fusion::normalized(where).strides};
    order_axes(steps.emplace_back(copy_step(extents, std::exchange(load, aside), aside, {})));
  }
  if (steps.empty()) return {};
  order_axes(work);
  steps.push_back(std::move(work));
  return steps;
}

}  // namespace

std::optional<candidate> after_tidying(const request& wanted) {
  constexpr index_t min_elements = 1 << 22;  // fewer would not repay a launch
  constexpr index_t long_row = 256;
  if (wanted.work().mask || wanted.work().is_indexed() ||
      wanted.work().extents.size() < min_elements)
    return std::nullopt;
  fusion::step work = wanted.work();
  merge_axes(work);
  const auto merges_from = [&](int axis) {
    return std::ranges::all_of(work.stores, [&](const fusion::store& result) {
      return is_one_run(work, result.to, axis);
    });
  };
  int first = work.column_axis();
  for (index_t length = work.columns(); length < long_row && first > 0 && merges_from(first - 1);)
    length *= work.extents[--first];
  for (; first <= work.column_axis(); ++first) {
    fusion::buffer_table memory = wanted.memory;
    const std::vector<fusion::step> steps = with_tidy_operands(work, first, memory);
    if (steps.empty()) continue;
    return in_steps(wanted, memory, steps, [work, first](emitter& out) {
      const std::vector<fusion::step> all = with_tidy_operands(work, first, out.memory);
      for (const fusion::step& each : all)
        out.lower(each, &each == &all.back() ? "" : "rearranges a small operand; ");
    });
  }
  return std::nullopt;
}

}  // namespace gx::detail::ops
