// Reductions in the epilogue of a product. They run along the columns, and perhaps the rows too.
// Each warp leaves states for finishing_kernel, and the product itself is never stored.
#pragma once

#include "ops/reduce/reducing.cuh"

namespace gx::detail::device {

// One thread's states: for each of `Patches` patches, one for each of its `Rows` rows. The lanes
// whose numbers differ only in the bits of `RowLanes` have the same rows.
template <class Fused, int Patches, int Rows, int RowLanes>
class epilogue_reducer {
  static constexpr bool reduces_rows = (Fused::reduced_axes >> (Fused::rank - 2) & 1) != 0;
  static constexpr int patches = reduces_rows ? 1 : Patches;
  static constexpr int rows = reduces_rows ? 1 : Rows;

 public:
  GX_INLINE epilogue_reducer() {
    GX_UNROLL
    for (int i = 0; i < patches * rows; ++i) states_[i / rows][i % rows] = empty_states<Fused>();
  }

  template <class Patch, class Evaluated>
  GX_INLINE void add(const fused_arguments<Fused>& arguments, const Patch& where, int number,
                     const Evaluated& evaluated) {
    auto own = select(states_, number);
    fold<rows>(arguments, where, evaluated, own.items,
               [](int element) { return element / (Patch::size / Rows) % rows; });
    GX_UNROLL
    for (int i = 0; i < patches; ++i) {
      if (patches == 1 || i == number) states_[i] = own;
    }
  }

  GX_INLINE void add(const epilogue_reducer& more) {
    GX_UNROLL
    for (int i = 0; i < patches * rows; ++i)
      merge<Fused>(states_[i / rows][i % rows], more.states_[i / rows][i % rows]);
  }

  // Among the warps of all blocks, this one is number `down` of those with its columns, and number
  // `across` of `warps_across` with its rows.
  template <class PatchAt>
  GX_INLINE void flush(const fused_arguments<Fused>& arguments,
                       const partial_states<Fused>& partials, int64 down, int64 across,
                       int64 warps_across, PatchAt patch_at) {
    constexpr int lanes = reduces_rows ? warp_size - 1 : RowLanes;
    const int64 slot = reduces_rows ? down * warps_across + across : across;
    GX_UNROLL
    for (int i = 0; i < patches * rows; ++i) {
      combine_lanes<Fused, lanes>(states_[i / rows][i % rows]);
      const auto where = patch_at(i / rows);
      position<Fused> at = where.first;
      at.row += i % rows * where.row_step;
      const bool has_place =
          slot < partials.per_result && (reduces_rows || at.row < arguments.rows());
      if ((thread_index() & lanes) == 0 && has_place)
        partials.of(arguments, at)[slot] = states_[i / rows][i % rows];
    }
  }

 private:
  array<array<states_of<Fused>, rows>, patches> states_;
};

// The pipelined kernel with such an epilogue. A block keeps its states over a run of tiles along a
// row, so that there are few to store.
//
// Loop, besides the pipeline's: row_lanes.
template <class Pipeline, class Config, class Loop, class Fused>
struct reducing_gemm {
  using index = typename Fused::index;
  static constexpr int threads = Pipeline::threads;
  static constexpr int min_blocks = Pipeline::min_blocks;
  static constexpr int shared_bytes = Pipeline::shared_bytes;

  struct arguments {
    typename Pipeline::arguments product;
    partial_states<Fused> partials;
  };

  static GX_INLINE void run(const arguments& all) {
    const fused_arguments<Fused>& fused = all.product.fused;
    const uint32 down = divide_up<index>(fused.rows(), Config::tile_rows);
    const uint32 splits = block_count() / (down * fused.batches());
    const uint32 split = block_index() % splits;
    position<Fused> tile{};
    tile.set_batch(fused, block_index() / splits / down);
    tile.row = index(block_index() / splits % down) * Config::tile_rows;

    using loop_patch = decltype(Loop().patch_at(tile, 0));
    epilogue_reducer<Fused, Loop::patches, loop_patch::rows, Loop::row_lanes> reducer;
    GX_NO_UNROLL
    for (tile.column = split * Config::tile_columns; tile.column < fused.columns();
         tile.column += splits * Config::tile_columns) {
      Loop loop;
      Pipeline::multiply_tile(all.product, tile, loop);
      synchronize_block();  // before the next tile's copies land
      constexpr int unrolled = Fused::is_light ? Loop::patches : 1;
      GX_UNROLL_BY(unrolled)
      for (int number = 0; number < Loop::patches; ++number) {
        const loop_patch where = loop.patch_at(tile, number);
        const auto evaluated = with_indices<Fused::input_count>([&](auto... input) {
          return evaluate<loop_patch::size>(
              fused, no_results<Fused>(), load<input.value>(fused, where)..., loop.sums_at(number));
        });
        reducer.add(fused, where, number, evaluated);
        store_outputs<false>(fused, where, evaluated);
      }
    }
    let_next_kernel_start();
    const int warp = thread_index() / warp_size;
    reducer.flush(fused, all.partials,
                  tile.row / Config::tile_rows * Config::warps_down + warp / Config::warps_across,
                  split * Config::warps_across + warp % Config::warps_across,
                  splits * Config::warps_across,
                  [&](int number) { return Loop().patch_at(tile, number); });
  }
};

}  // namespace gx::detail::device
