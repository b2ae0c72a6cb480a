#include "fusion/plan/buffers.hpp"

#include <gx/core/error.hpp>

#include <map>
#include <numeric>

namespace gx::detail::fusion {

int buffer_table::add_temporary(dtype type, const layout& where) {
  const bool first = buffers.empty() || buffers.back().role != buffer_role::temporary;
  const auto bytes = std::size_t(span_of(where).last + 1) * size_of(type);
  buffers.push_back({buffer_role::temporary, first ? 0 : buffers.back().index + 1, 0, bytes});
  return int(buffers.size()) - 1;
}

int buffer_table::phase_of(const access& elements) const {
  if (elements.buffer == counter_buffer) return 0;
  return int((buffers[elements.buffer].phase + elements.offset * size_of(elements.type)) &
             (max_alignment - 1));
}

int buffer_table::alignment_of(const access& elements) const {
  return std::gcd(phase_of(elements), max_alignment);
}

bool buffer_table::are_same(access a, access b) const {
  for (access* elements : {&a, &b}) {
    if (elements->buffer != counter_buffer)
      elements->buffer = buffers[elements->buffer].first_twin.value_or(elements->buffer);
  }
  return a == b;
}

void place_temporaries(buffer_table& memory, std::span<const std::vector<buffer_use>> uses) {
  std::vector<std::size_t> last_use(memory.buffers.size());
  for (std::size_t turn = 0; turn < uses.size(); ++turn) {
    for (const buffer_use& use : uses[turn]) last_use[use.buffer] = turn;
  }
  std::map<std::size_t, int> alive;  // by offset
  std::vector<bool> is_placed(memory.buffers.size());
  memory.arena_bytes = 0;
  for (std::size_t turn = 0; turn < uses.size(); ++turn) {
    std::erase_if(alive, [&](const auto& placed) { return last_use[placed.second] < turn; });
    for (const auto& [number, writes] : uses[turn]) {
      buffer& used = memory.buffers[number];
      if (writes ? used.role == buffer_role::input
                 : used.role == buffer_role::temporary && !is_placed[number]) {
        throw error(
            "gx made a faulty plan, which is a bug in gx: it writes an input, or reads "
            "what nothing has written");
      }
      if (is_placed[number]) continue;
      is_placed[number] = true;
      if (used.role != buffer_role::temporary) continue;
      used.arena_offset = 0;
      for (const auto& [offset, other] : alive) {
        if (used.arena_offset + used.bytes <= offset) break;
        used.arena_offset = round_up(offset + memory.buffers[other].bytes, arena_alignment);
      }
      alive[used.arena_offset] = number;
      memory.arena_bytes = std::max(memory.arena_bytes, used.arena_offset + used.bytes);
    }
  }
}

}  // namespace gx::detail::fusion
