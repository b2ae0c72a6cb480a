#include "fusion/combined/sequence.hpp"

namespace gx::detail::fusion {

bool is_small(const step& work) {
  constexpr index_t max_elements = 1 << 15;
  return work.kind.is<map_term, reduce_term>() && work.extents.size() <= max_elements;
}

bool is_small(const plan& source) {
  return std::ranges::all_of(source.steps, [](const step& work) { return is_small(work); });
}

plan sequence_of(std::span<const sequence_member> members) {
  plan whole;
  std::vector<buffer>& buffers = whole.memory.buffers;
  std::vector<std::vector<int>> renumbered(members.size());
  for (const buffer_role role : {buffer_role::input, buffer_role::output, buffer_role::temporary}) {
    const auto first_of_role = int(buffers.size());
    for (std::size_t number = 0; number < members.size(); ++number) {
      const auto first_of_member = int(buffers.size());
      for (buffer each : members[number].own.memory.buffers) {
        if (each.role != role) continue;
        each.index = int(buffers.size()) - first_of_role;
        for (std::optional<int>* related : {&each.first_twin, &each.first_neighbour}) {
          if (*related) **related += first_of_member;
        }
        renumbered[number].push_back(int(buffers.size()));
        buffers.push_back(each);
      }
    }
  }
  int first_scalar = 0;
  for (std::size_t number = 0; number < members.size(); ++number) {
    auto start = members[number].waits ? step_start::after_others : step_start::beside_others;
    for (step work : members[number].own.steps) {
      for_each_access(work, [&](access& elements) {
        if (elements.buffer != counter_buffer)
          elements.buffer = renumbered[number][elements.buffer];
      });
      for (instruction& item : work.program) {
        if (item.kind == instruction_kind::scalar) item.source += first_scalar;
      }
      whole.steps.push_back(std::move(work));
      whole.starts.push_back(std::exchange(start, step_start::continues));
    }
    first_scalar += members[number].scalars;
    whole.remarks |= members[number].own.remarks;
  }
  return whole;
}

}  // namespace gx::detail::fusion
