// The launches that work on a stored triangle: products with a vector, and solves.
#pragma once

#include "ops/contraction/gemm.hpp"

namespace gx::detail::ops {

// The side of the step's product that is a structured matrix, if the other is a single vector.
std::optional<side> triangle_beside_vector(const fusion::step& work);
index_t triangle_slices(const fusion::step& work);
// Leaves that many slices in the buffer. The vector is in memory.
launch triangle_vector_launch(const fusion::plan& whole, const fusion::step& work, side matrix,
                              int slices);

// The most rows that one block solves.
int block_solve_order(const fusion::step& work, const architecture& target);
// The kernel reads the matrix before it waits, so the first of a solve does not start early.
launch block_solve_launch(const fusion::step& work, const architecture& target, bool is_first);
// For one column. The buffer holds two 32-bit zeros.
launch chained_solve_launch(const fusion::step& work, const architecture& target, int counters);

}  // namespace gx::detail::ops
