// Keeps a store from changing what is still to be read.
#include "fusion/passes.hpp"

#include <range/v3/algorithm/any_of.hpp>
#include <range/v3/view/drop.hpp>

#include "fusion/plan/axes.hpp"
#include "fusion/plan/demand.hpp"

namespace gx::detail::fusion {
namespace {

constexpr std::string_view overlap_reason = "the destination overlaps an operand";

struct hazards {
  std::vector<std::size_t> own_loads;  // of the writing step, which a copy could replace
  bool has_others = false;
};

// Where `written`, a store of step number `writer`, can change an element before it is read.
hazards hazards_of(const plan& result, const ir::dag& source, std::size_t writer,
                   const access& written) {
  const auto relation = [&](const access& read) {
    if (read.buffer == counter_buffer ||
        result.memory.buffers[read.buffer].role != buffer_role::input) {
      return ir::overlap::none;
    }
    return source.overlap_of(read.buffer, result.memory.buffers[written.buffer].index);
  };
  const auto overlaps = [&](const access& read) { return relation(read) != ir::overlap::none; };
  const step& own = result.steps[writer];
  hazards found;
  found.has_others =
      ranges::any_of(result.steps | ranges::views::drop(writer), [&](const step& work) {
        const std::vector<access> reads = operand_reads(work);
        return ranges::any_of(reads, overlaps) ||
               (&work != &own && ranges::any_of(work.loads, overlaps));
      });
  // What follows a reduction may read after the step's other results have been stored. Only if no
  // axis is reduced can it use the very elements that those go to, but it checks every index.
  const bool reads_late = own.reducing() && own.stores.size() > 1 &&
                          (own.kept_count() == own.extents.size() || own.is_indexed());
  for (std::size_t place = 0; place < own.loads.size(); ++place) {
    const access& read = own.loads[place];
    // Whoever writes an element has already read it, and nobody else reads it.
    const bool in_place = !reads_late && relation(read) == ir::overlap::same_start &&
                          !read.is_address && read.offset == written.offset &&
                          read.strides == written.strides;
    if (!overlaps(read) || in_place) continue;
    found.own_loads.push_back(place);
    found.has_others |= read.is_address;
  }
  return found;
}

// Moves an access to a new temporary, and returns the step that copies it there or back.
step through_temporary(buffer_table& memory, shape extents, access& elements, bool is_load) {
  for (int axis = 0; axis < extents.rank; ++axis) {
    if (elements.strides[axis] == 0) extents[axis] = 1;
  }
  const layout where = normalized(packed_layout(extents));
  const access detour{memory.add_temporary(elements.type, where), elements.type, 0, where.strides};
  const access given = std::exchange(elements, detour);
  return is_load ? copy_step(extents, given, detour, overlap_reason)
                 : copy_step(extents, detour, given, {});
}

}  // namespace

void protect_overlapping_inputs(plan& result, const ir::dag& source) {
  std::vector<step> before;
  std::vector<step> after;
  for (std::size_t writer = 0; writer < result.steps.size(); ++writer) {
    step& work = result.steps[writer];
    for (store& written : work.stores) {
      if (!written.to.touches_memory() ||
          result.memory.buffers[written.to.buffer].role != buffer_role::output)
        continue;
      const hazards found = hazards_of(result, source, writer, written.to);
      double read_bytes = 0;
      for (const std::size_t place : found.own_loads)
        read_bytes += bytes_of(work.loads[place], work.extents);
      // Each copy is a launch as well.
      constexpr double bytes_for_a_launch = 4 << 20;
      read_bytes += bytes_for_a_launch * (double(found.own_loads.size()) - 1);
      if (found.has_others || read_bytes >= bytes_of(written.to, work.extents)) {
        after.push_back(through_temporary(result.memory, work.extents, written.to, false));
        after.back().mask = work.mask;
        order_axes(after.back());
        work.reason = overlap_reason;
        continue;
      }
      for (const std::size_t place : found.own_loads) {
        before.push_back(through_temporary(result.memory, work.extents, work.loads[place], true));
        order_axes(before.back());
      }
    }
  }
  result.steps.insert(result.steps.begin(), before.begin(), before.end());
  result.steps.insert(result.steps.end(), after.begin(), after.end());
}

}  // namespace gx::detail::fusion
