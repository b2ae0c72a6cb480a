#include "ops/chained_reduction.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "ops/functor.hpp"

namespace gx::detail::ops {
namespace {

constexpr int block_threads = 256;

bool only_reduces(const fusion::step& work, int axis) {
  return work.reducing && !work.reducing->is_resident && !work.product && !work.sparse &&
         !work.mask && work.extents.rank == 2 && work.is_reduced(axis) &&
         !work.is_reduced(1 - axis) &&
         std::all_of(work.stores.begin(), work.stores.end(),
                     [](const fusion::store& result) { return result.is_reduced; });
}

// Its number among the step's loads and then its stores, or -1.
int source_in(const fusion::plan& whole, const fusion::step& first,
              const fusion::access& elements) {
  std::vector<fusion::access> known = first.loads;
  for (const fusion::store& result : first.stores) known.push_back(result.to);
  const auto found = std::find_if(known.begin(), known.end(), [&](const fusion::access& each) {
    return whole.are_same(each, elements);
  });
  return found == known.end() ? -1 : int(found - known.begin());
}

// Whether all that the second step needs of the first is each row's own results.
bool can_chain(const fusion::plan& whole, const fusion::step& first, const fusion::step& second) {
  if (!only_reduces(first, 1) || !only_reduces(second, 0) || first.extents != second.extents)
    return false;
  for (const fusion::store& result : first.stores) {
    // An output could be an input of the second step under another name.
    if (whole.buffers[result.to.buffer].role != fusion::buffer_role::temporary) return false;
    for (const fusion::access& load : second.loads) {
      if (load.buffer == result.to.buffer && load != result.to) return false;
    }
  }
  argument_block arguments;
  for (const fusion::step* work : {&first, &second}) add_fused_arguments(arguments, *work);
  partial_states{}.add_to(arguments);
  return arguments.bytes() <= argument_block::max_bytes;
}

bool share_a_matrix(const fusion::plan& whole, const fusion::step& first,
                    const fusion::step& second) {
  return std::any_of(second.loads.begin(), second.loads.end(), [&](const fusion::access& load) {
    return load.touches_memory() && load.strides[0] != 0 && load.strides[1] != 0 &&
           source_in(whole, first, load) >= 0;
  });
}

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
  // Teams of four read whole sectors.
  const auto team = index_t(std::bit_ceil(std::uint64_t(
      std::max(divide_up(packs, std::max(most / width, 1)), std::min<index_t>(packs, 4)))));
  return {width, team, int(divide_up(packs, team))};
}

}  // namespace

index_t chained_blocks(const fusion::plan& whole, const fusion::step& first,
                       const fusion::step& second, const architecture& target) {
  if (!can_chain(whole, first, second) || !share_a_matrix(whole, first, second)) return 0;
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
       {"ops/device/chained_reduction.cuh"},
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
