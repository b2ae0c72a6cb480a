// Reductions along one axis whose inputs are broadcast, or lie across each other.
#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "fusion/plan/axes.hpp"
#include "fusion/plan/layouts.hpp"
#include "ops/codegen/functor.hpp"
#include "ops/reduce/reduction.hpp"

namespace gx::detail::ops {
namespace {

constexpr int max_shared_bytes = 40 << 10;
constexpr int min_slice_depth = 16;
constexpr int resident_blocks = 2;

int depth_axis(const fusion::step& work) { return work.extents.rank - 3; }

bool is_staged(const fusion::step& work, const fusion::access& load) {
  return load.touches_memory() && load.strides[depth_axis(work)] != 0;
}

// With the reduced axis as the depth, and kept ones as the rows and the columns. The columns are
// those that are written most closely, or a new axis if some input would vary along all three.
std::optional<fusion::step> arranged(const fusion::step& work) {
  std::vector<int> kept;
  std::vector<int> reduced;
  for (int axis = 0; axis < work.extents.rank; ++axis) {
    if (work.extents[axis] > 1) (work.is_reduced(axis) ? reduced : kept).push_back(axis);
  }
  if (reduced.size() != 1 || kept.empty() || kept.size() + 2 > max_rank) return {};
  std::stable_sort(kept.begin(), kept.end(), [&](int a, int b) {
    return std::abs(work.stores[0].to.strides[a]) > std::abs(work.stores[0].to.strides[b]);
  });
  const auto rows = std::find_if(kept.rbegin() + 1, kept.rend(), [&](int axis) {
    return std::none_of(work.loads.begin(), work.loads.end(), [&](const fusion::access& load) {
      return load.touches_memory() && load.strides[reduced[0]] != 0 && load.strides[axis] != 0 &&
             load.strides[kept.back()] != 0;
    });
  });
  if (rows == kept.rend()) {
    const auto longest = std::max_element(
        kept.begin(), kept.end(), [&](int a, int b) { return work.extents[a] < work.extents[b]; });
    std::iter_swap(longest, kept.end() - 1);
    kept.push_back(fusion::new_axis);
  } else {
    std::iter_swap(rows, kept.rbegin() + 1);
  }
  kept.insert(kept.end() - 2, reduced[0]);
  fusion::step result = work;
  select_axes(result, kept);
  per_axis& numbering = result.reducing()->kept.strides;
  numbering = fusion::kept_layout(result.extents, 1U << depth_axis(result)).strides;
  numbering[result.column_axis()] = 1;  // so that a new axis does not count as reduced
  return result;
}

struct tile_shape {
  int rows = 1, runs = 1, width = 1;  // of a thread's patch
  int across = 1;
  int depth = 256;

  int tile_rows() const { return block_threads / across * rows; }
  int tile_columns() const { return across * runs * width; }

  // How much of an input one tile, or one patch, needs at one depth.
  static int line_of(const fusion::step& work, const fusion::access& load, int down, int wide) {
    return (load.strides[work.row_axis()] != 0 ? down : 1) *
           (load.strides[work.column_axis()] != 0 ? wide : 1);
  }
  int in_a_tile(const fusion::step& work, const fusion::access& load) const {
    return line_of(work, load, tile_rows(), tile_columns());
  }
  int in_a_patch(const fusion::step& work, const fusion::access& load) const {
    return line_of(work, load, rows, runs * width);
  }

