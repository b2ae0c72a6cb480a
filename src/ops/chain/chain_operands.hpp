// The three operands of a chained product, as its kernels read them: stacks of matrices of 2-byte
// elements, whose lines are contiguous, aligned, and a multiple of 16 bytes long.
#pragma once

#include "ops/contraction/sm90/tensor_maps.hpp"

namespace gx::detail::ops {

struct chain_operand {
  fusion::access elements;
  shape extents;  // 1 along the batch axes that share it
  int pieces = 1;
  index_t piece_stride = 0;

  index_t lines() const { return extents[extents.rank - 2]; }
  index_t length() const { return extents[extents.rank - 1]; }
  bool is_float() const { return size_of(elements.type) > 2; }
  dtype multiplied_type() const { return is_float() ? dtype::bfloat16 : elements.type; }
  matrix_stack stack() const { return {elements, extents, extents.rank - 1, pieces, piece_stride}; }

  // Returns the steps that copy it to a new temporary, if it needs that, and then lies there.
  std::vector<fusion::step> make_readable(fusion::buffer_table& memory);
};

struct chain_operands {
  std::optional<chain_operand> queries, keys, values;
  int weight_pieces = 1;

  explicit chain_operands(const fusion::step& work);
  std::vector<fusion::step> make_readable(fusion::buffer_table& memory);
  // One that is there stands in for one that is not.
  std::array<chain_operand, 3> all() const {
    const chain_operand& any = keys ? *keys : *values;
    return {queries.value_or(any), keys.value_or(any), values.value_or(any)};
  }
};

}  // namespace gx::detail::ops
