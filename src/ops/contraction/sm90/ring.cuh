// The ring of stages through which the producer hands data to the consumers.
#pragma once

#include "ops/contraction/sm90/intrinsics.cuh"

namespace gx::detail::device::hopper {

// Everything is loaded in boxes of 64 lines of 128 bytes, swizzled, whichever axis is contiguous.
// Only the operands of the shallowest products have boxes of half that depth.
inline constexpr int box_lines = 64;
inline constexpr int line_bytes = 128;
inline constexpr int box_bytes = box_lines * line_bytes;

// One thread's cursor. Each stage has a "full" and an "empty" barrier. Blocks of a cluster write
// into each other's stages, so a stage is empty only when the consumers of all have released it.
template <int Stages, int StageBytes, int ClusterSize>
class ring {
 public:
  static constexpr int barrier_bytes = Stages * 16;

  GX_INLINE ring(uint32 stages, uint32 barriers) : stages_(stages), barriers_(barriers) {}

  GX_INLINE void initialize(int consumer_warps) const {
    GX_UNROLL
    for (int stage = 0; stage < Stages; ++stage) {
      initialize_barrier(barriers_ + stage * 16, 1);
      initialize_barrier(barriers_ + stage * 16 + 8, consumer_warps * ClusterSize);
    }
    publish_barriers();
  }

  GX_INLINE uint32 data() const { return stages_ + stage_ * StageBytes; }
  GX_INLINE uint32 full() const { return barriers_ + stage_ * 16; }
  GX_INLINE uint32 empty() const { return full() + 8; }

  GX_INLINE void advance() {
    if (++stage_ == Stages) {
      stage_ = 0;
      lap_ ^= 1;
    }
  }

  // A wait for parity 1 passes on a fresh barrier, so the producer's first lap does not block.
  GX_INLINE void wait_until_empty() const { wait_for_phase(empty(), lap_ ^ 1); }
  GX_INLINE void wait_until_full() const { wait_for_phase(full(), lap_); }

  // Called by whole warps.
  static GX_INLINE void release(uint32 empty_barrier) {
    const uint32 lane = uint32(thread_index()) % warp_size;
    if (lane >= ClusterSize) return;
    if constexpr (ClusterSize > 1) {
      arrive_in_block(empty_barrier, lane);
    } else {
      arrive(empty_barrier);
    }
  }

 private:
  uint32 stages_, barriers_;
  uint32 stage_ = 0;
  uint32 lap_ = 0;
};

}  // namespace gx::detail::device::hopper
