// Arrays as TMA sees them: stacks of matrices.
#pragma once

#include "ops/codegen/command.hpp"

namespace gx::detail::ops {

// The last two axes are a matrix. However many batch axes there are, they become steps along one
// axis of planes, which lie the greatest common divisor of their strides apart.
class matrix_stack {
 public:
  // Each matrix may be followed by further pieces.
  matrix_stack(const fusion::access& elements, const shape& extents, int inner_axis, int pieces = 1,
               index_t piece_stride = 0);

  // TMA needs a contiguous axis, and the start and all other strides at multiples of 16 bytes.
  bool is_addressable(const fusion::buffer_table& memory) const;

  void add_map(argument_block& arguments, jit::tensor_box box, use how = use::read,
               bool rounds_to_tf32 = false) const;
  // One word for each batch axis, and at least one.
  void add_plane_steps(argument_block& arguments) const;

 private:
  int line_axis() const { return 2 * extents_.rank - 3 - inner_axis_; }

  fusion::access elements_;
  shape extents_;
  int inner_axis_;
  index_t plane_stride_;
  index_t planes_;
};

}  // namespace gx::detail::ops
