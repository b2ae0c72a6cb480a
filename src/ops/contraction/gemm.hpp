// The algorithms for a step with a product, and the choice among them.
#pragma once

#include <functional>

#include "ops/reduce/reduction.hpp"

namespace gx::detail::ops {

enum class main_loop : std::uint8_t { wgmma, split_float, tensor, fp64_tensor, simt, tiny };

constexpr bool uses_wgmma(main_loop loop) {
  return loop == main_loop::wgmma || loop == main_loop::split_float;
}

struct gemm_tile {
  int rows = 0;
  int columns = 0;
  int depth = 0;
  // The share of the main loop's peak rate that one multiprocessor reaches on such tiles.
  double efficiency = 1;
  // Of the pipelined loops. The tiny kernel counts lanes instead of warps.
  int warps_down = 0;
  int warps_across = 0;
  int stages = 0;
  int step_depth = 1;
  int blocks = 1;  // that a multiprocessor needs at once to reach the efficiency
  // Of wgmma.
  int cluster_rows = 1;
  int cluster_columns = 1;

  int cluster_size() const { return cluster_rows * cluster_columns; }
};

enum class side : std::uint8_t { left, right };
inline constexpr std::array both_sides{side::left, side::right};

// One operand of a product, as matrices with the axes `outer` (rows or columns) and `depth`.
struct gemm_operand {
  fusion::access elements;                // with the strides: batch axes, outer, depth
  shape extents;                          // 1 along the batch axes over which it is broadcast
  const fusion::step* formula = nullptr;  // then the strides are those of its main input
  bool is_conjugated = false;

  int outer_axis() const { return extents.rank - 2; }
  int depth_axis() const { return extents.rank - 1; }
  bool depth_is_inner() const;
  int inner_axis() const { return depth_is_inner() ? depth_axis() : outer_axis(); }
};

gemm_operand operand_of(const fusion::step& work, side which);

// The form into which an operand is copied for a loop that cannot read it where it lies.
struct operand_copy {
  dtype type{};
  bool depth_is_inner = false;
  int pieces = 1;                // matrices, one after the other, whose sum is the scaled operand
  bool has_whole_packs = false;  // whether zeros follow each line, up to a multiple of 16 bytes

  int inner_axis(const shape& extents) const { return extents.rank - (depth_is_inner ? 1 : 2); }
  int line_axis(const shape& extents) const { return extents.rank - (depth_is_inner ? 2 : 1); }
  // Of the first piece.
  layout layout_for(const shape& extents) const;
  index_t piece_stride(const shape& extents) const;
  index_t elements(const shape& extents) const;
  // After each line.
  index_t zeros(const shape& extents) const;
  index_t bytes(const shape& extents) const { return elements(extents) * size_of(type); }
  bool operator==(const operand_copy&) const = default;
};

// Floats are multiplied by two to this power before they are split, which makes the smallest
// subnormal a normal bfloat16.
inline constexpr int split_scale_exponent = 23;
inline constexpr int float_pieces = 3;
inline constexpr int split_step_depth = 16;  // of one instruction

constexpr int pieces_of(main_loop loop) {
  return loop == main_loop::split_float ? float_pieces : 1;
}

struct gemm_algorithm {
  main_loop loop{};
  gemm_tile tile;
  std::array<std::optional<operand_copy>, 2> copies;  // for each side
  // The step runs in panels of these extents, which bounds the copies.
  shape panel;
  // If set, the first panel fills whole waves of the GPU, and this one does the rows that are left.
  std::shared_ptr<const gemm_algorithm> tail;
  // Split-K. Unless 0, separate blocks sum slices of the depth that are this long, and a further
  // kernel adds those up in a fixed order.
  index_t slice_depth = 0;
  index_t slices = 1;
  std::size_t workspace_bytes = 0;
  cost::estimate time;

  // Such as "wgmma 128x256x64, cluster 2x1".
  std::string name() const;
  // How many instructions wgmma needs for the depth of a stage: 4, or fewer for a shallow product.
  // Only the split has so many instructions that a kernel for such products pays.
  int steps(index_t depth) const;
  index_t copied_bytes(const fusion::step& work) const;
  index_t slice_bytes(const fusion::step& work) const;
};

// One step, or the steps of a group, which differ only in their extents and accesses.
struct gemm_problem {
  const fusion::buffer_table& memory;
  std::span<const fusion::step> members;
  const cost::machine& target;
  bool is_group = false;

  const fusion::step& first() const { return members.front(); }
  const fusion::product_term& product() const { return *first().product(); }
  bool all_members(const std::function<bool(const fusion::step&)>& holds) const;
  // Whether every member's results have an even number of packs in a row.
  int store_width(int wanted) const;
  // Whether the stores of a loop on tensor cores would fill only parts of sectors. See
  // line_stores.cuh.
  bool trades_sums() const;
};

// Every algorithm that can run the problem.
std::vector<gemm_algorithm> gemm_algorithms(const gemm_problem& problem);

// A problem whose operands and slices are as its algorithm wants them.
struct gemm_job : gemm_problem {
  const gemm_algorithm& algorithm;
  const fusion::step& uncopied;  // the first member, with the operands as they were
  partial_states partials;
  int table_buffer = 0;  // of a group
  // A product whose right operand takes the second half of each tile. See twin_products.cpp.
  const fusion::step* twin = nullptr;

  int products() const { return twin != nullptr ? 2 : 1; }

  // Sets the arguments, or for a group its table. Returns the number of tiles.
  index_t set_arguments(command& result,
                        const std::function<argument_block(const fusion::step&)>& arguments_of,
                        const std::function<index_t(const fusion::step&)>& tiles_of) const;
  // What contraction/depth_range.cuh wants in the config.
  std::string depth_config() const;
  // Appends a depth_argument.
  void add_depth(argument_block& arguments, const fusion::step& work) const;
};

}  // namespace gx::detail::ops
