// Kernels for steps without a product. Each thread does one patch.
#pragma once

#include "ops/codegen/tile_schedule.cuh"

namespace gx::detail::device {

// Runs a patch whose packs may cross the step's last row or column. Such a patch is rare, so it
// takes a short loop over single elements.
template <class Fused, class Patch>
GX_INLINE void run_ragged_patch(const fused_arguments<Fused>& arguments, const Patch& where) {
  using index = typename Fused::index;
  if (is_masked_out(arguments, where.first, where.rows_to(Patch::size - 1) + 1,
                    where.columns_to(Patch::size - 1) + 1))
    return;
  const index rows_left = arguments.rows() - where.first.row;
  bool splits_a_pack = rows_left > 0 && rows_left < Patch::rows;
  GX_UNROLL
  for (int run = 0; run < Patch::runs; ++run) {
    const index left = arguments.columns() - where.first.column - run * where.run_step;
    splits_a_pack |= left > 0 && left < Patch::width;
  }
  if (!splits_a_pack) return run_patch(arguments, where);
  GX_NO_UNROLL
  for (int element = 0; element < Patch::size; ++element) {
    patch<Fused, 1, 1, 1> single{where.first};
    single.first.row += where.rows_to(element);
    single.first.column += where.columns_to(element);
    run_patch(arguments, single);
  }
}

// Consecutive threads take consecutive packs of a row, and go on into the next row, so that short
// rows leave no thread idle.
//
// Config: threads, rows, runs, width, and single_row, which
// saves a division.
template <class Config, class Fused>
struct linear_kernel {
  using arguments = fused_arguments<Fused>;
  using index = typename Fused::index;
  static constexpr int threads = Config::threads;
  static constexpr int min_blocks = 1;
  static constexpr int shared_bytes = 0;

  static GX_INLINE void run(const arguments& fused) {
    const index per_row =
        divide_up<index>(spanned_columns<Config::width>(fused), Config::runs * Config::width);
    const index thread = index(block_index()) * threads + thread_index();
    const index line = Config::single_row ? index(thread >= per_row) : thread / per_row;
    patch<Fused, Config::rows, Config::runs, Config::width> where{{}, 1, per_row * Config::width};
    where.first.column = (thread - line * per_row) * Config::width;
    where.first.row = line * Config::rows;
    if constexpr (Fused::rank > 2) {
      const index down = divide_up<index>(fused.rows(), Config::rows);
      where.first.row = line % down * Config::rows;
      where.first.set_batch(fused, line / down);
    }
    const index outermost = Fused::rank > 2 ? where.first.batch[0] : where.first.row;
    let_next_kernel_start();
    wait_for_previous_kernel();
    if (outermost >= index(fused.extents[0])) return;
    if constexpr (is_skewed<Fused>) {
      run_patch(fused, skewed(fused, where));
    } else {
      run_ragged_patch(fused, where);
    }
  }
};

// For steps in which some input is contiguous along the rows. Each thread takes a square and reads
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
