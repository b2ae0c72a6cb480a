// Maps in which some input is contiguous along the rows, and all are aligned.
#pragma once

#include "ops/map/map.cuh"

namespace gx::detail::device {

// Each thread takes a square and reads
// every input along that input's own contiguous axis, so the transposition happens in registers. A
// warp is 4 squares down and 8 across, which uses whole sectors in both directions.
//
// Config: width, warps_down, warps_across.
template <class Config, class Fused>
struct transposing_kernel {
  using arguments = fused_arguments<Fused>;
  static constexpr int threads = warp_size * Config::warps_down * Config::warps_across;
  static constexpr int min_blocks = 1;
  static constexpr int shared_bytes = 0;
  static constexpr int tile_rows = 4 * Config::warps_down * Config::width;
  static constexpr int tile_columns = 8 * Config::warps_across * Config::width;

  static GX_INLINE void run(const arguments& fused) {
    const tile_schedule<Fused, tile_rows, tile_columns> schedule(fused, 1);
    const int warp = thread_index() / warp_size;
    const int lane = thread_index() % warp_size;
    patch<Fused, Config::width, 1, Config::width> where{schedule.origin(block_index()), 1, 0};
    where.first.row += (warp / Config::warps_across * 4 + lane / 8) * Config::width;
    where.first.column += (warp % Config::warps_across * 8 + lane % 8) * Config::width;
    let_next_kernel_start();
    wait_for_previous_kernel();
    run_ragged_patch(fused, where);
  }
};

}  // namespace gx::detail::device
