// The product kernel in which every thread both fetches and multiplies. The pipeline owns the
// loads, the barriers and the epilogue, and a main loop supplies the arithmetic.
//
// Config: tile_rows, tile_columns, tile_depth, stages, min_blocks, trades_sums (see
// line_stores.cuh), and the formats left and right. Loop:   threads, steps (for each tile),
// left_tile, right_tile, load_fragments(), multiply(), and
//         for each of `patches` patches, patch_at() and sums_at().
#pragma once

#include "ops/contraction/line_stores.cuh"
#include "ops/contraction/operand_loader.cuh"
#include "ops/device/tile_schedule.cuh"

namespace gx::detail::device {

template <class Config, class Loop, class Fused>
struct pipelined_gemm {
  using index = typename Fused::index;
  using left_element = typename Loop::left_tile::element;
  using right_element = typename Loop::right_tile::element;
  static_assert(sizeof(left_element) == sizeof(right_element));
  static constexpr int threads = Loop::threads;
  static constexpr int min_blocks = Config::min_blocks;
  static constexpr int band = 12;  // near the square root of the number of multiprocessors
  static constexpr int right_offset = Loop::left_tile::size;
  static constexpr int stage_size = right_offset + Loop::right_tile::size;
  static constexpr int shared_bytes = Config::stages * stage_size * sizeof(left_element);
  static_assert(Config::stages >= 2 && Loop::steps % 2 == 0, "the buffers must alternate");

  struct arguments {
    fused_arguments<Fused> fused;
    operand_source<typename Config::left::formula, Fused::rank> left;
    operand_source<typename Config::right::formula, Fused::rank> right;
    depth_argument depth;
  };

  template <class Tile, class Source>
  static GX_INLINE auto loader(const Source& source, const position<Fused>& tile, index origin,
                               index extent, const depth_range<index>& depth) {
    if constexpr (is_same<typename Tile::format::formula, void>) {
      return operand_loader<Tile, index, threads>(source, tile, origin, extent, depth);
    } else {
      return formula_loader<Tile, threads>(source, origin, depth.first);
    }
  }

  static GX_INLINE void multiply_tile(const arguments& all, const position<Fused>& tile,
                                      Loop& loop) {
    auto* const lefts = reinterpret_cast<left_element*>(shared_memory());
    auto* const rights = reinterpret_cast<right_element*>(shared_memory()) + right_offset;
    const depth_range<index> depth = all.depth.template of<Config>(tile);
    auto left = loader<typename Loop::left_tile>(all.left, tile, tile.row, all.fused.rows(), depth);
    auto right =
        loader<typename Loop::right_tile>(all.right, tile, tile.column, all.fused.columns(), depth);
    const auto start = [&](int stage, int part, int parts) {
      // In the other order, the largest tiles of doubles spill a register.
      right.start(rights + stage, part, parts);
      left.start(lefts + stage, part, parts);
      if (part == parts - 1) commit_copies();
    };
    const auto finish = [&](int stage) {
      left.finish(lefts + stage);
      right.finish(rights + stage);
    };

    // Fill all stages but one. Reads past the depth give zeros, so the loop needs no drain phase.
    wait_for_previous_kernel();
    GX_NO_UNROLL
    for (int stage = 0; stage < Config::stages - 1; ++stage) {
      start(stage * stage_size, 0, 1);
      finish(stage * stage_size);
    }
    wait_for_copies<Config::stages - 2>();
    synchronize_block();
    constexpr int last_stage = (Config::stages - 1) * stage_size;
    int reading = 0;
    int writing = last_stage;
    loop.load_fragments(0, lefts, rights, 0);

    // Each step loads the next step's fragments and then multiplies its own. The one barrier for
    // each tile comes before the last step, whose operands are already in registers: it publishes
    // the next stage and frees this one. The other steps share out the refilling of the one before.
    GX_NO_UNROLL
    for (index remaining = depth.length(); remaining > 0; remaining -= Config::tile_depth) {
      GX_UNROLL
      for (int step = 0; step < Loop::steps; ++step) {
        if (step == Loop::steps - 1) {
          finish(writing);
          wait_for_copies<Config::stages - 2>();
          synchronize_block();
          writing = reading;
          reading = reading == last_stage ? 0 : reading + stage_size;
        }
        loop.load_fragments((step + 1) % 2, lefts + reading, rights + reading,
                            (step + 1) % Loop::steps);
        if (step < Loop::steps - 1) start(writing, step, Loop::steps - 1);
        loop.multiply(step);
      }
    }
    wait_for_copies<0>();
  }

  static GX_INLINE void run(const arguments& all) { run_tile(all, block_index()); }

  static GX_INLINE void run_tile(const arguments& all, uint32 tile_number) {
    // A triangle's deepest tiles go first, so that the shallow ones fill the gaps at the end.
    constexpr int side = Config::triangular_side;
    const tile_schedule<Fused, Config::tile_rows, Config::tile_columns> schedule(
        all.fused, side == 0   ? band
                   : side == 1 ? 1
                               : 1 << 30);
    if (side != 0 && Config::is_lower) tile_number = block_count() - 1 - tile_number;
    const position<Fused> tile = schedule.origin(tile_number);
    if (is_masked_out(all.fused, tile, Config::tile_rows, Config::tile_columns)) return;
    Loop loop;
    multiply_tile(all, tile, loop);
    // Any earlier, and the next kernel's blocks would crowd onto the multiprocessors left idle.
    let_next_kernel_start();
    constexpr int unrolled = Fused::is_light ? Loop::patches : 1;
    GX_UNROLL_BY(unrolled)
    for (int number = 0; number < Loop::patches; ++number) {
      const auto where = loop.patch_at(tile, number);
      if constexpr (Config::trades_sums) {
        const auto results = with_indices<Fused::input_count>([&](auto... input) {
          return evaluate<4 * Loop::runs>(all.fused, load<input.value>(all.fused, where)...,
                                          loop.sums_at(number));
        });
        for_each_index<Fused::output_count>([&](auto output) {
          store_sums<output.value, true>(all.fused, where, get<output.value>(results));
        });
      } else {
        run_patch(all.fused, where, loop.sums_at(number));
      }
    }
  }
};

}  // namespace gx::detail::device
