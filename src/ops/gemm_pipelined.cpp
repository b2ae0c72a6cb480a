// Launches of device/gemm_pipeline.cuh, with the SIMT loop or the fp64 tensor-core loop.
#include <fmt/format.h>

#include "fusion/axes.hpp"
#include "ops/functor.hpp"
#include "ops/gemm.hpp"

namespace gx::detail::ops {
namespace {

// rows, columns, depth, efficiency, warps down and across, stages, depth of a step, blocks
std::vector<gemm_tile> fp64_tensor_tiles(dtype type) {
  if (type == dtype::float64) {
    return {{128, 128, 32, 0.96, 4, 2, 3, 8},
            {128, 64, 16, 0.955, 2, 2, 4, 8, 2},
            {128, 64, 32, 0.90, 4, 2, 4, 4},
            {64, 64, 16, 0.86, 2, 2, 2, 4, 4},
            {32, 32, 32, 0.65, 2, 2, 4, 8}};
  }
  return {{128, 128, 32, 0.95, 2, 4, 4, 4},
          {128, 64, 32, 0.91, 4, 2, 3, 4},
          {64, 64, 16, 0.86, 2, 2, 2, 4, 4},
          {32, 32, 32, 0.70, 2, 2, 4, 8}};
}

std::vector<gemm_tile> simt_tiles(dtype type, const architecture& target) {
  const int stages = target.has_async_copy() ? 3 : 2;
  switch (size_of(fusion::accumulator_type(type))) {
    case 4: return {{128, 128, 8, 0.85, 4, 2, stages}, {64, 64, 16, 0.55, 4, 2, stages}};
    case 8: return {{128, 64, 8, 0.40, 4, 2, stages}, {32, 32, 16, 0.20, 2, 2, stages}};
    default: return {{64, 64, 8, 0.10, 4, 2, 2}};
  }
}

// Mirrors the `tile` of each loop, and the kernel asserts that it does.
int shared_bytes(main_loop loop, const gemm_tile& tile, const fusion::step& work) {
  const dtype type = work.product->left.type;
  const auto operand_bytes = [&](const gemm_operand& operand, int extent) {
    if (loop == main_loop::simt) {
      const int padding = operand.depth_is_inner() ? 16 : 0;
      return tile.depth * (extent * size_of(fusion::accumulator_type(type)) + padding);
    }
    const int padding = operand.depth_is_inner() ? 4 * extent : 8 * tile.depth;
    return (extent * tile.depth + (type == dtype::float32 ? padding : 0)) * size_of(type);
  };
  return tile.stages * (operand_bytes(left_operand(work), tile.rows) +
                        operand_bytes(right_operand(work), tile.columns));
}

// How one operand is fetched: the device's operand_format, and what it refers to.
struct operand_source {
  std::string format;
  std::string functor;
};

operand_source add_formula(launch& result, const fusion::plan& whole, const gemm_operand& operand,
                           std::string_view name, int most) {
  fusion::step formula = *operand.formula;
  if (!operand.depth_is_inner()) fusion::select_axes(formula, {1, 0});
  int width = std::min(most, widest_pack(formula));
  if (formula.columns() % width != 0) width = 1;
  add_fused_arguments(result.arguments, formula);
  return {
      fmt::format("operand_format<{}, true, {}, false, {}>", operand.depth_is_inner(), width, name),
      functor_source(name, whole, formula, {1, width}) + "\n"};
}

operand_source add_operand(launch& result, const fusion::plan& whole, const gemm_operand& operand,
                           std::string_view name, int extent, const gemm_algorithm& algorithm,
                           const architecture& target) {
  const dtype type = operand.elements.type;
  const bool is_simt = algorithm.loop == main_loop::simt;
  const dtype shared_type = is_simt ? fusion::accumulator_type(type) : type;
  int width =
      std::min(16 / size_of(shared_type), extent * algorithm.tile.depth / result.shape.threads);
  if (operand.formula != nullptr) return add_formula(result, whole, operand, name, width);

  result.arguments.add_operand(operand.elements, operand.extents.rank);
  const bool asynchronous = target.has_async_copy() && shared_type == type &&
                            whole.alignment_of(operand.elements) >= size_of(type);
  // An asynchronous copy cannot transpose a pack.
  if (!is_packable(whole, operand.elements, operand.inner_axis(), width) ||
      operand.extents[operand.inner_axis()] % width != 0 ||
      (asynchronous && is_simt && operand.depth_is_inner())) {
    width = 1;
  }
  return {fmt::format("operand_format<{}, {}, {}, {}>", operand.depth_is_inner(),
                      operand.elements.strides[operand.inner_axis()] == 1, width, asynchronous)};
}

// A kernel that starts early takes whichever places come free first, which can put several of its
// blocks on one multiprocessor and none on another. Asking for more shared memory forbids that.
void spread_blocks(jit::launch_shape& shape, const architecture& target) {
  if (!target.has_early_start()) return;
  const auto share = int(divide_up<index_t>(shape.blocks, target.multiprocessors));
  shape.shared_bytes =
      std::max(shape.shared_bytes, target.shared_bytes_per_block / (share + 1) + 1024);
}

// How many blocks share a row of tiles whose epilogue reduces: as few as still give even waves.
index_t splits_of_a_row(const fusion::step& work, const gemm_tile& tile,
                        const architecture& target) {
  constexpr index_t min_waves = 32;
  const index_t rows_of_tiles = work.batches() * divide_up(work.rows(), tile.rows);
  return std::min(divide_up(work.columns(), tile.columns),
                  divide_up(min_waves * target.multiprocessors, rows_of_tiles));
}

index_t block_count(const fusion::step& work, const gemm_tile& tile, const architecture& target) {
  if (!work.reducing) return tile_count(work, tile.rows, tile.columns);
  return work.batches() * divide_up(work.rows(), tile.rows) * splits_of_a_row(work, tile, target);
}

}  // namespace

index_t pipelined_states_per_result(const fusion::step& work, const gemm_tile& tile,
                                    const architecture& target) {
  const index_t warps_down =
      work.is_reduced(work.row_axis()) ? divide_up(work.rows(), tile.rows) * tile.warps_down : 1;
  return warps_down * splits_of_a_row(work, tile, target) * tile.warps_across;
}

std::vector<gemm_tile> pipelined_tiles(main_loop loop, const fusion::step& work,
                                       const architecture& target) {
  const dtype type = work.product->left.type;
  std::vector<gemm_tile> tiles;
  if (loop == main_loop::simt) {
    tiles = simt_tiles(type, target);
  } else if ((type == dtype::float64 && target.has_fp64_tensor_cores()) ||
             (type == dtype::float32 && target.has_fp64_as_fast_as_fp32())) {
    tiles = fp64_tensor_tiles(type);
  }
  std::erase_if(tiles, [&](const gemm_tile& tile) {
    // The inputs of a formula wait in registers, of which the largest tiles leave none.
    const bool is_largest = loop == main_loop::fp64_tensor &&
                            tile.rows * tile.columns > 1024 * tile.warps_down * tile.warps_across;
    return shared_bytes(loop, tile, work) > target.shared_bytes_per_block ||
           (work.product->has_formula() && is_largest);
  });
  return tiles;
}

launch pipelined_launch(const fusion::plan& whole, const fusion::step& work,
                        const gemm_algorithm& algorithm, const architecture& target,
                        const partial_states& partials) {
  const gemm_tile& tile = algorithm.tile;
  const gemm_operand left = left_operand(work);
  const gemm_operand right = right_operand(work);
  const dtype accumulator = fusion::accumulator_type(left.elements.type);
  const bool is_simt = algorithm.loop == main_loop::simt;

  launch result;
  result.shape = {.blocks = checked_block_count(block_count(work, tile, target)),
                  .threads = 32 * tile.warps_down * tile.warps_across,
                  .shared_bytes = shared_bytes(algorithm.loop, tile, work)};
  add_fused_arguments(result.arguments, work);
  const operand_source left_source =
      add_operand(result, whole, left, "left_formula", tile.rows, algorithm, target);
  const operand_source right_source =
      add_operand(result, whole, right, "right_formula", tile.columns, algorithm, target);
  result.arguments.add(work.product->depth);
  if (work.reducing) partials.add_to(result.arguments);

  // Two blocks on a multiprocessor hide each other's barriers, but halve the registers.
  const bool pairs_up = is_simt && size_of(left.elements.type) == 4 && is_light(work) &&
                        !work.reducing && work.loads.size() <= 2;
  const std::string config = fmt::format(
      R"(  using element = {};
  using accumulator = {};
  using left = {};
  using right = {};
  static constexpr int tile_rows = {}, tile_columns = {}, tile_depth = {}, step_depth = {};
  static constexpr int warps_down = {}, warps_across = {}, stages = {}, min_blocks = {};
)",
      device_type_name(left.elements.type), device_type_name(accumulator), left_source.format,
      right_source.format, tile.rows, tile.columns, tile.depth, tile.step_depth, tile.warps_down,
      tile.warps_across, tile.stages, pairs_up ? 2 : tile.blocks);
  const int width = is_simt ? 16 / size_of(accumulator) : 2;
  const std::string_view loop = is_simt ? "simt_loop<config>" : "fp64_tensor_loop<config>";
  skeleton chosen{is_simt ? "gemm_simt" : "gemm_fp64_tensor",
                  {is_simt ? "ops/device/loop_simt.cuh" : "ops/device/loop_fp64_tensor.cuh"},
                  config,
                  fmt::format("pipelined_gemm<config, {}, fused>", loop),
                  {1, work.columns() % width == 0 ? width : 1},
                  left_source.functor + right_source.functor};
  if (work.reducing) {
    chosen.headers.emplace_back("ops/device/epilogue_reduction.cuh");
    chosen.instantiation =
        fmt::format("reducing_gemm<{}, config, {}, fused>", chosen.instantiation, loop);
  }
  generate_kernel(result, whole, work, chosen);
  spread_blocks(result.shape, target);
  return result;
}

}  // namespace gx::detail::ops
