// The part of a product's depth that one tile sums over.
#pragma once

#include "ops/device/fused.cuh"

namespace gx::detail::device {

template <class Index>
struct depth_range {
  Index first;
  Index last;  // one past

  GX_INLINE Index length() const { return last - first; }
};

struct depth_argument {
  int64 total;
  // Unless 0, the first batch axis counts slices of the depth, each this long but for the last.
  int64 slice;

  template <class Fused>
  GX_INLINE depth_range<typename Fused::index> of(const position<Fused>& tile) const {
    using index = typename Fused::index;
    if (Fused::rank == 2 || slice == 0) return {0, index(total)};
    const index first = tile.batch[0] * index(slice);
    return {first, math::minimum<index>(first + index(slice), total)};
  }
};

}  // namespace gx::detail::device
