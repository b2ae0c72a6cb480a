#include "ops/contraction/gemm_estimate.hpp"

#include <algorithm>

#include "ops/codegen/functor.hpp"

namespace gx::detail::ops {
namespace {

struct loop_speed {
  double multiply_adds_per_nanosecond;  // on one multiprocessor
  double tile_nanoseconds;              // to fill and drain the pipeline
};

loop_speed speed_of(const gemm_algorithm& algorithm, dtype type, index_t depth,
                    const cost::rates& rate) {
  const double real_products = is_complex(type) ? 4 : 1;
  // The tiles' efficiencies allow for doubles at half the rate of floats.
  const double plain = rate.instructions / 1.1 *
                       (real_type(type) == dtype::float64 ? 2 / rate.floats_per_double : 1);
  switch (algorithm.loop) {
    case main_loop::wgmma: return {2 * rate.wgmma / size_of(type), 400};
    case main_loop::split_float: return {rate.wgmma / 6, algorithm.steps(depth) < 4 ? 0.0 : 2500.0};
    case main_loop::tensor: return {2 * rate.mma / size_of(type), 2000};
    case main_loop::fp64_tensor: return {rate.fp64_tensor / real_products, 700};
    case main_loop::simt: return {plain, 700};
    case main_loop::tiny: return {plain / 2 / real_products, 700};
  }
  __builtin_unreachable();
}

// With the padding that the loop multiplies too.
index_t padded_depth(const gemm_algorithm& algorithm, index_t depth) {
  return round_up(depth, algorithm.steps(depth) < 4 ? split_step_depth : algorithm.tile.depth);
}

double bytes_of(const gemm_operand& operand) {
  if (operand.formula == nullptr)
    return double(operand.extents.size()) * size_of(operand.elements.type);
  double bytes = 0;
  for (const fusion::access& load : operand.formula->loads)
    bytes += load.touches_memory() ? fusion::bytes_of(load, operand.formula->extents) : 0;
  return bytes;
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
  // A formula's elements pass through registers, so its loads are not asynchronous.
  return tile.efficiency * (suffers || work.product()->has_formula() ? 0.65 : 1);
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
      if (work.mask) {  // It spares half of a square, but for the tiles on its diagonal.
        const index_t side = std::min(work.rows(), work.columns());
        const index_t square = work.batches() * divide_up(side, rows) * divide_up(side, columns);
        own -= std::max<index_t>(square - divide_up(side, std::min(rows, columns)), 0) / 2;
      }
      const auto depth = double(padded_depth(algorithm, work.product()->depth));
      const double line_bytes =
          double(own * (std::min(rows, work.rows()) + std::min(columns, work.columns()))) *
          element_bytes;
      clusters += own;
      multiply_adds += double(own * rows * columns) * depth;
      staged_bytes += line_bytes * tile.depth;
      cached_bytes += line_bytes * depth;
      for (const side which : both_sides) bytes += bytes_of(operand_of(work, which));
      // Without packs, the SIMT loop writes each sector once for each of a thread's neighbours.
      const int pack = algorithm.loop == main_loop::simt
                           ? 16 / size_of(ir::accumulator_type(work.product()->type()))
                           : 1;
      const int writes = work.columns() % pack == 0 ? 1 : pack;
      for (const fusion::store& result : work.stores)
        bytes +=
            result.is_reduced ? 0 : double(writes * work.extents.size()) * size_of(result.to.type);
    }
  }
};

}  // namespace

cost::estimate multiplying_time(const gemm_algorithm& algorithm, const gemm_problem& problem) {
  const gemm_tile& tile = algorithm.tile;
  const fusion::step& work = problem.first();
  const dtype multiplied = algorithm.copies[0] ? algorithm.copies[0]->type : work.product()->type();
  const loop_speed speed =
      speed_of(algorithm, multiplied, work.product()->depth, problem.target.rate);
  const workload total(problem, algorithm, size_of(multiplied));
  const index_t places = problem.target.multiprocessors / tile.cluster_size();
  const index_t clusters = total.clusters * algorithm.slices;

  double multiply_adds = total.multiply_adds / double(total.clusters * tile.cluster_size());
  if (work.product()->has_triangular() && clusters > places) multiply_adds /= 2;
  if (algorithm.slices > 1)
    multiply_adds = double(algorithm.slice_depth) * tile.rows * tile.columns;
  double instructions = double(program_cost(work)) * tile.rows * tile.columns;
  for (const side which : both_sides) {
    if (const fusion::step* formula = operand_of(work, which).formula)
      instructions +=
          program_cost(*formula) * multiply_adds / (which == side::left ? tile.columns : tile.rows);
  }
  // The main loop hides nearly all of the traffic with L2.
  constexpr double exposed_cache_share = 0.0917;
  const cost::machine& target = problem.target;
  const cost::estimate time = time_for(
      {.memory_bytes = total.bytes,
       .bytes_in_flight = double(std::min(clusters, places * tile.blocks)) * total.staged_bytes /
                          double(total.clusters) * (tile.stages - 1),
       .blocks = double(clusters),
       .cluster_size = tile.cluster_size(),
       .resident = tile.blocks,
       .instructions = instructions,
       .multiply_adds = multiply_adds,
       .multiply_add_rate = speed.multiply_adds_per_nanosecond * efficiency_of(algorithm, work),
       .start_nanoseconds = speed.tile_nanoseconds,
       .serial_nanoseconds = exposed_cache_share * total.cached_bytes / target.rate.cache_bytes},
      target);
  if (algorithm.slices == 1) return time;
  // The slices are written and read again, at about half of the cache's rate if they stay in it.
  const double moved = 2 * double(algorithm.slice_bytes(work));
  const bool stay = moved <= double(target.cache_bytes);
  return time + time_for(stay ? cost::demand{.cached_bytes = 2 * moved}
                              : cost::demand{.memory_bytes = moved},
                         target);
}

cost::estimate copying_time(const gemm_algorithm& algorithm, const fusion::step& work,
                            const shape& panel, const cost::machine& target) {
  const auto panels_along = [&](int axis) {
    return double(work.extents[axis]) / double(panel[axis]);
  };
  const double panels = double(work.extents.size()) / double(panel.size());
  fusion::step part = work;
  part.extents = panel;
  cost::estimate time;
  for (const side which : both_sides) {
    const std::optional<operand_copy>& copy = algorithm.copies[int(which)];
    if (!copy) continue;
    const gemm_operand operand = operand_of(part, which);
    // Successive panels keep a copy that they share, and they go along the columns first.
    const double sharers = which == side::left ? panels_along(work.column_axis())
                           : panel[work.column_axis()] == work.columns()
                               ? panels_along(work.row_axis())
                               : 1;
    cost::estimate copying = time_for(
        {.memory_bytes = bytes_of(operand) + double(copy->bytes(operand.extents))}, target);
    if (copy->zeros(operand.extents) > 0) copying += time_for({}, target);
    time += panels / sharers * copying;
  }
  return time;
}

}  // namespace gx::detail::ops
