#include "ops/contraction/gemm_estimate.hpp"

#include <algorithm>

#include "ops/codegen/functor.hpp"

namespace gx::detail::ops {
namespace {

// Rates of an H100. Only their ratios decide anything, and those carry over to other GPUs.
constexpr double launch_nanoseconds = 2000;
constexpr double instructions_per_nanosecond = 220;  // on one multiprocessor
constexpr double memory_bytes_per_nanosecond = 2800;
constexpr double memory_latency_nanoseconds = 1000;

struct loop_speed {
  double multiply_adds_per_nanosecond;  // on one multiprocessor
  double tile_nanoseconds;              // to fill and drain the pipeline
};

loop_speed speed_of(const gemm_algorithm& algorithm, dtype type, index_t depth,
                    const device_rates& rates) {
  const double real_products = is_complex(type) ? 4 : 1;
  switch (algorithm.loop) {
    case main_loop::wgmma: return {rates.tensor_share * 6600 / size_of(type), 400};
    case main_loop::split_float:
      return {rates.tensor_share * 3300 / 6, algorithm.steps(depth) < 4 ? 0.0 : 2500.0};
    case main_loop::tensor: return {rates.tensor_share * 3500 / size_of(type), 2000};
    case main_loop::fp64_tensor: return {250 / real_products, 700};
    case main_loop::simt: return {200, 700};
    case main_loop::tiny: return {100 / real_products, 700};
  }
  __builtin_unreachable();
}

// With the padding that the loop multiplies too.
index_t padded_depth(const gemm_algorithm& algorithm, index_t depth) {
  return round_up(depth, algorithm.steps(depth) < 4 ? split_step_depth : algorithm.tile.depth);
}

double bytes_of(const gemm_operand& operand) {
  return double(operand.extents.size()) * size_of(operand.elements.type);
}

// Lines that straddle those of the cache double the requests, which only multicast makes up for.
double efficiency_of(const gemm_algorithm& algorithm, const fusion::step& work) {
  const auto straddles = [&](side which) {
    const gemm_operand operand = operand_of(work, which);
    const int line = operand.depth_is_inner() ? operand.outer_axis() : operand.depth_axis();
    return !algorithm.copies[int(which)] &&
           operand.elements.strides[line] * size_of(operand.elements.type) % 128 != 0;
  };
  const gemm_tile& tile = algorithm.tile;
  const bool suffers = algorithm.loop == main_loop::wgmma && tile.cluster_size() == 1 &&
                       straddles(side::left) && straddles(side::right);
  return tile.efficiency * (suffers ? 0.65 : 1);
}

// The totals over the members.
struct workload {
  index_t clusters = 0;
  double multiply_adds = 0;  // with the padding of tiles
  double bytes = 0;          // that must pass through memory
  double staged_bytes = 0;   // of the operands, in one stage of each tile
  double cached_bytes = 0;   // that all tiles read from L2

  workload(const gemm_problem& problem, const gemm_algorithm& algorithm, int element_bytes) {
    const gemm_tile& tile = algorithm.tile;
    const index_t rows = tile.rows * tile.cluster_rows;
    const index_t columns = tile.columns * tile.cluster_columns;
    for (const fusion::step& work : problem.members) {
      index_t own = tile_count(work, int(rows), int(columns));
      if (work.mask)
        own = std::min(own, divide_up(own + divide_up(work.rows(), std::min(rows, columns)), 2));
      const auto depth = double(padded_depth(algorithm, work.product->depth));
      const double line_bytes =
          double(own * (std::min(rows, work.rows()) + std::min(columns, work.columns()))) *
          element_bytes;
      clusters += own;
      multiply_adds += double(own * rows * columns) * depth;
      staged_bytes += line_bytes * tile.depth;
      cached_bytes += line_bytes * depth;
      for (const side which : both_sides) bytes += bytes_of(operand_of(work, which));
      for (const fusion::store& result : work.stores)
        bytes += result.is_reduced ? 0 : double(work.extents.size()) * size_of(result.to.type);
    }
  }
};

}  // namespace

double multiplying_nanoseconds(const gemm_algorithm& algorithm, const gemm_problem& problem) {
  const gemm_tile& tile = algorithm.tile;
  const fusion::step& work = problem.first();
  const dtype multiplied = algorithm.copies[0] ? algorithm.copies[0]->type : work.product->type();
  const loop_speed speed =
      speed_of(algorithm, multiplied, work.product->depth, problem.target.rates);
  const workload total(problem, algorithm, size_of(multiplied));
  const index_t places = problem.target.multiprocessors / tile.cluster_size();
  const index_t clusters = total.clusters * algorithm.slices;

  double multiply_adds = total.multiply_adds / double(total.clusters * tile.cluster_size());
  if (work.product->has_triangular() && clusters > places) multiply_adds /= 2;
  if (algorithm.slices > 1)
    multiply_adds = double(algorithm.slice_depth) * tile.rows * tile.columns;
  const double epilogue =
      double(program_cost(work)) * tile.rows * tile.columns / instructions_per_nanosecond;
  const double multiplying =
      multiply_adds / (speed.multiply_adds_per_nanosecond * efficiency_of(algorithm, work));
  // Blocks that share a multiprocessor hide each other's starts, and as much of their epilogues as
  // fits beside a main loop.
  const double hidden = std::min(epilogue, multiplying);
  const double computing =
      double(std::max<index_t>(divide_up(clusters, places), tile.blocks)) *
      (multiplying + (speed.tile_nanoseconds + hidden) / tile.blocks + epilogue - hidden);

  // Too few blocks cannot keep enough loads in flight.
  const double in_flight = double(std::min(clusters, places * tile.blocks)) * total.staged_bytes /
                           double(total.clusters) * (tile.stages - 1);
  const double moving =
      total.bytes / std::min(memory_bytes_per_nanosecond, in_flight / memory_latency_nanoseconds);

  // The longer of the two hides most of the shorter, and nearly all of the traffic with L2.
  constexpr double exposed_share = 0.1;
  constexpr double exposed_cache_nanoseconds_per_byte = 1.0 / 60000;
  double time = launch_nanoseconds + std::max(computing, moving) +
                exposed_share * std::min(computing, moving) +
                total.cached_bytes * exposed_cache_nanoseconds_per_byte;
  if (algorithm.slices > 1)
    time +=
        launch_nanoseconds + 2 * double(algorithm.slice_bytes(work)) / memory_bytes_per_nanosecond;
  return time;
}

double copying_nanoseconds(const gemm_algorithm& algorithm, const fusion::step& work,
                           const shape& panel) {
  const auto panels_along = [&](int axis) {
    return double(work.extents[axis]) / double(panel[axis]);
  };
  const double panels = double(work.extents.size()) / double(panel.size());
  fusion::step part = work;
  part.extents = panel;
  double time = 0;
  for (const side which : both_sides) {
    const std::optional<operand_copy>& copy = algorithm.copies[int(which)];
    if (!copy) continue;
    const gemm_operand operand = operand_of(part, which);
    // Successive panels keep a copy that they share, and they go along the columns first.
    const double sharers = which == side::left ? panels_along(work.column_axis())
                           : panel[work.column_axis()] == work.columns()
                               ? panels_along(work.row_axis())
                               : 1;
    time +=
        panels / sharers *
        ((copy->zeros(operand.extents) > 0 ? 2 : 1) * launch_nanoseconds +
         (bytes_of(operand) + double(copy->bytes(operand.extents))) / memory_bytes_per_nanosecond);
  }
  return time;
}

}  // namespace gx::detail::ops