  // One more pack spreads the lines over the banks.
  int pitch(const fusion::step& work, const fusion::access& load) const {
    const int pack = fusion::max_alignment / size_of(load.type);
    const int line = in_a_tile(work, load);
    return line == 1 ? 1 : int(round_up(line, pack)) + pack;
  }
  int slice_bytes(const fusion::step& work, const fusion::access& load) const {
    return is_staged(work, load) ? depth * pitch(work, load) * size_of(load.type) : 0;
  }
  int shared_bytes(const fusion::step& work) const {
    int bytes = 0;
    for (const fusion::access& load : work.loads) bytes += slice_bytes(work, load);
    return bytes;
  }
  int register_bytes(const fusion::step& work) const {
    int bytes = rows * runs * width * bytes_in_states(work);
    for (const fusion::access& load : work.loads)
      bytes += load.touches_memory() ? in_a_patch(work, load) * size_of(load.type) : 0;
    return bytes;
  }
};

std::optional<tile_shape> tile_shape_of(const fusion::step& work, int max_patch) {
  constexpr int max_instructions = 768;
  constexpr int max_state_bytes = 256;
  constexpr int max_register_bytes = 352;
  const auto power_above = [](index_t value) {
    return int(std::bit_ceil(unsigned(std::min<index_t>(value, block_threads))));
  };
  const int most = int(std::bit_floor(unsigned(std::clamp(
      std::min(max_instructions / program_cost(work), max_state_bytes / bytes_in_states(work)), 2,
      max_patch))));
  tile_shape tile;
  if (work.columns() <= std::min(most, 8)) {
    tile.runs = int(work.columns());  // What the columns share is then computed once.
  } else {
    tile.width = std::min(most / 2, 4);
    tile.runs = most == 64 ? 2 : 1;
    const int needed = power_above(divide_up(work.columns(), tile.runs * tile.width));
    tile.across = std::min(needed, std::max(16, block_threads / power_above(work.rows())));
  }
  tile.rows = std::min(int(std::bit_floor(unsigned(most / (tile.runs * tile.width)))), 8);
  tile.depth = min_slice_depth;
  while (tile.rows > 1 &&
         (tile.tile_rows() / 2 >= work.rows() || tile.shared_bytes(work) > max_shared_bytes ||
          tile.register_bytes(work) > max_register_bytes))
    tile.rows /= 2;
  if (tile.shared_bytes(work) > max_shared_bytes) return {};
  while (tile.depth < 256 && 2 * tile.shared_bytes(work) <= max_shared_bytes) tile.depth *= 2;
  return tile;
}

index_t tiles_of(const fusion::step& work, const tile_shape& tile) {
  return tile_count(work, tile.tile_rows(), tile.tile_columns()) / work.extents[depth_axis(work)];
}

command tiled_command(const fusion::buffer_table& memory, const fusion::step& work,
                      const tile_shape& tile, const partial_states& partials) {
  std::vector<int> offsets, pitches, depth_is_inner;
  int bytes = 0;
  for (const fusion::access& load : work.loads) {
    offsets.push_back(is_staged(work, load) ? bytes : -1);
    pitches.push_back(tile.pitch(work, load));
    depth_is_inner.push_back(
        int(std::abs(load.strides[depth_axis(work)]) <
            std::abs(load.strides[work.row_axis()] + load.strides[work.column_axis()])));
    bytes += tile.slice_bytes(work, load);
  }
  const index_t splits = std::max<index_t>(partials.per_result, 1);
  command result{
      .shape = {checked_block_count(tiles_of(work, tile) * splits), block_threads, bytes},
      .summary = fmt::format("tiles of {}x{}", tile.tile_rows(), tile.tile_columns())};
  add_fused_arguments(result.arguments, work);
  partials.add_to(result.arguments);
  generate_kernel(
      result, memory, work,
      {"tiled",
       {"ops/reduce/tiled_reduction.cuh"},
       fmt::format("  static constexpr int threads = {}, across = {}, rows = {}, runs = {}, "
                   "width = {}, depth = {}, shared_bytes = {};\n"
                   "  static constexpr bool is_split = {};\n  using offsets = {};\n"
                   "  using pitches = {};\n  using depth_is_inner = {};\n",
                   block_threads, tile.across, tile.rows, tile.runs, tile.width, tile.depth, bytes,
                   splits > 1, constants(offsets), constants(pitches), constants(depth_is_inner)),
       "tiled_reduction<config, fused>",
       {1, work.columns() % tile.width == 0 ? tile.width : 1}});
  return result;
}

candidate tiled_candidate(const request& wanted, const fusion::step& work, const tile_shape& tile,
                          index_t splits) {
  constexpr double instructions_to_stage = 8;
  const auto depth = double(divide_up(work.extents[depth_axis(work)], splits));
  double instructions =
      double(program_cost(work) - std::ssize(work.loads)) * tile.tile_rows() * tile.tile_columns();
  double bytes = 0;
  for (const fusion::access& load : work.loads) {
    if (!is_staged(work, load)) continue;
    instructions += instructions_to_stage * tile.in_a_tile(work, load) + block_threads;
    bytes += tile.in_a_tile(work, load) * size_of(load.type);
  }
  cost::demand asked = wanted.demand();
  asked.blocks = double(tiles_of(work, tile) * splits);
  asked.resident = resident_blocks;
  asked.instructions = instructions * depth;
  asked.cached_bytes = std::max(asked.blocks * bytes * depth - asked.memory_bytes, 0.0);
  asked.bytes_in_flight = std::max(bytes, 1.0) * tile.depth *
                          std::min(asked.blocks, 4.0 * wanted.target.multiprocessors);
  cost::estimate time = time_for(asked, wanted.target);
  if (splits > 1) time += finishing_time(work, splits, wanted.target);
  return {time, [work, tile, splits](emitter& out) {
            const partial_states partials =
                splits > 1 ? partial_states::allocate(out.memory, work, splits) : partial_states{};
            command tiles = tiled_command(out.memory, work, tile, partials);
            spread_blocks(tiles.shape, out.target);
            out.add(std::move(tiles));
            finish(out, work, partials);
          }};
}

}  // namespace

candidates tiled_reductions(const request& wanted) {
  const fusion::step& given = wanted.work();
  if (given.is_indexed() || std::any_of(given.stores.begin(), given.stores.end(),
                                        [](const fusion::store& each) { return !each.is_reduced; }))
    return {};
  const std::optional<fusion::step> work = arranged(given);
  candidates found;
  // Smaller tiles and splits of the depth both fill a GPU that few results would not.
  for (const int max_patch : {64, 16, 4}) {
    const std::optional<tile_shape> tile = work ? tile_shape_of(*work, max_patch) : std::nullopt;
    if (!tile) continue;
    const index_t wave = index_t{resident_blocks} * wanted.target.multiprocessors;
    const index_t most = divide_up(work->extents[depth_axis(*work)], min_slice_depth);
    for (const int waves : {0, 1, 2, 4}) {
      found.push_back(
          tiled_candidate(wanted, *work, *tile,
                          std::clamp<index_t>(waves * wave / tiles_of(*work, *tile), 1, most)));
    }
  }
  return found;
}

}  // namespace gx::detail::ops
