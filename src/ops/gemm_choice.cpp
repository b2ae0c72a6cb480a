// The choice of an algorithm is a pure function: enumerate, filter, score.
#include <algorithm>

#include "ops/functor.hpp"
#include "ops/gemm_loops.hpp"

namespace gx::detail::ops {
namespace {

// Rates of an H100. Only their ratios decide anything, and those carry over to other GPUs.
constexpr double launch_nanoseconds = 2000;
constexpr double instructions_per_nanosecond = 220;  // on one multiprocessor
constexpr double memory_bytes_per_nanosecond = 2800;
constexpr double memory_latency_nanoseconds = 1000;

// The copies of a product's operands never take more than this.
constexpr index_t max_copied_bytes = index_t{2} << 30;

struct loop_speed {
  double multiply_adds_per_nanosecond;  // on one multiprocessor
  double tile_nanoseconds;              // to fill and drain the pipeline
};

loop_speed speed_of(main_loop loop, dtype type) {
  const double real_products = is_complex(type) ? 4 : 1;
  switch (loop) {
    case main_loop::wgmma: return {6600.0 / size_of(type), 400};
    case main_loop::split_float: return {3300.0 / 6, 600};
    case main_loop::tensor: return {3600.0 / size_of(type), 2000};
    case main_loop::fp64_tensor: return {250 / real_products, 700};
    case main_loop::simt: return {200, 700};
    case main_loop::tiny: return {100 / real_products, 700};
  }
  __builtin_unreachable();
}

std::vector<gemm_tile> tiles_of(main_loop loop, const gemm_problem& problem) {
  if (uses_wgmma(loop)) return wgmma_tiles(loop, problem);
  return loop == main_loop::tiny ? tiny_tiles(problem) : pipelined_tiles(loop, problem);
}

std::optional<operand_copy> copy_for(main_loop loop, const gemm_problem& problem, side which) {
  if (uses_wgmma(loop)) return wgmma_copy(loop, problem, which);
  return loop == main_loop::tensor ? tensor_loop_copy(problem, which) : std::nullopt;
}

index_t bytes_of(const gemm_operand& operand) {
  return operand.extents.size() * size_of(operand.elements.type);
}

index_t copied_bytes(const gemm_algorithm& algorithm, const fusion::step& work) {
  index_t bytes = 0;
  for (const side which : both_sides) {
    const std::optional<operand_copy>& copy = algorithm.copies[int(which)];
    if (copy) bytes += copy->elements(operand_of(work, which).extents) * size_of(copy->type);
  }
  return bytes;
}

// Halves the step until its copies fit: first its batches, and then the longer of its sides.
std::optional<fusion::step> largest_panel(const gemm_algorithm& algorithm, fusion::step work) {
  constexpr index_t multiple = 256;  // keeps tiles whole, and accesses aligned
  while (copied_bytes(algorithm, work) > max_copied_bytes) {
    int axis = 0;
    while (axis < work.row_axis() && work.extents[axis] == 1) ++axis;
    const bool is_batch = axis < work.row_axis();
    if (!is_batch && work.columns() > work.rows()) axis = work.column_axis();
    if (work.reducing || (!is_batch && work.extents[axis] <= multiple)) return std::nullopt;
    work.extents[axis] = round_up(divide_up(work.extents[axis], 2), is_batch ? 1 : multiple);
  }
  return work;
}

// With the padding that the loop multiplies too.
index_t padded_depth(const gemm_algorithm& algorithm, index_t depth) {
  const int block = algorithm.tile.depth;
  return round_up(depth,
                  algorithm.loop == main_loop::split_float && depth < block ? block / 4 : block);
}

// The totals over the members that the estimate needs.
struct workload {
  index_t clusters = 0;
  double multiply_adds = 0;  // with the padding of tiles
  double bytes = 0;          // that must pass through memory
  double staged_bytes = 0;   // of the operands, in one stage of each tile

