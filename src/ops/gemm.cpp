// The choice of an algorithm is a pure function: enumerate, filter, score.
#include "ops/gemm.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "fusion/axes.hpp"
#include "ops/functor.hpp"

namespace gx::detail::ops {
namespace {

// Rates of an H100. Only their ratios decide anything, and those carry over to other GPUs.
constexpr double launch_nanoseconds = 1500;
constexpr double instructions_per_nanosecond = 220;  // on one multiprocessor
constexpr double memory_bytes_per_nanosecond = 2500;

struct loop_properties {
  std::string_view name;
  double multiply_adds_per_nanosecond;  // on one multiprocessor
  double tile_nanoseconds;              // to fill and drain the pipeline
};

loop_properties properties_of(main_loop loop) {
  switch (loop) {
    case main_loop::wgmma: return {"wgmma", 3300, 400};
    case main_loop::fp64_tensor: return {"fp64 tensor cores", 250, 700};
    case main_loop::simt: return {"SIMT", 200, 700};
  }
  __builtin_unreachable();
}

double estimate(const gemm_algorithm& algorithm, const fusion::step& work,
                const architecture& target) {
  const gemm_tile& tile = algorithm.tile;
  const loop_properties loop = properties_of(algorithm.loop);
  const index_t clusters =
      tile_count(work, tile.rows * tile.cluster_rows, tile.columns * tile.cluster_columns);
  const index_t waves =
      divide_up(clusters, target.multiprocessors / (tile.cluster_rows * tile.cluster_columns));
  const double multiply_adds =
      double(round_up(work.product->depth, tile.depth)) * tile.rows * tile.columns;
  // Blocks that share a multiprocessor hide each other's starts and epilogues.
  const double epilogue =
      double(program_cost(work)) * tile.rows * tile.columns / instructions_per_nanosecond;
  const double idle = (loop.tile_nanoseconds + epilogue) / tile.blocks;
  double time = double(std::max<index_t>(waves, tile.blocks)) *
                (multiply_adds / (loop.multiply_adds_per_nanosecond * tile.efficiency) + idle);
  const auto pack = [](const gemm_operand& operand) {
    const double bytes = 2.0 * double(operand.extents.size()) * size_of(operand.elements.type);
    return launch_nanoseconds + bytes / memory_bytes_per_nanosecond;
  };
  if (algorithm.packs_left) time += pack(left_operand(work));
  if (algorithm.packs_right) time += pack(right_operand(work));
  return time;
}

gemm_operand operand_of(const fusion::step& work, fusion::access elements, int outer_axis,
                        index_t depth_stride, const fusion::step* formula) {
  shape extents = work.extents;
  extents[work.row_axis()] = work.extents[outer_axis];
  extents[work.column_axis()] = work.product->depth;
  elements.strides[work.row_axis()] = elements.strides[outer_axis];
  elements.strides[work.column_axis()] = depth_stride;
  if (formula != nullptr) elements.strides = fusion::dominant_strides(*formula);
  return {elements, extents, formula};
}

}  // namespace

std::string gemm_algorithm::name() const {
  std::string text =
      fmt::format("{} {}x{}x{}", properties_of(loop).name, tile.rows, tile.columns, tile.depth);
  if (tile.cluster_rows * tile.cluster_columns > 1) {
    text += fmt::format(", cluster {}x{}", tile.cluster_rows, tile.cluster_columns);
  }
  return text;
}

bool gemm_operand::depth_is_inner() const {
  const index_t outer = std::abs(elements.strides[outer_axis()]);
  const index_t depth = std::abs(elements.strides[depth_axis()]);
  return outer == 0 || (depth != 0 && depth <= outer);
}

gemm_operand left_operand(const fusion::step& work) {
  return operand_of(work, work.product->left, work.row_axis(), work.product->left_stride,
                    work.product->left_formula.get());
}

gemm_operand right_operand(const fusion::step& work) {
  return operand_of(work, work.product->right, work.column_axis(), work.product->right_stride,
                    work.product->right_formula.get());
}

std::vector<gemm_algorithm> gemm_algorithms(const fusion::plan& whole, const fusion::step& work,
                                            const architecture& target) {
  std::vector<gemm_algorithm> found;
  if (wgmma_can_multiply(work, target)) {
    for (const gemm_tile& tile : wgmma_tiles()) {
      found.push_back({main_loop::wgmma, tile, !wgmma_can_read(whole, left_operand(work)),
                       !wgmma_can_read(whole, right_operand(work))});
    }
  }
  for (const main_loop loop : {main_loop::fp64_tensor, main_loop::simt}) {
    for (const gemm_tile& tile : pipelined_tiles(loop, work, target)) found.push_back({loop, tile});
  }
  for (gemm_algorithm& algorithm : found)
    algorithm.estimated_nanoseconds = estimate(algorithm, work, target);
  std::stable_sort(found.begin(), found.end(),
                   [](const gemm_algorithm& a, const gemm_algorithm& b) {
                     return a.estimated_nanoseconds < b.estimated_nanoseconds;
                   });
  return found;
}

}  // namespace gx::detail::ops
