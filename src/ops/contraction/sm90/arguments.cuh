// What the wgmma kernel is given.
#pragma once

#include "ops/contraction/depth_range.cuh"
#include "ops/contraction/sm90/intrinsics.cuh"
#include "ops/reduce/reducing.cuh"

namespace gx::detail::device::hopper {

// The maps of the epilogue's input boxes follow, and then that of a twin's right operand.
enum : int { left_map, right_map, output_map, first_input_map };

template <class Config, class Fused>
struct product_arguments {
  static constexpr int map_count = first_input_map + Config::input_boxes + Config::products - 1;

  tensor_map maps[map_count];
  // How many planes of a map lie between neighbours along each batch axis.
  int64 plane_steps[map_count][larger<Fused::rank - 2, 1>];
  fused_arguments<Fused> fused;
  depth_argument depth;
  int64 band;  // its height in clusters
  int64 run;   // its length in tiles; see tile_walk.cuh
  partial_states<Fused> partials;
  // The floats that the maps' pieces come from, with the strides: batch axes, outer, depth.
  operand_argument<Fused::rank> unsplit[2];

  GX_INLINE int plane(int map, const position<Fused>& tile) const {
    int number = 0;
    GX_UNROLL
    for (int axis = 0; axis < Fused::rank - 2; ++axis)
      number += int(tile.batch[axis]) * int(plane_steps[map][axis]);
    return number;
  }
};

}  // namespace gx::detail::device::hopper
