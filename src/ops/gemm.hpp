// The algorithms for a step with a product, and the choice among them.
#pragma once

#include "ops/reduction.hpp"

namespace gx::detail::ops {

enum class main_loop : std::uint8_t { wgmma, fp64_tensor, simt };

struct gemm_tile {
  int rows = 0;
  int columns = 0;
  int depth = 0;
  // The share of the main loop's peak rate that one multiprocessor reaches on such tiles.
  double efficiency = 1;
  // Of the pipelined loops.
  int warps_down = 0;
  int warps_across = 0;
  int stages = 0;
  int step_depth = 1;
  int blocks = 1;  // that a multiprocessor needs at once to reach the efficiency
  // Of wgmma.
  int cluster_rows = 1;
  int cluster_columns = 1;
};

struct gemm_algorithm {
  main_loop loop{};
  gemm_tile tile;
  // Whether the operand must first be copied into a layout that the loop accepts.
  bool packs_left = false;
  bool packs_right = false;
  double estimated_nanoseconds = 0;

  // Such as "wgmma 128x256x64, cluster 2x1".
  std::string name() const;
};

// One operand of a product, as a matrix with the axes `outer` (rows or columns) and `depth`.
struct gemm_operand {
  fusion::access elements;  // with the strides: batch axes, outer, depth
  shape extents;
  const fusion::step* formula = nullptr;  // then the strides are those of its main input

  int outer_axis() const { return extents.rank - 2; }
  int depth_axis() const { return extents.rank - 1; }
  bool depth_is_inner() const;
  int inner_axis() const { return depth_is_inner() ? depth_axis() : outer_axis(); }
  int line_axis() const { return depth_is_inner() ? outer_axis() : depth_axis(); }
};

gemm_operand left_operand(const fusion::step& work);
gemm_operand right_operand(const fusion::step& work);

// Every algorithm that can run the step, the fastest first by estimate.
std::vector<gemm_algorithm> gemm_algorithms(const fusion::plan& whole, const fusion::step& work,
                                            const architecture& target);

// ---- What each family of main loops supplies
// -----------------------------------------------------

bool wgmma_can_multiply(const fusion::step& work, const architecture& target);
bool wgmma_can_read(const fusion::plan& whole, const gemm_operand& operand);
std::vector<gemm_tile> wgmma_tiles();
index_t wgmma_states_per_result(const fusion::step& work, const gemm_tile& tile);
launch wgmma_launch(const fusion::plan& whole, const fusion::step& work,
                    const gemm_algorithm& algorithm, const architecture& target,
                    const partial_states& partials);

// Only those that fit the target's shared memory.
std::vector<gemm_tile> pipelined_tiles(main_loop loop, const fusion::step& work,
                                       const architecture& target);
index_t pipelined_states_per_result(const fusion::step& work, const gemm_tile& tile,
                                    const architecture& target);
launch pipelined_launch(const fusion::plan& whole, const fusion::step& work,
                        const gemm_algorithm& algorithm, const architecture& target,
                        const partial_states& partials);

}  // namespace gx::detail::ops
