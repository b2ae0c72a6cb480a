// Reductions of large operands whose axes are in different orders, as in norm(A - A.t()).
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "ops/crossings.hpp"
#include "ops/map/dealing.hpp"
#include "ops/reduce/reduction.hpp"

namespace gx::detail::ops {
namespace {

// Threads should lie along an axis that is kept, so that few of them share a result.
fusion::access leading_load(const fusion::step& work) {
  return std::ranges::max(work.loads, {}, [&](const fusion::access& load) {
    const auto axis = int(std::ranges::find(load.strides, 1) - load.strides.begin());
    const bool is_contiguous = load.touches_memory() && axis < work.extents.rank;
    return std::tuple(is_contiguous && is_whole(work, load),
                      is_contiguous && !work.is_reduced(axis),
                      is_contiguous ? bytes_of(load, work.extents) : 0);
  });
}

// Of the tiles along the axes that are kept.
index_t kept_tiles(const dealing_shape& chosen) {
  const fusion::step& work = chosen.work;
  index_t count = 1;
  for (int axis = 0; axis < work.extents.rank; ++axis) {
    const int in_tile = axis == work.column_axis()    ? chosen.tile_columns
                        : axis == work.row_axis()     ? chosen.tile_rows
                        : axis == work.row_axis() - 1 ? chosen.layers
                                                      : 1;
    if (!work.is_reduced(axis)) count *= divide_up(work.extents[axis], in_tile);
  }
  return count;
}

// The step without the operands that the tiles suit.
fusion::step with_other_operands(const dealing_shape& chosen) {
  fusion::step work = chosen.work;
  const int lanes = chosen.writes_layers_first ? work.row_axis() - 1 : work.column_axis();
  for (std::size_t i = 0; i < work.loads.size(); ++i) {
    if ((chosen.dealt >> i & 1) != 0 || work.loads[i].strides[lanes] == 1)
      work.loads[i].strides = {};
  }
  for (fusion::store& result : work.stores) {
    if (result.to.strides[lanes] == 1) result.to.strides = {};
  }
  return work;
}

// How many blocks share a result. Each leaves its states one by one, so there must be few of those.
index_t splits_of(const dealing_shape& chosen, const cost::machine& target) {
  constexpr index_t blocks_on_a_multiprocessor = 12, min_tiles = 4, min_elements_in_a_state = 64;
  const index_t kept = kept_tiles(chosen);
  const index_t length = chosen.work.extents.size() / chosen.work.kept_count();
  return std::max<index_t>(
      std::min({blocks_on_a_multiprocessor * target.multiprocessors / kept,
                chosen.tiles() / kept / min_tiles, length / min_elements_in_a_state}),
      1);
}

// Of each thread, as it combines and writes its states.
double closing_instructions(const dealing_shape& chosen) {
  constexpr double for_a_step = 30;
  const fusion::step& work = chosen.work;
  const int across = std::min(chosen.tile_columns, chosen.threads_in_layer);
  const int down = chosen.threads_in_layer / across;
  double states = 1, sharers = 1;
  for (const auto& [axis, threads, length] :
       {std::tuple(work.column_axis(), across, chosen.tile_columns),
        std::tuple(work.row_axis(), down, chosen.tile_rows)}) {
    if (work.is_reduced(axis)) {
      sharers *= threads;
    } else {
      states *= double(length) / threads;
    }
  }
  if (chosen.layers > 1 && work.is_reduced(work.row_axis() - 1)) sharers *= chosen.layers;
  return for_a_step * states * (1 + std::ceil(std::log2(sharers)));
}

command dealt_command(const fusion::buffer_table& memory, const dealing_shape& chosen,
                      const partial_states& partials) {
  const fusion::step& work = chosen.work;
  command result{
      .shape = {checked_block_count(kept_tiles(chosen) * std::max<index_t>(partials.per_result, 1)),
                chosen.threads(),
                std::max(chosen.shared_bytes(), chosen.threads() * state_bytes(work))},
      .summary = "transposing and reducing, " + chosen.summary()};
  add_fused_arguments(result.arguments, work);
  partials.add_to(result.arguments);
  generate_kernel(result, memory, work,
                  {"reduce_dealt",
                   {"ops/reduce/dealt_reduction.cuh"},
                   chosen.config() + fmt::format("  static constexpr int state_bytes = {};\n"
                                                 "  static constexpr bool is_split = {};\n",
                                                 state_bytes(work), partials.per_result > 0),
                   "dealt_reduction<config, fused>"});
  return result;
}

}  // namespace

std::optional<candidate> dealt_reduction(const request& wanted) {
  constexpr index_t min_elements = 1 << 21;  // fewer are not worth a kernel for their shape of tile
  constexpr int max_state_bytes = 40;        // A thread may have one for each of its elements.
  const fusion::step& work = wanted.work();
  if (work.extents.size() < min_elements || work.is_indexed() || !crossing_axis(work) ||
      state_bytes(work) > max_state_bytes ||
      !std::ranges::all_of(work.stores, &fusion::store::is_reduced))
    return std::nullopt;
  const std::optional<dealing_shape> chosen = dealing_for(work, leading_load(work));
  if (!chosen) return std::nullopt;
  const fusion::step& tiled = chosen->work;
  // Large states are cheap only where several elements of a patch join them at once.
  if (bytes_in_states(work) > 8 && !tiled.is_reduced(tiled.row_axis())) return std::nullopt;
  const index_t splits = splits_of(*chosen, wanted.target);
  cost::demand asked = chosen->demand(wanted);
  add_crossings(asked, with_other_operands(*chosen));
  const auto blocks = double(kept_tiles(*chosen) * splits);
  asked.instructions += closing_instructions(*chosen) * chosen->threads() * blocks / asked.blocks;
  // A block loads a tile, and then works on it before it loads the next.
  asked.bytes_in_flight =
      std::min(asked.bytes_in_flight, asked.memory_bytes * blocks / double(2 * chosen->tiles()));
  cost::estimate time = time_for(asked, wanted.target);
  if (splits > 1) time += finishing_time(work, splits, wanted.target);
  return candidate{time, [chosen, splits](emitter& out) {
                     const partial_states partials =
                         splits > 1 ? partial_states::allocate(out.memory, chosen->work, splits)
                                    : partial_states{};
                     out.add(dealt_command(out.memory, *chosen, partials));
                     finish(out, chosen->work, partials);
                   }};
}

}  // namespace gx::detail::ops
