// Elementwise work on a broadcast is repeated at each index that it is broadcast to, unless a small
// step of its own computes it first.
#include <algorithm>
#include <set>

#include "fusion/passes.hpp"
#include "fusion/plan/axes.hpp"

namespace gx::detail::fusion {
namespace {

constexpr std::string_view repeated_reason =
    "its user would compute it again wherever it is broadcast";

// For each instruction, a bit for each axis along which its value varies.
std::vector<unsigned> axes_of_values(const step& work) {
  std::vector<unsigned> all;
  for (const instruction& item : work.program) {
    unsigned own = 0;
    for (const int operand : item.operands) own |= all[operand];
    for (int axis = 0; item.kind == instruction_kind::load && axis < work.extents.rank; ++axis)
      own |= unsigned(work.loads[item.source].strides[axis] != 0) << axis;
    all.push_back(own);
  }
  return all;
}

// Takes the values that vary along just those axes out of the step, and returns a step that stores
// them. Its stores are empty if there are none.
step split_off(step& work, unsigned axes, const shape& extents, buffer_table& memory) {
  const std::vector<unsigned> varying = axes_of_values(work);
  std::set<int> handed_over;
  for (std::size_t user = 0; user < varying.size(); ++user) {
    for (const int value : work.program[user].operands) {
      const instruction& item = work.program[value];
      // What an output overwrites would have to be copied anyway.
      const bool is_in_danger = item.kind == instruction_kind::load &&
                                work.loads[item.source].touches_memory() &&
                                memory.buffers[work.loads[item.source].buffer].is_overwritten;
      if (varying[value] == axes && varying[user] != axes &&
          (item.kind == instruction_kind::apply || is_in_danger))
        handed_over.insert(value);
    }
  }
  step first{extents, map_term{}, {}, work.loads, work.program, {}, repeated_reason};
  const layout where = normalized(packed_layout(extents));
  for (const int value : handed_over) {
    const dtype type = work.program[value].type;
    const access stored{memory.add_temporary(type, where), type, 0, where.strides};
    first.stores.push_back({stored, value});
    work.program[value] = {instruction_kind::load, type, {}, int(work.loads.size())};
    work.loads.push_back(stored);
  }
  work = pruned(work);
  return pruned(first);
}

// The step, after those that it could be spared.
std::vector<step> with_broadcasts_stored(step work, buffer_table& memory) {
  constexpr index_t min_repeats = 64;
  const std::vector<unsigned> varying = axes_of_values(work);
  const std::set<unsigned, std::greater<>> kinds(varying.begin(), varying.end());
  std::vector<step> steps;
  // A set of axes comes before its subsets, whose values it may take with it.
  for (const unsigned axes : kinds) {
    shape extents = work.extents;
    for (int axis = 0; axis < extents.rank; ++axis)
      extents[axis] = (axes >> axis & 1) != 0 ? extents[axis] : 1;
    if (axes == 0 || extents.size() * min_repeats > work.extents.size()) continue;
    step first = split_off(work, axes, extents, memory);
    if (first.stores.empty()) continue;
    order_axes(first);
    steps.push_back(std::move(first));
  }
  steps.push_back(std::move(work));
  return steps;
}

std::size_t arrays_of(const step& work) { return work.loads.size() + work.stores.size(); }

bool can_be_split(const step& work) {
  constexpr index_t min_elements = 1 << 20;
  const map_term* const map = work.kind.get<map_term>();
  return map != nullptr && !map->triangle && !work.is_indexed() &&
         work.extents.size() >= min_elements;
}

bool are_better(const std::vector<step>& parts, const step& whole, const buffer_table& memory,
                const options& chosen) {
  constexpr double needed_gain = 1.2;  // A thread shares some of that work among its own elements.
  constexpr std::size_t arrays_that_always_fit = 24;
  if (parts.size() < 2) return false;
  cost::estimate time;
  for (const step& part : parts) {
    if (arrays_of(part) > std::max(arrays_of(whole), arrays_that_always_fit)) return false;
    time += chosen.time_of(part, memory, chosen.target, nullptr);
  }
  return needed_gain * time < chosen.time_of(whole, memory, chosen.target, nullptr);
}

}  // namespace

void store_broadcast_work(plan& result, const options& chosen) {
  std::vector<buffer>& buffers = result.memory.buffers;
  for (step& work : std::exchange(result.steps, {})) {
    const std::size_t count = buffers.size();
    const std::vector<step> parts =
        can_be_split(work) ? with_broadcasts_stored(work, result.memory) : std::vector<step>();
    if (are_better(parts, work, result.memory, chosen)) {
      result.steps.insert(result.steps.end(), parts.begin(), parts.end());
    } else {
      buffers.resize(count);
      result.steps.push_back(std::move(work));
    }
  }
}

}  // namespace gx::detail::fusion
