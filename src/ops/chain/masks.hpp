// What a chained product's kernel can know of a whole tile from its indices alone.
#pragma once

#include "fusion/plan/step.hpp"

namespace gx::detail::ops {

struct analysed_masks {
  // Its stores come twice, as chain/weights.cuh has them.
  fusion::step weights;
  // Of `struct tile_masks`, for the functor `weights`. Empty if no index takes part in a
  // comparison.
  std::string source;
};

analysed_masks analyse_masks(const fusion::chained_term& term);
analysed_masks without_masks(fusion::step scores);

}  // namespace gx::detail::ops
