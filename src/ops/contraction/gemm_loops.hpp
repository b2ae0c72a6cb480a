// What each main loop supplies.
#pragma once

#include "ops/contraction/gemm.hpp"

namespace gx::detail::ops {

// The loop's tiles for this problem that fit the target. None if the loop cannot multiply it.
std::vector<gemm_tile> wgmma_tiles(main_loop loop, const gemm_problem& problem);
std::vector<gemm_tile> pipelined_tiles(main_loop loop, const gemm_problem& problem);
std::vector<gemm_tile> tiny_tiles(const gemm_problem& problem);

// Nothing if the loop reads that operand of every member where it lies.
std::optional<operand_copy> wgmma_copy(main_loop loop, const gemm_problem& problem, side which);
std::optional<operand_copy> tensor_loop_copy(const gemm_problem& problem, side which);

// For an epilogue that reduces.
index_t wgmma_states_per_result(const fusion::step& work, const gemm_algorithm& algorithm,
                                const cost::machine& target);
index_t pipelined_states_per_result(const fusion::step& work, const gemm_tile& tile,
                                    const cost::machine& target);

command wgmma_command(const gemm_job& job);
command pipelined_command(const gemm_job& job);
command tiny_command(const gemm_job& job);

// The ways to run the request's first two steps as one kernel.
candidates twin_products(const request& wanted);

// The side of the step's product that is a structured matrix, if the other is a single vector.
std::optional<side> triangle_beside_vector(const fusion::step& work);
index_t triangle_slices(const fusion::step& work);
// Leaves that many slices in the buffer. The vector is in memory.
command triangle_vector_command(const fusion::buffer_table& memory, const fusion::step& work,
                                side matrix, int slices);

// ---- What the main loops share

// Whether the type is one that tensor cores take, at the precision that the product allows.
bool suits_tensor_cores(const fusion::product_term& product);

// How tensor cores sum a product.
struct tensor_summation {
  std::string_view partial;  // the device's type; uint32 stands for pairs of float16
  // The fp8 instructions keep too few bits, so their sums move to float every so often.
  bool promotes = false;

  explicit tensor_summation(const fusion::product_term& product);
};

// How the threads of a kernel fetch one operand: a format of contraction/operand_loader.cuh.
struct operand_format {
  dtype element{};
  bool depth_is_inner = false;
  bool has_unit_stride = false;
  bool is_conjugated = false;
  int width = 1;
  bool asynchronous = false;
  std::string formula = "void";

  // For an operand in memory that becomes `shared_type` in shared memory, in accesses of at most
  // `widest` elements. `transposes` if the tile there is never contiguous along the depth.
  static operand_format in_memory(const gemm_problem& problem, side which, dtype shared_type,
                                  int widest, bool transposes);
  // The definition of a struct `left` or `right`.
  std::string source(side which) const;
};

}  // namespace gx::detail::ops
