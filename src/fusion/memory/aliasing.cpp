// Keeps a store from changing what is still to be read.
#include "fusion/passes.hpp"

#include <range/v3/algorithm/any_of.hpp>
#include <range/v3/view/drop.hpp>

#include "fusion/plan/axes.hpp"

namespace gx::detail::fusion {
namespace {

constexpr std::string_view overlap_reason = "the destination overlaps an operand";

// Whether `written`, a store of step number `writer`, can change an element before it is read.
bool clobbers_an_input(const plan& result, const ir::dag& source, std::size_t writer,
                       const access& written) {
  const auto relation = [&](const access& read) {
    if (read.buffer == counter_buffer ||
        result.memory.buffers[read.buffer].role != buffer_role::input) {
      return ir::overlap::none;
    }
    return source.overlap_of(read.buffer, result.memory.buffers[written.buffer].index);
  };
  return ranges::any_of(result.steps | ranges::views::drop(writer), [&](const step& work) {
    const auto overlaps = [&](const access& read) { return relation(read) != ir::overlap::none; };
    if (const std::vector<access> reads = operand_reads(work); ranges::any_of(reads, overlaps))
      return true;
    // What follows a reduction may read after the step's other results have been stored. Only if no
    // axis is reduced can it use the very elements that those go to, but it checks every index.
    const bool reads_late = work.reducing() && work.stores.size() > 1 &&
                            (work.kept_count() == work.extents.size() || work.is_indexed());
    return ranges::any_of(work.loads, [&](const access& read) {
      // Whoever writes an element has already read it, and nobody else reads it.
      const bool in_place = &work == &result.steps[writer] && !reads_late &&
                            relation(read) == ir::overlap::same_start && !read.is_address &&
                            read.offset == written.offset && read.strides == written.strides;
      return relation(read) != ir::overlap::none && !in_place;
    });
  });
}

}  // namespace

void protect_overlapping_inputs(plan& result, const ir::dag& source) {
  std::vector<step> copies;
  for (std::size_t writer = 0; writer < result.steps.size(); ++writer) {
    step& work = result.steps[writer];
    for (store& written : work.stores) {
      if (!written.to.touches_memory() ||
          result.memory.buffers[written.to.buffer].role != buffer_role::output ||
          !clobbers_an_input(result, source, writer, written.to)) {
        continue;
      }
      shape extents = work.extents;
      for (int axis = 0; written.is_reduced && axis < extents.rank; ++axis) {
        if (work.is_reduced(axis)) extents[axis] = 1;
      }
      const layout where = normalized(packed_layout(extents));
      const access detour{result.memory.add_temporary(written.to.type, where), written.to.type, 0,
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

}  // namespace gx::detail::fusion
