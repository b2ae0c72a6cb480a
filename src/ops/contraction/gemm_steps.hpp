// The steps that an algorithm adds around a product: panels, copies of the operands, and the sum of
// the slices of the depth. All of them are ordinary steps.
#pragma once

#include "ops/contraction/gemm.hpp"

namespace gx::detail::ops {

// The steps that write the product's structured operands to temporaries, from which it then reads
// them. That costs a few hundredths of a large product, and lets it use any main loop. If one side
// is `kept`, the other is written out, whatever its formula.
std::vector<fusion::step> write_out_structures(fusion::buffer_table& memory, fusion::step& work,
                                               std::optional<side> kept = {});

// Parts of the step, with at most the given extents, that together cover it.
std::vector<fusion::step> cut_into_panels(const fusion::step& work, const shape& panel);

// The elementwise step that writes the copy to a new temporary.
fusion::step copying_step(fusion::buffer_table& memory, const gemm_operand& operand,
                          const operand_copy& copy);

// The step that writes the zeros after the lines of such a copy.
fusion::step padding_step(shape extents, const operand_copy& copy, int buffer);

// Makes the step read an operand from the temporary that holds its copy.
void read_copy(fusion::step& work, side which, const operand_copy& copy, int buffer);

int add_slice_buffer(fusion::buffer_table& memory, const fusion::step& work, index_t slices);
// The step's product with a first batch axis over the slices, whose bare sums it stores there.
fusion::step storing_slices(const fusion::step& work, index_t slices, int buffer);

// What remains of the step after that: adding the slices up, and the epilogue.
std::vector<fusion::step> summing_steps(fusion::buffer_table& memory, fusion::step work,
                                        index_t slices, int buffer);

// The product as a sum of broadcasts, which reads its operands as they lie. Neither may be a
// formula or conjugated, and the step has no mask and reduces nothing.
fusion::step as_reduction(fusion::step work);

}  // namespace gx::detail::ops
