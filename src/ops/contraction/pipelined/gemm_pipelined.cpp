// Launches of contraction/pipelined/gemm_pipeline.cuh, with any of its three main loops.
#include <fmt/format.h>

#include "fusion/plan/axes.hpp"
#include "ops/codegen/functor.hpp"
#include "ops/contraction/gemm_loops.hpp"

namespace gx::detail::ops {
namespace {

// rows, columns, depth, efficiency, warps down and across, stages, depth of a step, blocks
std::vector<gemm_tile> fp64_tensor_tiles(dtype type) {
  switch (type) {
    case dtype::float64:
      return {{128, 128, 32, 0.92, 4, 2, 3, 8},   {128, 64, 16, 0.955, 2, 2, 4, 8, 2},
              {64, 128, 16, 0.95, 2, 2, 4, 8, 2}, {128, 64, 32, 0.90, 4, 2, 4, 4},
              {64, 64, 16, 0.86, 2, 2, 2, 4, 4},  {32, 32, 32, 0.65, 2, 2, 4, 8},
              {16, 128, 16, 0.55, 1, 4, 4, 8, 2}, {128, 16, 16, 0.55, 4, 1, 4, 8, 2},
              {128, 32, 16, 0.75, 4, 1, 2, 4, 4}, {32, 128, 16, 0.75, 1, 4, 2, 4, 4},
              {16, 16, 16, 0.30, 1, 1, 4, 8, 8}};
    case dtype::float32:
      return {{128, 128, 32, 0.95, 2, 4, 4, 4},   {128, 64, 32, 0.91, 4, 2, 3, 4},
              {64, 128, 32, 0.905, 2, 4, 3, 4},   {64, 64, 16, 0.86, 2, 2, 2, 4, 4},
              {32, 32, 32, 0.70, 2, 2, 4, 8},     {16, 128, 32, 0.55, 1, 4, 4, 8, 2},
              {128, 16, 32, 0.55, 4, 1, 4, 8, 2}, {16, 16, 32, 0.30, 1, 1, 4, 8, 8}};
    default:
      return {{64, 32, 16, 0.98, 4, 1, 3, 4, 3},
              {32, 64, 16, 0.97, 2, 2, 3, 4, 3},
              {32, 32, 16, 0.94, 2, 2, 3, 4, 2}};
  }
}

std::vector<gemm_tile> tensor_tiles(dtype type, const cost::machine& target) {
  const int line = 128 / size_of(type);
  if (!target.has_async_copy())
    return {{128, 128, line / 2, 0.8, 2, 4, 2}, {64, 64, line / 2, 0.5, 2, 2, 2, 1, 2}};
  return {{128, 256, line, 1.0, 2, 4, 3},
          {128, 128, line / 2, 0.98, 2, 2, 3, 1, 2},
          {64, 64, line, 0.65, 2, 2, 3, 1, 2},
          {16, 128, line, 0.25, 1, 4, 4, 1, 2},
          {16, 16, 2 * line, 0.1, 1, 1, 3, 1, 8}};
}

std::vector<gemm_tile> simt_tiles(dtype type, const cost::machine& target) {
  const int stages = target.has_async_copy() ? 3 : 2;
  switch (size_of(ir::accumulator_type(type))) {
    case 4: return {{128, 128, 8, 0.85, 4, 2, stages}, {64, 64, 16, 0.55, 4, 2, stages}};
    case 8: return {{128, 64, 8, 0.20, 4, 2, stages}, {32, 32, 16, 0.10, 2, 2, stages}};
    default: return {{64, 64, 8, 0.10, 4, 2, 2}};
  }
}

bool has_most_sums(const gemm_tile& tile, dtype type) {
  return tile.rows * tile.columns >
         (is_complex(type) ? 512 : 1024) * tile.warps_down * tile.warps_across;
}

// The type that the loop holds in shared memory.
dtype shared_type(main_loop loop, dtype operand, const cost::machine& target) {
  if (loop == main_loop::simt) return ir::accumulator_type(operand);
  const bool is_fp8 = is_floating(operand) && size_of(operand) == 1;
  return is_fp8 && !target.has_fp8_tensor_cores() ? dtype::float16 : operand;
}

// Mirrors the `tile` of each loop, and the kernel asserts that it does.
int shared_bytes(main_loop loop, const gemm_tile& tile, const gemm_problem& problem) {
  const int size = size_of(shared_type(loop, problem.product().type(), problem.target));
  int bytes = (tile.rows + tile.columns) * tile.depth * size;
  for (const side which : both_sides) {
    const bool depth_is_inner = operand_of(problem.first(), which).depth_is_inner();
    const int extent = which == side::left ? tile.rows : tile.columns;
    if (loop == main_loop::simt && depth_is_inner) bytes += 16 * tile.depth;
    if (loop == main_loop::fp64_tensor && size != 8)
      bytes += depth_is_inner ? 4 * size * extent : 32 * tile.depth;
  }
  return tile.stages * bytes;
}

// With the axes (line, along).
fusion::step oriented_formula(const gemm_operand& operand) {
  fusion::step formula = *operand.formula;
  if (!operand.depth_is_inner()) fusion::select_axes(formula, {1, 0});
  return formula;
}

// Appends the definition of the operand's formula, if it has one.
operand_format format_of(const gemm_job& job, side which, std::string& definitions) {
  const gemm_tile& tile = job.algorithm.tile;
  const gemm_operand operand = operand_of(job.first(), which);
  const dtype type = shared_type(job.algorithm.loop, operand.elements.type, job.target);
  const int elements = (which == side::left ? tile.rows : tile.columns) * tile.depth;
  int width = std::min(16 / size_of(type), elements / (32 * tile.warps_down * tile.warps_across));
  if (operand.formula == nullptr) {
    operand_format format =
        operand_format::in_memory(job, which, type, width, job.algorithm.loop == main_loop::simt);
    if (job.algorithm.copies[int(which)]) format.width = width;  // Zeros fill its last packs.
    return format;
  }

  const fusion::step formula = oriented_formula(operand);
  const std::string name = which == side::left ? "left_formula" : "right_formula";
  width = std::min(width, widest_pack(formula));
  if (formula.columns() % width != 0) width = 1;
  definitions += functor_source(name, job.memory, {&formula, 1}, {1, width}) + "\n";
  return {.element = operand.elements.type,
          .depth_is_inner = operand.depth_is_inner(),
          .width = width,
          .formula = name};
}

argument_block arguments_for(const gemm_job& job, const fusion::step& work) {
  argument_block arguments;
  add_fused_arguments(arguments, work);
  for (const side which : both_sides) {
    const gemm_operand operand = operand_of(work, which);
    if (operand.formula != nullptr) {
      add_fused_arguments(arguments, oriented_formula(operand));
    } else {
      arguments.add_operand(operand.elements, operand.extents.rank);
    }
  }
  job.add_depth(arguments, work);
  if (work.reducing()) job.partials.add_to(arguments);
  return arguments;
}

skeleton loop_skeleton(const gemm_job& job) {
  switch (job.algorithm.loop) {
    case main_loop::tensor: {
      const tensor_summation summation(job.product());
      return {"gemm_mma",
              {"ops/contraction/pipelined/loop_tensor.cuh"},
              fmt::format("  using partial = {};\n  static constexpr bool promotes = {};\n",
                          summation.partial, summation.promotes),
              "tensor_loop<config>",
              {1, job.store_width(2)}};
    }
    case main_loop::fp64_tensor:
      return {
          "gemm_fp64_tensor",
          {"ops/contraction/pipelined/loop_fp64_tensor.cuh"},
          fmt::format("  static constexpr int step_depth = {};\n", job.algorithm.tile.step_depth),
          is_complex(job.product().type()) ? "complex_tensor_loop<config>"
                                           : "fp64_tensor_loop<config>",
          {1, job.store_width(2)}};
    default:
      return {"gemm_simt",
              {"ops/contraction/pipelined/loop_simt.cuh"},
              "",
              "simt_loop<config>",
              {1, job.store_width(16 / size_of(ir::accumulator_type(job.product().type())))}};
  }
}

// How many blocks share a row of tiles whose epilogue reduces: as few as still give even waves.
index_t splits_of_a_row(const fusion::step& work, const gemm_tile& tile,
                        const cost::machine& target) {
  constexpr index_t min_waves = 32;
  const index_t rows_of_tiles = work.batches() * divide_up(work.rows(), tile.rows);
  return std::min(divide_up(work.columns(), tile.columns),
                  divide_up(min_waves * target.multiprocessors, rows_of_tiles));
}

index_t block_count(const fusion::step& work, const gemm_tile& tile, const cost::machine& target) {
  if (!work.reducing()) return tile_count(work, tile.rows, tile.columns);
  return work.batches() * divide_up(work.rows(), tile.rows) * splits_of_a_row(work, tile, target);
}

}  // namespace

index_t pipelined_states_per_result(const fusion::step& work, const gemm_tile& tile,
                                    const cost::machine& target) {
  const index_t warps_down =
      work.is_reduced(work.row_axis()) ? divide_up(work.rows(), tile.rows) * tile.warps_down : 1;
  return warps_down * splits_of_a_row(work, tile, target) * tile.warps_across;
}

std::vector<gemm_tile> pipelined_tiles(main_loop loop, const gemm_problem& problem) {
  const cost::machine& target = problem.target;
  const fusion::product_term& product = problem.product();
  const dtype type = product.type();
  std::vector<gemm_tile> tiles;
  if (loop == main_loop::simt) {
    tiles = simt_tiles(type, target);
  } else if (loop == main_loop::tensor) {
    const bool is_newer = type == dtype::bfloat16 || type == dtype::float32;
    if (suits_tensor_cores(product) && (!is_newer || target.has_bfloat16_tensor_cores()))
      tiles = tensor_tiles(shared_type(loop, type, target), target);
  } else if ((real_type(type) == dtype::float64 && target.has_fp64_tensor_cores()) ||
             (real_type(type) == dtype::float32 && target.has_fp64_as_fast_as_fp32())) {
    tiles = fp64_tensor_tiles(type);
  }
  // Loading element by element takes more registers than the tiles with the most sums have left.
  const auto loads_packs = [&](side which) {
    return operand_format::in_memory(problem, which, type, 16 / size_of(type), false).width > 1;
  };
  if (loop == main_loop::fp64_tensor && !is_complex(type) &&
      !(loads_packs(side::left) && loads_packs(side::right))) {
    for (gemm_tile& tile : tiles) tile.efficiency *= has_most_sums(tile, type) ? 0.85 : 1;
  }
  std::erase_if(tiles, [&](const gemm_tile& tile) {
    // The inputs of a formula wait in registers, of which the largest and the thinnest tiles leave
    // too few.
    const bool is_tight = loop == main_loop::fp64_tensor
                              ? has_most_sums(tile, type) || std::min(tile.rows, tile.columns) == 16
                              : loop == main_loop::tensor && has_most_sums(tile, type);
    return shared_bytes(loop, tile, problem) > target.shared_bytes_per_block ||
           (product.has_formula() && is_tight);
  });
  return tiles;
}

std::optional<operand_copy> tensor_loop_copy(const gemm_problem& problem, side which) {
  const gemm_operand operand = operand_of(problem.first(), which);
  if (operand.formula != nullptr) return std::nullopt;
  const dtype type = shared_type(main_loop::tensor, operand.elements.type, problem.target);
  const int pack = 16 / size_of(type);
  const bool depth_is_inner = operand.depth_is_inner() || size_of(type) != 2;
  const bool is_readable =
      type == operand.elements.type && depth_is_inner == operand.depth_is_inner() &&
      operand_format::in_memory(problem, which, type, pack, false).width == pack;
  return is_readable
             ? std::nullopt
             : std::optional(operand_copy{
                   .type = type, .depth_is_inner = depth_is_inner, .has_whole_packs = true});
}

command pipelined_command(const gemm_job& job) {
  const gemm_tile& tile = job.algorithm.tile;
  const fusion::step& work = job.first();
  command result;
  const index_t blocks = job.set_arguments(
      result, [&](const fusion::step& member) { return arguments_for(job, member); },
      [&](const fusion::step& member) { return block_count(member, tile, job.target); });
  result.shape = {std::uint32_t(blocks), 32 * tile.warps_down * tile.warps_across,
                  shared_bytes(job.algorithm.loop, tile, job)};

  // Two blocks on a multiprocessor hide each other's barriers, but halve the registers.
  const bool pairs_up = job.algorithm.loop == main_loop::simt &&
                        size_of(job.product().type()) == 4 && is_light(work) && !work.reducing() &&
                        work.loads.size() <= 2;
  skeleton chosen = loop_skeleton(job);
  chosen.config += job.depth_config();
  for (const side which : both_sides)
    chosen.config += format_of(job, which, chosen.preamble).source(which);
  chosen.config += fmt::format(
      R"(  using accumulator = {};
  static constexpr int tile_rows = {}, tile_columns = {}, tile_depth = {};
  static constexpr int warps_down = {}, warps_across = {}, stages = {}, min_blocks = {};
  static constexpr bool trades_sums = {};
)",
      device_type_name(ir::accumulator_type(job.product().type())), tile.rows, tile.columns,
      tile.depth, tile.warps_down, tile.warps_across, tile.stages, pairs_up ? 2 : tile.blocks,
      job.algorithm.loop != main_loop::simt && job.trades_sums());
  const std::string loop = chosen.instantiation;
  chosen.instantiation = fmt::format("pipelined_gemm<config, {}, fused>", loop);
  if (work.reducing()) {
    chosen.headers.emplace_back("ops/contraction/pipelined/epilogue_reduction.cuh");
    chosen.instantiation =
        fmt::format("reducing_gemm<{}, config, {}, fused>", chosen.instantiation, loop);
  } else if (job.is_group) {
    chosen.headers.emplace_back("ops/contraction/pipelined/gemm_group.cuh");
    chosen.instantiation = fmt::format("grouped_gemm<{}>", chosen.instantiation);
  }
  generate_kernel(result, job.memory, job.members, chosen);
  spread_blocks(result.shape, job.target);
  return result;
}

}  // namespace gx::detail::ops
