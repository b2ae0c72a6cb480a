// The passes that decide where results are written.
#include "fusion/passes.hpp"

#include <range/v3/algorithm/any_of.hpp>
#include <range/v3/view/drop.hpp>
#include <range/v3/view/enumerate.hpp>

#include <map>

namespace gx::detail::fusion {
namespace {

constexpr std::string_view overlap_reason = "the destination overlaps an operand";

// Whether `written`, a store of step number `writer`, can change an element before it is read.
bool clobbers_an_input(const plan& result, const tape& source, std::size_t writer,
                       const access& written) {
  const auto relation = [&](const access& read) {
    if (read.buffer == counter_buffer || result.buffers[read.buffer].role != buffer_role::input) {
      return overlap::none;
    }
    return source.overlap_of(read.buffer, result.buffers[written.buffer].index);
  };
  return ranges::any_of(result.steps | ranges::views::drop(writer), [&](const step& work) {
    const auto overlaps = [&](const access& read) { return relation(read) != overlap::none; };
    if (const std::vector<access> reads = operand_reads(work); ranges::any_of(reads, overlaps))
      return true;
    // What follows a reduction may read after the step's other results have been stored. Only if no
    // axis is reduced can it use the very elements that those go to, but it checks every index.
    const bool reads_late = work.reducing && work.stores.size() > 1 &&
                            (work.kept_count() == work.extents.size() || work.is_indexed());
    return ranges::any_of(work.loads, [&](const access& read) {
      // Whoever writes an element has already read it, and nobody else reads it.
      const bool in_place = &work == &result.steps[writer] && !reads_late &&
                            relation(read) == overlap::same_start && !read.is_address &&
                            read.offset == written.offset && read.strides == written.strides;
      return relation(read) != overlap::none && !in_place;
    });
  });
}

}  // namespace

void protect_overlapping_inputs(plan& result, const tape& source) {
  std::vector<step> copies;
  for (std::size_t writer = 0; writer < result.steps.size(); ++writer) {
    step& work = result.steps[writer];
    for (store& written : work.stores) {
      if (result.buffers[written.to.buffer].role != buffer_role::output ||
          !clobbers_an_input(result, source, writer, written.to)) {
        continue;
      }
      shape extents = work.extents;
      for (int axis = 0; written.is_reduced && axis < extents.rank; ++axis) {
        if (work.is_reduced(axis)) extents[axis] = 1;
      }
      const layout where = normalized(packed_layout(extents));
      const access detour{result.add_temporary(written.to.type, where), written.to.type, 0,
                          where.strides};
      step& copy = copies.emplace_back(copy_step(extents, detour, written.to, {}));
      copy.mask = work.mask;
      order_axes(copy);
      written.to = detour;
      work.reason = overlap_reason;
    }
  }
  result.steps.insert(result.steps.end(), copies.begin(), copies.end());
}

void place_temporaries(plan& result) {
  std::vector<std::size_t> last_use(result.buffers.size());
  for (const auto& [index, work] : ranges::views::enumerate(result.steps)) {
    const auto use = [&, index = index](const access& elements) {
      if (elements.buffer != counter_buffer) last_use[elements.buffer] = index;
    };
    for_each_access(work, use);
    for (const access& read : operand_reads(work)) use(read);
  }
  std::map<std::size_t, int> alive;                    // by offset
  std::vector<bool> is_placed(result.buffers.size());  // Several stores may share a temporary.
  for (const auto& [index, work] : ranges::views::enumerate(result.steps)) {
    std::erase_if(
        alive, [&, index = index](const auto& placed) { return last_use[placed.second] < index; });
    for (const store& written : work.stores) {
      buffer& temporary = result.buffers[written.to.buffer];
      if (temporary.role != buffer_role::temporary || is_placed[written.to.buffer]) continue;
      is_placed[written.to.buffer] = true;
      temporary.arena_offset = 0;
      for (const auto& [offset, other] : alive) {
        if (temporary.arena_offset + temporary.bytes <= offset) break;
        temporary.arena_offset = round_up(offset + result.buffers[other].bytes, arena_alignment);
      }
      alive[temporary.arena_offset] = written.to.buffer;
      result.arena_bytes = std::max(result.arena_bytes, temporary.arena_offset + temporary.bytes);
    }
  }
}

}  // namespace gx::detail::fusion
