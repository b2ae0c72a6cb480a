// Scans, sorts, scatters and transforms fill temporaries. Where one is then only copied to an
// output, they can fill that instead. Likewise a transform can read what its source is a copy of.
#include <range/v3/algorithm/any_of.hpp>
#include <range/v3/algorithm/count_if.hpp>
#include <range/v3/algorithm/find_if.hpp>

#include "fusion/passes.hpp"

namespace gx::detail::fusion {
namespace {

// Whether it copies one run of elements from the start of a buffer to the start of another.
bool is_flat_copy(const step& work, std::size_t conversions = 0) {
  const auto is_flat = [](const access& elements) {
    return elements.touches_memory() && elements.offset == 0 && elements.strides == per_axis{0, 1};
  };
  return work.kind.is<map_term>() && !work.mask && work.program.size() == 1 + conversions &&
         work.stores.size() == 1 && work.loads.size() == 1 &&
         work.extents.size() == work.columns() && is_flat(work.loads[0]) &&
         is_flat(work.stores[0].to);
}

bool writes(const step& work, int buffer) {
  return ranges::any_of(work.stores, [&](const store& each) { return each.to.buffer == buffer; });
}

// Removes the flat copy at `place` if it can.
void forward(plan& result, const ir::dag& source, std::size_t place) {
  const int from = result.steps[place].loads[0].buffer;
  const int to = result.steps[place].stores[0].to.buffer;
  const std::vector<buffer>& buffers = result.memory.buffers;
  const auto copied =
      std::size_t(result.steps[place].columns()) * size_of(result.steps[place].loads[0].type);
  if (buffers[from].role != buffer_role::temporary || buffers[to].role != buffer_role::output ||
      buffers[from].bytes != copied)
    return;
  const auto relation = [&](const access& read) {
    const bool is_input =
        read.buffer != counter_buffer && buffers[read.buffer].role == buffer_role::input;
    return is_input ? source.overlap_of(read.buffer, buffers[to].index) : ir::overlap::none;
  };
  const auto first =
      ranges::find_if(result.steps, [&](const step& work) { return writes(work, from); });
  // A scatter starts from a copy of its destination.
  const bool is_in_place =
      is_flat_copy(*first) && relation(first->loads[0]) == ir::overlap::same_start;
  for (auto work = first + int(is_in_place); work != result.steps.end(); ++work) {
    const std::vector<access> operands = operand_reads(*work);
    const auto overlaps = [&](const access& read) { return relation(read) != ir::overlap::none; };
    if (ranges::any_of(work->loads, overlaps) || ranges::any_of(operands, overlaps) ||
        ranges::any_of(operands, [&](const access& read) { return read.buffer == from; }) ||
        (work->solve() && writes(*work, from)))
      return;
  }
  for (step& work : result.steps) {
    if (work.stores.size() == 1 && writes(work, from)) work.reason = {};
    for_each_access(work, [&](access& elements) {
      if (elements.buffer == from) elements.buffer = to;
    });
  }
  const std::size_t needless = first - result.steps.begin();
  result.steps.erase(result.steps.begin() + std::ptrdiff_t(place));
  if (is_in_place) result.steps.erase(result.steps.begin() + std::ptrdiff_t(needless));
}

// A GPU's scan can round its sums to a small float as it stores them. Then the step that would have
// done so is a plain copy.
void round_in_scan(plan& result, std::size_t place) {
  step& rounding = result.steps[place];
  const access from = rounding.loads[0];
  const access to = rounding.stores[0].to;
  step& scanning = *ranges::find_if(result.steps, [&](const step& work) {
    return &work == &rounding || writes(work, from.buffer);
  });
  const auto uses_sums = [&](const step& work) {
    return ranges::any_of(uses_of(work),
                          [&](const buffer_use& use) { return use.buffer == from.buffer; });
  };
  if (!scanning.kind.is<ir::scan>() || rounding.program[1].code != operation::cast ||
      compute_type(to.type) != from.type || ranges::count_if(result.steps, uses_sums) != 2)
    return;
  store& sums = scanning.stores[0];
  sums.value = scanning.convert(sums.value, sums.to.type = to.type);
  result.memory.buffers[from.buffer].bytes =
      std::size_t(scanning.extents.size()) * size_of(to.type);
  rounding =
      copy_step(rounding.extents, {from.buffer, to.type, 0, from.strides}, to, rounding.reason);
}

void read_sources_in_place(std::vector<step>& steps) {
  for (auto work = steps.begin(); work != steps.end(); ++work) {
    auto* const term = work->kind.get<fourier_term>();
    if (term == nullptr || term->sizes.kind == fourier_kind::to_real) continue;
    const auto feeding =
        ranges::find_if(steps, [&](const step& each) { return writes(each, term->source.buffer); });
    if (!is_flat_copy(*feeding)) continue;
    term->source.buffer = feeding->loads[0].buffer;
    const auto place = work - steps.begin();
    steps.erase(feeding);
    work = steps.begin() + place - 1;
  }
}

}  // namespace

void forward_results(plan& result, const ir::dag& source, const options& chosen) {
  read_sources_in_place(result.steps);
  for (std::size_t place = result.steps.size(); place-- > 0;) {
    if (place >= result.steps.size()) continue;
    if (chosen.target.is_gpu() && is_flat_copy(result.steps[place], 1))
      round_in_scan(result, place);
    if (is_flat_copy(result.steps[place])) forward(result, source, place);
  }
}

}  // namespace gx::detail::fusion
