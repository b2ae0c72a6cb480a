// Launches of contraction/tiny/gemm_tiny.cuh.
#include <fmt/format.h>

#include <algorithm>

#include "ops/codegen/functor.hpp"
#include "ops/contraction/gemm_loops.hpp"

namespace gx::detail::ops {

std::vector<gemm_tile> tiny_tiles(const gemm_problem& problem) {
  const fusion::step& work = problem.first();
  if (problem.is_group || work.batches() == 1 || work.reducing()) return {};
  // rows, columns, depth, efficiency, lanes down and across, stages, 1, teams on a multiprocessor
  constexpr std::array<gemm_tile, 4> tiles{{{4, 4, 4, 1, 2, 2, 2, 1, 256},
                                            {8, 8, 8, 1, 4, 4, 2, 1, 96},
                                            {16, 16, 16, 1, 4, 8, 2, 1, 32},
                                            {32, 32, 16, 1, 4, 8, 2, 1, 16}}};
  for (const gemm_tile& tile : tiles) {
    if (std::max(work.rows(), work.columns()) <= tile.rows) return {tile};
  }
  return {};
}

command tiny_command(const gemm_job& job) {
  const fusion::step& work = job.first();
  const gemm_tile& tile = job.algorithm.tile;
  const dtype accumulator = ir::accumulator_type(job.product().type());
  const int pack = 16 / size_of(accumulator);
  const int team = tile.warps_down * tile.warps_across;

  command result;
  add_fused_arguments(result.arguments, work);
  std::string formats;
  int team_size = pack;  // mirrors the kernel's, which asserts that it does
  for (const side which : both_sides) {
    const operand_format format = operand_format::in_memory(job, which, accumulator, pack, false);
    const int length = format.depth_is_inner ? tile.depth : tile.rows;
    team_size += tile.rows * tile.depth / length * (length + (length > 2 * pack ? pack : 0));
    formats += format.source(which);
    result.arguments.add_operand(operand_of(work, which).elements, work.extents.rank);
  }
  job.add_depth(result.arguments, work);

  const int threads = tile.rows == 32 ? 64 : 128;
  result.shape = {checked_block_count(divide_up(work.batches(), threads / team)), threads,
                  threads / team * team_size * size_of(accumulator)};
  const std::string config = fmt::format(
      R"(  using accumulator = {};
{}  static constexpr int tile_rows = {}, tile_columns = {}, tile_depth = {};
  static constexpr int threads = {}, lanes_down = {}, lanes_across = {};
)",
      device_type_name(accumulator), formats, tile.rows, tile.columns, tile.depth, threads,
      tile.warps_down, tile.warps_across);
  generate_kernel(result, job.memory, work,
                  {"gemm_tiny",
                   {"ops/contraction/tiny/gemm_tiny.cuh"},
                   config,
                   "tiny_gemm<config, fused>",
                   {1, job.store_width(2)}});
  return result;
}

}  // namespace gx::detail::ops
