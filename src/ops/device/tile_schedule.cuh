// The order in which blocks visit the tiles of a step.
#pragma once

#include "ops/device/fused.cuh"

namespace gx::detail::device {

// Tiles are numbered down the columns of a band `Band` tiles high, so that those in flight cover a
// squarish region and share their operands in L2. Odd bands run from right to left, and so begin
// with the columns that are still there.
template <class Fused, int TileRows, int TileColumns, int Band>
class tile_schedule {
  using index = typename Fused::index;

 public:
  GX_INLINE explicit tile_schedule(const fused_arguments<Fused>& arguments)
      : arguments_(arguments),
        down_(divide_up<index>(arguments.rows(), TileRows)),
        across_(divide_up<index>(arguments.columns(), TileColumns)) {}

  GX_INLINE uint32 tiles_per_batch() const { return down_ * across_; }

  GX_INLINE position<Fused> origin(uint32 tile) const {
    position<Fused> first{};
    if constexpr (Fused::rank > 2) {
      first.set_batch(arguments_, tile / tiles_per_batch());
      tile %= tiles_per_batch();
    }
    const uint32 band = tile / across_ / Band;
    const uint32 within = tile - band * Band * across_;
    const uint32 height = math::minimum<uint32>(Band, down_ - band * Band);
    const uint32 column = within / height;
    first.row = index(band * Band + within - column * height) * TileRows;
    first.column = index(band % 2 == 0 ? column : across_ - 1 - column) * TileColumns;
    return first;
  }

 private:
  const fused_arguments<Fused>& arguments_;
  uint32 down_, across_;
};

}  // namespace gx::detail::device
