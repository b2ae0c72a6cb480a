#include "fusion/plan/demand.hpp"

#include <algorithm>
#include <map>

namespace gx::detail::fusion {
namespace {

constexpr int sector_bytes = 32;

// For each array that is read, or written. The windows of one array count once.
std::map<std::pair<int, bool>, double> traffic_of(const step& work, const buffer_table& memory) {
  std::map<std::pair<int, bool>, double> traffic;
  const auto add = [&](const access& elements, bool writes) {
    if (!elements.touches_memory()) return;
    const int array = memory.buffers[elements.buffer].first_neighbour.value_or(elements.buffer);
    double& bytes = traffic[{array, writes}];
    const double own = bytes_of(elements, work.extents) / (work.mask ? 2 : 1);
    bytes = writes ? bytes + own : std::max(bytes, own);
  };
  for (const access& load : work.loads) add(load, false);
  for (const store& result : work.stores) add(result.to, true);
  return traffic;
}

bool fits(const std::map<std::pair<int, bool>, double>& traffic, const cost::machine& target) {
  double total = 0;
  for (const auto& [array, bytes] : traffic) total += bytes;
  return total <= double(target.cache_bytes);
}

}  // namespace

int program_cost(const step& work) {
  int cost = 0;
  for (const instruction& item : work.program) {
    if (item.kind == instruction_kind::load) ++cost;
    if (item.kind == instruction_kind::reduce)
      cost += 3 * properties_of(reduction(item.source)).state_values;
    if (item.kind == instruction_kind::apply)
      cost += cost::instructions_for(item.code, work.program[item.operands.back()].type);
  }
  return cost;
}

double bytes_of(const access& elements, const shape& extents) {
  const int size = size_of(elements.type);
  double count = 1;
  index_t spacing = 0;
  for (int axis = 0; axis < extents.rank; ++axis) {
    const index_t stride = std::abs(elements.strides[axis]);
    if (stride == 0) continue;
    count *= double(extents[axis]);
    spacing = spacing == 0 ? stride : std::min(spacing, stride);
  }
  return count * double(std::clamp<index_t>(spacing * size, size, sector_bytes));
}

cost::demand demand_of(const step& work, const buffer_table& memory, const cost::machine& target,
                       const step* previous) {
  const double elements = double(work.extents.size()) / (work.mask ? 2 : 1);
  cost::demand asked =
      cost::pass_over(0, elements * double(program_cost(work) + work.stores.size()), target);
  auto earlier =
      previous != nullptr ? traffic_of(*previous, memory) : decltype(traffic_of(work, memory)){};
  if (!fits(earlier, target)) earlier.clear();
  for (const auto& [array, bytes] : traffic_of(work, memory)) {
    const auto [number, writes] = array;
    const bool is_cached =
        !writes && (earlier.contains({number, false}) || earlier.contains({number, true}));
    (is_cached ? asked.cached_bytes : asked.memory_bytes) += bytes;
  }
  for (const instruction& item : work.program) {
    if (item.kind == instruction_kind::apply && item.code == operation::fetch)
      asked.memory_bytes += elements * size_of(item.type);
  }
  // At best everything is requested at once, which takes one latency.
  asked.bytes_in_flight = std::max(asked.memory_bytes + asked.cached_bytes, 1.0);
  return asked;
}

}  // namespace gx::detail::fusion
