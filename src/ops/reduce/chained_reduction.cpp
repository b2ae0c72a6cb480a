#include "ops/reduce/chained_reduction.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "ops/codegen/functor.hpp"
#include "ops/reduce/step_pairs.hpp"

namespace gx::detail::ops {
namespace {

struct row_shape {
  int width;
  index_t team;
  int runs;
};

// A thread has the inputs and a state for each element of its share.
row_shape row_shape_of(const fusion::plan& whole, const fusion::step& first,
                       const fusion::step& second) {
  constexpr int max_held_bytes = 320;
  int bytes = state_bytes(second) - 8;
  for (const fusion::step* work : {&first, &second}) {
    for (const fusion::access& load : work->loads) {
      const bool is_repeated = work == &second && source_in(whole, first, load) >= 0;
      if (load.strides[1] != 0 && !is_repeated) bytes += std::max(size_of(load.type), 4);
    }
  }
  const int width = std::min(pack_width(whole, first), pack_width(whole, second));
  const int most = std::min(
      {max_held_bytes / bytes, most_elements_per_thread(first), most_elements_per_thread(second)});
  const index_t packs = first.columns() / width;
  const index_t team = team_for_row(packs, std::max(most / width, 1));
  return {width, team, int(divide_up(packs, team))};
}

}  // namespace

index_t chained_blocks(const fusion::plan& whole, const fusion::step& first,
                       const fusion::step& second, const architecture& target) {
  if (!only_reduces(second, 0) || !can_share_a_pass(whole, first, second)) return 0;
  const index_t team = row_shape_of(whole, first, second).team;
  constexpr int max_shared_bytes = 32 << 10;
  if (team > block_threads ||
      block_threads * std::max(state_bytes(first), state_bytes(second)) > max_shared_bytes)
    return 0;
  // A block leaves a state for each column, which only many rows repay. Twelve blocks make whole
  // waves, whether a multiprocessor holds one, two, three or four.
  const index_t teams = block_threads / team;
  const index_t rows = first.rows() / target.multiprocessors;
  const index_t blocks = std::clamp<index_t>(rows / std::max<index_t>(8 * teams, 128), 2, 12);
  return rows / blocks >= std::max<index_t>(4 * teams, 32) ? blocks * target.multiprocessors : 0;
}

launch chained_launch(const fusion::plan& whole, const fusion::step& first,
                      const fusion::step& second, const partial_states& partials) {
  const row_shape row = row_shape_of(whole, first, second);
  const int bytes = std::max(state_bytes(first), state_bytes(second));
  launch result{
      .shape = {checked_block_count(partials.per_result), block_threads, block_threads * bytes},
      .summary = fmt::format("one pass for this step and the next, teams of {}", row.team)};
  add_fused_arguments(result.arguments, first);
  add_fused_arguments(result.arguments, second);
  partials.add_to(result.arguments);
  std::vector<int> sources;
  sources.reserve(second.loads.size());
  for (const fusion::access& load : second.loads) sources.push_back(source_in(whole, first, load));
  const pack_widths widths{1, row.width};
  generate_kernel(
      result, whole, first,
      {"chain",
       {"ops/reduce/chained_reduction.cuh"},
       fmt::format("  static constexpr int threads = {}, team = {}, width = {}, runs = {}, "
                   "state_bytes = {};\n  using sources = {};\n",
                   block_threads, row.team, row.width, row.runs, bytes, constants(sources)),
       "chained_reduction<config, fused, second>",
       widths,
       functor_source("second", whole, {&second, 1}, widths)});
  add_definitions(result.kernel, second);
  return result;
}

}  // namespace gx::detail::ops
