// The ordinary steps of a product by residues.
#pragma once

#include "ops/contraction/gemm.hpp"

namespace gx::detail::ops {

// Matrices of bytes in a temporary, one after the other, with contiguous lines.
struct byte_matrices {
  int buffer = 0;
  index_t lines = 0, length = 0, pitch = 0;

  static byte_matrices allocate(fusion::buffer_table& memory, index_t count, index_t lines,
                                index_t length);
  static index_t pitch_for(index_t length) { return round_up<index_t>(length, 128); }
  fusion::access at(index_t number) const {
    return {buffer, dtype::int8, number * lines * pitch, {pitch, 1}};
  }
};

// Stores, for each line of the operand, the sum of its parts' squares, the sum of their magnitudes,
// and the largest of those, each in a new temporary.
fusion::step measuring_step(fusion::buffer_table& memory, const gemm_operand& operand);

// Stores whether every element of the samples' product is at least the sum of its lines' demands.
fusion::step checking_step(const std::array<byte_matrices, 2>& samples,
                           const std::array<fusion::access, 2>& demands,
                           const fusion::access& flag);

// The product for one of the moduli, reduced to the residue that is nearest to 0.
fusion::step modular_product(const std::array<byte_matrices, 2>& operands,
                             const byte_matrices& results, index_t number);

}  // namespace gx::detail::ops