  workload(const gemm_problem& problem, const gemm_algorithm& algorithm, dtype multiplied) {
    const gemm_tile& tile = algorithm.tile;
    for (const fusion::step& work : problem.members) {
      const index_t own =
          tile_count(work, tile.rows * tile.cluster_rows, tile.columns * tile.cluster_columns);
      const double tiles = double(own) * tile.cluster_size();
      const index_t lines = std::min<index_t>(tile.rows, work.rows()) +
                            std::min<index_t>(tile.columns, work.columns());
      clusters += own;
      multiply_adds +=
          tiles * tile.rows * tile.columns * double(padded_depth(algorithm, work.product->depth));
      staged_bytes += tiles * double(lines) * tile.depth * size_of(multiplied);
      for (const side which : both_sides) bytes += double(bytes_of(operand_of(work, which)));
      for (const fusion::store& result : work.stores)
        bytes += result.is_reduced ? 0 : double(work.extents.size()) * size_of(result.to.type);
    }
  }
};

double estimate(const gemm_algorithm& algorithm, const gemm_problem& problem) {
  const gemm_tile& tile = algorithm.tile;
  const fusion::step& work = problem.first();
  const dtype multiplied = algorithm.copies[0] ? algorithm.copies[0]->type : work.product->type();
  const loop_speed speed = speed_of(algorithm.loop, multiplied);
  const workload total(problem, algorithm, multiplied);
  const double tiles = double(total.clusters) * tile.cluster_size();
  const index_t places = problem.target.multiprocessors / tile.cluster_size();
  const index_t waves = divide_up(total.clusters * algorithm.slices, places);

  // Blocks that share a multiprocessor hide each other's starts and epilogues.
  const double share =
      algorithm.slices > 1
          ? double(algorithm.slice_depth) / double(padded_depth(algorithm, work.product->depth))
          : 1;
  const double epilogue =
      double(program_cost(work)) * tile.rows * tile.columns / instructions_per_nanosecond;
  const double computing = double(std::max<index_t>(waves, tile.blocks)) *
                           (total.multiply_adds / tiles * share /
                                (speed.multiply_adds_per_nanosecond * tile.efficiency) +
                            (speed.tile_nanoseconds + epilogue) / tile.blocks);

  // Too few blocks cannot keep enough loads in flight.
  const auto resident = double(std::min(total.clusters * algorithm.slices, places * tile.blocks));
  const double in_flight =
      resident * total.staged_bytes / double(total.clusters) * (tile.stages - 1);
  const double moving =
      total.bytes / std::min(memory_bytes_per_nanosecond, in_flight / memory_latency_nanoseconds);

  constexpr double not_overlapped = 0.2;
  double time = std::max(computing, moving) + not_overlapped * std::min(computing, moving);
  for (const side which : both_sides) {
    if (!algorithm.copies[int(which)]) continue;
    time += launch_nanoseconds +
            double(bytes_of(operand_of(work, which))) / memory_bytes_per_nanosecond;
  }
  if (algorithm.slices > 1) time += launch_nanoseconds;
  return time + 2 * double(algorithm.workspace_bytes) / memory_bytes_per_nanosecond;
}

// The fastest way to cut the depth, if there is one that gives idle multiprocessors work.
std::optional<gemm_algorithm> sliced(const gemm_algorithm& whole, const gemm_problem& problem) {
  const fusion::step& work = problem.first();
  const gemm_tile& tile = whole.tile;
  if (problem.is_group() || whole.loop == main_loop::tiny || work.extents.rank == max_rank)
    return std::nullopt;
  const index_t places = problem.target.multiprocessors / tile.cluster_size() * tile.blocks;
  const index_t clusters =
      tile_count(work, tile.rows * tile.cluster_rows, tile.columns * tile.cluster_columns);
  const index_t depth = work.product->depth;
  std::optional<gemm_algorithm> best;
  for (const index_t wanted : {places / 2 / clusters, places / clusters, 2 * places / clusters}) {
    gemm_algorithm candidate = whole;
    candidate.slice_depth =
        round_up(std::max<index_t>(divide_up(depth, std::max<index_t>(wanted, 1)), 2 * tile.depth),
                 tile.depth);
    candidate.slices = divide_up(depth, candidate.slice_depth);
    if (candidate.slices < 2) continue;
    candidate.workspace_bytes += candidate.slices * work.extents.size() *
                                 size_of(fusion::accumulator_type(work.product->type()));
    candidate.estimated_nanoseconds = estimate(candidate, problem);
    if (!best || candidate.estimated_nanoseconds < best->estimated_nanoseconds) best = candidate;
  }
  return best;
}

void add_algorithms(std::vector<gemm_algorithm>& found, main_loop loop,
                    const gemm_problem& problem) {
  const std::vector<gemm_tile> tiles = tiles_of(loop, problem);
  if (tiles.empty()) return;
  gemm_algorithm algorithm{
      loop, {}, {copy_for(loop, problem, side::left), copy_for(loop, problem, side::right)}};
  const std::optional<fusion::step> panel = largest_panel(algorithm, problem.first());
  // A copy would be a further launch.
  if (!panel || (problem.is_group() && (algorithm.copies[0] || algorithm.copies[1]))) return;
  algorithm.panel = panel->extents;
  algorithm.workspace_bytes = copied_bytes(algorithm, *panel);
  const gemm_problem part{
      problem.whole, problem.is_group() ? problem.members : std::span(&*panel, 1), problem.target};
  const double panels = double(problem.first().extents.size()) / double(panel->extents.size());
  for (const gemm_tile& tile : tiles) {
    algorithm.tile = tile;
    algorithm.estimated_nanoseconds = panels * estimate(algorithm, part);
    found.push_back(algorithm);
    if (const auto cut = sliced(algorithm, part))
      found.emplace_back(*cut).estimated_nanoseconds *= panels;
  }
}

}  // namespace

std::vector<gemm_algorithm> gemm_algorithms(const gemm_problem& problem) {
  using enum main_loop;
  std::vector<gemm_algorithm> found;
  for (const main_loop loop : {wgmma, split_float, tensor, fp64_tensor, simt, tiny})
    add_algorithms(found, loop, problem);
  std::stable_sort(found.begin(), found.end(),
                   [](const gemm_algorithm& a, const gemm_algorithm& b) {
                     return a.estimated_nanoseconds < b.estimated_nanoseconds;
                   });
  return found;
}

}  // namespace gx::detail::ops
