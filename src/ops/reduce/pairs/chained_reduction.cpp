// Runs a reduction of the rows and a following one of the columns in one pass.
#include <fmt/format.h>

#include <algorithm>

#include "ops/codegen/functor.hpp"
#include "ops/reduce/pairs/step_pairs.hpp"

namespace gx::detail::ops {
namespace {

struct row_shape {
  int width;
  index_t team;
  int runs;
};

// A thread has the inputs and a state for each element of its share.
row_shape row_shape_of(const fusion::buffer_table& memory, const fusion::step& first,
                       const fusion::step& second) {
  constexpr int max_held_bytes = 320;
  int bytes = state_bytes(second) - 8;
  for (const fusion::step* work : {&first, &second}) {
    for (const fusion::access& load : work->loads) {
      const bool is_repeated = work == &second && source_in(memory, first, load) >= 0;
      if (load.strides[1] != 0 && !is_repeated) bytes += std::max(size_of(load.type), 4);
    }
  }
  const int width = std::min(pack_width(memory, first), pack_width(memory, second));
  const int most = std::min(
      {max_held_bytes / bytes, most_elements_per_thread(first), most_elements_per_thread(second)});
  const index_t packs = first.columns() / width;
  const index_t team = team_for_row(packs, std::max(most / width, 1));
  return {width, team, int(divide_up(packs, team))};
}

// Leaves a state of the second step from each block.
command chained_command(const fusion::buffer_table& memory, const fusion::step& first,
                        const fusion::step& second, const partial_states& partials) {
  const row_shape row = row_shape_of(memory, first, second);
  const int bytes = std::max(state_bytes(first), state_bytes(second));
  command result{
      .shape = {checked_block_count(partials.per_result), block_threads, block_threads * bytes},
      .summary = fmt::format("one pass for this step and the next, teams of {}", row.team)};
  add_fused_arguments(result.arguments, first);
  add_fused_arguments(result.arguments, second);
  partials.add_to(result.arguments);
  std::vector<int> sources;
  sources.reserve(second.loads.size());
  for (const fusion::access& load : second.loads) sources.push_back(source_in(memory, first, load));
  const pack_widths widths{1, row.width};
  generate_kernel(
      result, memory, first,
      {"chain",
       {"ops/reduce/pairs/chained_reduction.cuh"},
       fmt::format("  static constexpr int threads = {}, team = {}, width = {}, runs = {}, "
                   "state_bytes = {};\n  using sources = {};\n",
                   block_threads, row.team, row.width, row.runs, bytes, constants(sources)),
       "chained_reduction<config, fused, second>",
       widths,
       functor_source("second", memory, {&second, 1}, widths)});
  add_definitions(result.kernel, second);
  return result;
}

}  // namespace

std::optional<candidate> chained_reduction(const request& wanted) {
  const fusion::step& first = wanted.steps[0];
  const fusion::step& second = wanted.steps[1];
  const cost::machine& target = wanted.target;
  if (!only_reduces(second, 0) || !can_share_a_pass(wanted.memory, first, second)) return {};
  const index_t team = row_shape_of(wanted.memory, first, second).team;
  constexpr int max_shared_bytes = 32 << 10;
  if (team > block_threads ||
      block_threads * std::max(state_bytes(first), state_bytes(second)) > max_shared_bytes)
    return {};
  // Twelve blocks make whole waves, whether a multiprocessor holds one, two, three or four.
  const index_t teams = block_threads / team;
  const index_t blocks =
      target.multiprocessors *
      std::clamp<index_t>(first.rows() / target.multiprocessors / std::max<index_t>(8 * teams, 128),
                          2, 12);
  if (first.rows() < blocks * teams) return {};
  // A team loads a row, and then reduces it twice before it loads the next.
  cost::demand asked = demand_of_pair(wanted);
  asked.bytes_in_flight /= double(divide_up(first.rows(), blocks * teams));
  return candidate{.time = time_for(asked, target) + finishing_time(second, blocks, target),
                   .emit =
                       [&first, &second, blocks](emitter& out) {
                         const auto partials = partial_states::allocate(out.memory, second, blocks);
                         out.add(chained_command(out.memory, first, second, partials));
                         out.begin_next_step();
                         finish(out, second, partials);
                       },
                   .covers_next_step = true};
}

}  // namespace gx::detail::ops
