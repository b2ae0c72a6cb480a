#include "ops/crossings.hpp"

#include <algorithm>

#include "fusion/plan/axes.hpp"
#include "fusion/plan/demand.hpp"
#include "fusion/plan/layouts.hpp"

namespace gx::detail::ops {
namespace {

// What is small beside the step stays in the nearest cache, and a small step takes no longer than
// its launch.
bool is_major(const fusion::step& work, const fusion::access& elements) {
  constexpr index_t min_elements = 1 << 19;
  constexpr double max_minor_bytes = 4 << 20;
  return elements.touches_memory() && work.extents.size() >= min_elements &&
         bytes_of(elements, work.extents) >
             std::min(double(work.extents.size()) * size_of(elements.type) / 8, max_minor_bytes);
}

// For each operand, `excess` gives the bytes that move for each byte that is used.
void add_waste(cost::demand& asked, const fusion::step& work,
               const std::function<double(const fusion::access&)>& excess) {
  const auto add = [&](const fusion::access& elements, double weight, index_t count) {
    const double waste =
        weight * double(count) * size_of(elements.type) * std::max(excess(elements) - 1, 0.0);
    asked.cached_bytes += waste;
    asked.memory_bytes +=
        waste / 16;  // Some sectors leave the cache before their other parts are used.
    asked.bytes_in_flight += waste;
  };
  for (const fusion::access& load : work.loads) add(load, 2, work.extents.size());
  // A sector costs its bytes twice over, and more if the cache must fetch it to write a part.
  for (const fusion::store& result : work.stores)
    add(result.to, 3, result.is_reduced ? work.kept_count() : work.extents.size());
}

// Along which the operand is contiguous, if it crosses `axis`.
std::optional<int> own_axis(const fusion::step& work, const fusion::access& elements, int axis) {
  if (!is_major(work, elements) || std::abs(elements.strides[axis]) <= 1) return std::nullopt;
  const auto* const found = std::find_if(elements.strides.begin(), elements.strides.end(),
                                         [](index_t stride) { return std::abs(stride) == 1; });
  return found == elements.strides.end() ? std::nullopt
                                         : std::optional(int(found - elements.strides.begin()));
}

// Whether neighbouring rows have their results far apart.
bool is_scattered(const fusion::step& work, const fusion::access& elements) {
  constexpr index_t min_results = 1 << 19, min_rows = 8;
  const auto result =
      std::ranges::find(work.stores, &elements, [](const auto& each) { return &each.to; });
  if (result == work.stores.end() || !result->is_reduced || !work.is_reduced(work.column_axis()) ||
      work.kept_count() < min_results)
    return false;
  const int axis = next_axis(work);
  return work.extents[axis] >= min_rows && std::abs(elements.strides[axis]) > 1 &&
         std::ranges::find(elements.strides, 1) != elements.strides.end();
}

bool needs_a_copy(const fusion::step& work, const fusion::access& elements, int axis) {
  return own_axis(work, elements, axis) || is_scattered(work, elements);
}

// With the copies that it needs, in their order.
std::vector<fusion::step> with_copies(fusion::step work, int axis, fusion::buffer_table& memory) {
  std::vector<fusion::step> steps;
  const auto detour = [&](fusion::access& elements, bool is_load) {
    if (!needs_a_copy(work, elements, axis)) return;
    shape extents = work.extents;
    for (int other = 0; other < extents.rank; ++other) {
      if (elements.strides[other] == 0) extents[other] = 1;
    }
    layout where = packed_layout(extents);
    if (axis != work.column_axis()) {
      std::swap(where.extents[axis], where.extents[work.column_axis()]);
      where = {extents, packed_layout(where.extents).strides};
      std::swap(where.strides[axis], where.strides[work.column_axis()]);
    }
    const fusion::access aside{memory.add_temporary(elements.type, where), elements.type, 0,
                               fusion::normalized(where).strides};
    const fusion::access given = std::exchange(elements, aside);
    order_axes(steps.emplace_back(
        copy_step(extents, is_load ? given : aside, is_load ? aside : given, {})));
  };
  for (fusion::access& load : work.loads) detour(load, true);
  const auto place = std::ssize(steps);
  for (fusion::store& result : work.stores) detour(result.to, false);
  if (work.reducing() && !steps.empty()) order_axes(work);
  steps.insert(steps.begin() + place, std::move(work));
  return steps;
}

}  // namespace

int next_axis(const fusion::step& work) {
  int axis = work.row_axis();
  while (axis > 0 && work.is_reduced(work.column_axis()) && work.is_reduced(axis)) --axis;
  return axis;
}

std::optional<int> crossing_axis(const fusion::step& work) {
  std::optional<int> found;
  for_each_access(work, [&](const fusion::access& elements) {
    if (!found) found = own_axis(work, elements, work.column_axis());
  });
  return found;
}

void add_crossings(cost::demand& asked, const fusion::step& work, int axis, int neighbours) {
  add_waste(asked, work, [&](const fusion::access& elements) {
    const std::optional<int> own = own_axis(work, elements, work.column_axis());
    const index_t size = size_of(elements.type);
    if (!own) return is_scattered(work, elements) ? double(cost::sector_bytes) / double(size) : 0;
    const index_t used =
        size * (own == axis ? std::min<index_t>(neighbours, work.extents[axis]) : 1);
    return double(std::min(cost::sector_bytes,
                           size * std::abs(elements.strides[work.column_axis()]))) /
           double(used);
  });
}

void add_short_runs(cost::demand& asked, const fusion::step& work) {
  add_waste(asked, work, [&](const fusion::access& elements) {
    const index_t size = size_of(elements.type);
    const bool is_apart = is_major(work, elements) && elements.strides[work.column_axis()] == 1 &&
                          std::abs(elements.strides[work.row_axis()]) >
                              2 * work.columns() + cost::sector_bytes / size;
    // Such a run usually touches one sector more than it fills.
    return is_apart && work.columns() * size < 4 * cost::sector_bytes
               ? 1 + double(cost::sector_bytes) / double(work.columns() * size)
               : 0;
  });
}

std::optional<candidate> without_crossings(const request& wanted, int axis) {
  const fusion::step& work = wanted.work();
  bool crosses = false;
  for_each_access(
      work, [&](const fusion::access& elements) { crosses |= needs_a_copy(work, elements, axis); });
  if (!crosses) return std::nullopt;
  fusion::buffer_table memory = wanted.memory;
  const std::vector<fusion::step> steps = with_copies(work, axis, memory);
  if (steps.size() == 1) return std::nullopt;
  return in_steps(wanted, memory, steps, [work, axis](emitter& out) {
    for (const fusion::step& each : with_copies(work, axis, out.memory))
      out.lower(each, each.kind.is<fusion::map_term>() ? "transposes an operand; " : "");
  });
}

}  // namespace gx::detail::ops
