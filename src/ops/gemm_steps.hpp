// The steps that an algorithm adds around a product: panels, copies of the operands, and the sum of
// the slices of the depth. All of them are ordinary steps.
#pragma once

#include "ops/gemm.hpp"

namespace gx::detail::ops {

// Parts of the step, with at most the given extents, that together cover it.
std::vector<fusion::step> cut_into_panels(const fusion::step& work, const shape& panel);

// The elementwise step that writes the copy to a new temporary of `whole`.
fusion::step copying_step(fusion::plan& whole, const gemm_operand& operand,
                          const operand_copy& copy);

// Makes the step read an operand from the temporary that holds its copy.
void read_copy(fusion::step& work, side which, const operand_copy& copy, int buffer);

int add_slice_buffer(fusion::plan& whole, const fusion::step& work, index_t slices);
// The step's product with a first batch axis over the slices, whose bare sums it stores there.
fusion::step storing_slices(const fusion::step& work, index_t slices, int buffer);

// What remains of the step after that: adding the slices up, and the epilogue.
std::vector<fusion::step> summing_steps(fusion::plan& whole, fusion::step work, index_t slices,
                                        int buffer);

}  // namespace gx::detail::ops
