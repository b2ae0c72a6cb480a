// Reductions in which an input moves as far along a reduced axis as along a kept one.
#include <fmt/format.h>

#include <algorithm>

#include "fusion/plan/axes.hpp"
#include "ops/codegen/functor.hpp"
#include "ops/reduce/reduction.hpp"

namespace gx::detail::ops {
namespace {

constexpr int threads = 128;
constexpr index_t max_spacing = 8, max_taps = 16;

// With the taps as the rows, and the results that their windows slide along as the columns.
std::optional<fusion::step> arranged(fusion::step work, const fusion::access& load) {
  std::optional<int> results, taps;
  for (int axis = 0; axis < work.extents.rank && load.touches_memory(); ++axis) {
    const index_t stride = load.strides[axis];
    if (!work.is_reduced(axis) && stride == 1) results = axis;
    if (work.is_reduced(axis) && stride > 0 && stride <= max_spacing &&
        (!taps || work.extents[axis] > work.extents[*taps]))
      taps = axis;
  }
  if (!results || !taps) return std::nullopt;
  std::vector<int> order;
  for (int axis = 0; axis < work.extents.rank; ++axis) {
    // Such as the pixels of a row, and their channels.
    bool continues = axis != results;
    for_each_access(work, [&](const fusion::access& each) {
      continues &= each.strides[axis] == each.strides[*results] * work.extents[*results];
    });
    if (continues) work.extents[*results] *= work.extents[axis];
    if (!continues && axis != results && axis != taps) order.push_back(axis);
  }
  if (work.extents[*results] <= load.strides[*taps]) return std::nullopt;
  order.insert(order.end(), {*taps, *results});
  select_axes(work, order);
  return work;
}

// As in sliding.cuh.
struct sliding_shape {
  fusion::step work;
  int spacing;
  int taps = int(divide_up(work.rows(), divide_up(work.rows(), max_taps)));
  int width = 1;
  std::vector<int> slots;
  int warp_bytes = 0;

  index_t warps() const {
    return work.kept_count() / work.columns() * divide_up(work.columns(), index_t{32} * width);
  }

  void lay_out(int given_width) {
    width = given_width;
    slots.clear();
    warp_bytes = 0;
    for (const fusion::access& load : work.loads) {
      const bool slides = load.touches_memory() && load.strides[work.column_axis()] == 1 &&
                          load.strides[work.row_axis()] == spacing;
      slots.push_back(slides ? warp_bytes : -1);
      if (slides)
        warp_bytes += round_up(32 * width + (taps - 1) * spacing, 32) * size_of(load.type);
    }
    warp_bytes = std::max(warp_bytes, 32 * width * state_bytes(work));
  }
};

command sliding_command(const fusion::buffer_table& memory, const sliding_shape& chosen) {
  command result{.shape = {checked_block_count(divide_up(chosen.warps(), threads / 32)), threads,
                           threads / 32 * chosen.warp_bytes},
                 .summary = fmt::format("sliding windows, {} taps for {} results at a time",
                                        chosen.taps, chosen.width)};
  add_fused_arguments(result.arguments, chosen.work);
  generate_kernel(
      result, memory, chosen.work,
      {"slide",
       {"ops/reduce/sliding.cuh"},
       fmt::format("  static constexpr int threads = {}, width = {}, taps = {}, spacing "
                   "= {}, warp_bytes = {};\n  using slots = {};\n",
                   threads, chosen.width, chosen.taps, chosen.spacing, chosen.warp_bytes,
                   constants(chosen.slots)),
       "sliding_reduction<config, fused>"});
  return result;
}

candidate sliding_candidate(const request& wanted, const sliding_shape& chosen) {
  constexpr double for_a_round = 60, for_a_staged_element = 4, for_a_tap = 4;  // instructions
  const fusion::step& work = chosen.work;
  // Of the program's cost, the loads are shared, and a plain reducer takes one instruction.
  const double for_an_element = std::max(program_cost(work) - 2 - double(work.loads.size()), 1.0);
  const index_t rounds =
      work.extents.size() / work.kept_count() / work.rows() * divide_up(work.rows(), chosen.taps);
  cost::demand asked = wanted.demand();
  asked.blocks = double(divide_up(chosen.warps(), threads / 32));
  asked.instructions = threads * double(rounds) *
                       (for_a_round + for_a_staged_element * chosen.width +
                        chosen.taps * (for_a_tap + for_an_element * chosen.width));
  asked.resident = 4;
  return {time_for(asked, wanted.target),
          [chosen](emitter& out) { out.add(sliding_command(out.memory, chosen)); }};
}

}  // namespace

candidates sliding_reductions(const request& wanted) {
  constexpr index_t min_elements = 1 << 20;  // fewer would not repay a compile for their taps
  constexpr int max_instructions = 2048, max_state_bytes = 160, max_warp_bytes = 12 << 10;
  const fusion::step& work = wanted.work();
  if (work.extents.size() < min_elements || work.is_indexed() ||
      !std::ranges::all_of(work.stores, &fusion::store::is_reduced))
    return {};
  candidates found;
  for (std::size_t i = 0; i < work.loads.size() && found.empty(); ++i) {
    const std::optional<fusion::step> turned = arranged(work, work.loads[i]);
    if (!turned) continue;
    sliding_shape chosen{*turned, int(turned->loads[i].strides[turned->row_axis()])};
    for (const int width : {1, 3, 5, 9, 13}) {
      chosen.lay_out(width);
      if (chosen.taps * width * program_cost(work) <= max_instructions &&
          width * bytes_in_states(work) <= max_state_bytes && chosen.warp_bytes <= max_warp_bytes)
        found.push_back(sliding_candidate(wanted, chosen));
    }
  }
  return found;
}

}  // namespace gx::detail::ops
