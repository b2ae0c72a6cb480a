// The product kernel of sm_90a. One producer thread streams the operands into a ring in shared
// memory with TMA, and each consumer warpgroup multiplies 64 rows of the tile with wgmma. The grid
// is persistent. Ragged edges need no code: TMA fills loads with zeros and clips stores.
//
// Config:
//   tile_rows, tile_columns        multiples of 64 and of 32
//   products                       2 if a twin's sums follow the tile's, as the functor's last
//   input tile_depth, depth_bytes        of a stage: 128 bytes, or 64 for the shallowest products
//   steps                          the parts of 32 bytes of that depth that hold any elements
//   stages, is_group
//   cluster_rows, cluster_columns  in tiles; the blocks of a cluster share operands by multicast
//   left_depth_is_inner, right_depth_is_inner
//   left_lines, right_lines        that TMA fills of each box; the rest lie outside the operand
//   pieces, unscale                1, or 3 and a factor: see split_float.cuh
//   partial                        what the instruction sums in; uint32 for pairs of float16
//   instruction_columns            of the tile's
//   promotes                       whether the sums move to ordinary registers after each stage
//   input_boxes                    boxes that the epilogue's inputs take for each 64 x 64 of a tile
//   first_boxes, box_columns       each input's first box, or -1; each box's first column
//   stages_output, held_slabs      see epilogue.cuh
//   streams                        whether L2 should evict the epilogue's data first
//   multiply(sums, a, b, add)      the instruction
#pragma once

#include "ops/contraction/sm90/epilogue.cuh"
#include "ops/contraction/sm90/producer.cuh"
#include "ops/contraction/sm90/split_float.cuh"

namespace gx::detail::device::hopper {

template <class Config, class Fused>
struct wgmma_gemm {
  using layout = stage_layout<Config>;
  using stage_ring = typename layout::ring_type;
  using walk_type = tile_walk<Config, Fused>;
  using arguments = typename walk_type::arguments;
  using member = product_arguments<Config, Fused>;
  using finisher = epilogue<Config, Fused>;
  static constexpr int consumers = layout::left_boxes;
  static constexpr int threads = 4 * warp_size * (1 + consumers);
  static constexpr int min_blocks = 1;

  using partial_sums =
      array<typename Config::partial,
            Config::instruction_columns / (is_same<typename Config::partial, uint32> ? 4 : 2)>;

  // Shared memory: the ring, the output's staging, the barriers.
  static constexpr int staging_offset = Config::stages * layout::bytes;
  static constexpr int barrier_offset = staging_offset + 4 * consumers * finisher::staging_bytes;
  static constexpr int shared_bytes = barrier_offset + stage_ring::barrier_bytes;

  // Describes a run of boxes to wgmma. The fields count 16-byte units:
  //   bits 0-13   the address, masked because in a cluster its upper bits hold the block's rank
  //   bits 16-29  from one box to the next, used where the depth is the outer axis
  //   bits 32-45  from one group of eight lines to the next
  //   bits 62-63  1 for the 128-byte swizzle, and 2 for the 64-byte one
  template <bool DepthIsInner>
  static GX_INLINE uint64 descriptor(uint32 address) {
    constexpr int line = DepthIsInner ? Config::depth_bytes : line_bytes;
    return (address & 0x3ffff) >> 4 | uint64(layout::operand_box_bytes >> 4) << 16 |
           uint64(8 * line >> 4) << 32 | uint64(line == 64 ? 2 : 1) << 62;
  }

  // An instruction takes 32 bytes of each line, or 16 whole lines. The tensor cores truncate, so
  // the products of the smallest pieces come first. Those of pieces i and j with i + j > 2 are
  // below the rounding of a float.
  static GX_INLINE void multiply_stage(partial_sums& sums, uint32 stage, int consumer,
                                       int first_column, bool add) {
    constexpr int left_step = (Config::left_depth_is_inner ? 32 : 16 * line_bytes) >> 4;
    constexpr int right_step = (Config::right_depth_is_inner ? 32 : 16 * line_bytes) >> 4;
    constexpr int left_piece = layout::left_boxes * layout::operand_box_bytes >> 4;
    constexpr int right_piece = layout::right_boxes * layout::operand_box_bytes >> 4;
    const uint64 left =
        descriptor<Config::left_depth_is_inner>(stage + consumer * layout::operand_box_bytes);
    const uint64 right = descriptor<Config::right_depth_is_inner>(
        stage + layout::right_offset + first_column * Config::depth_bytes);
    begin_multiplies();
    GX_UNROLL
    for (int order = Config::pieces - 1; order >= 0; --order) {
      GX_UNROLL
      for (int piece = 0; piece <= order; ++piece) {
        GX_UNROLL
        for (int i = 0; i < Config::steps; ++i, add = true) {
          Config::multiply(sums.items, left + piece * left_piece + i * left_step,
                           right + (order - piece) * right_piece + i * right_step, add);
        }
      }
    }
    commit_multiplies();
  }

  static GX_INLINE int block_count_of(const member& all, const position<Fused>& tile) {
    return divide_up<uint32>(all.depth.template of<Config>(tile).length(), Config::tile_depth);
  }

  // Sums the whole depth in the tensor cores, with two stages' instructions in flight.
  static GX_INLINE void run_tile(const walk_type& walk, stage_ring& stages, finisher& results,
                                 int warp) {
    partial_sums sums;
    stages.wait_until_full();
    multiply_stage(sums, stages.data(), warp / 4, 0, false);
    // The tensor cores are busy now, so the divisions and the loads cost nothing.
    const member& all = walk.product();
    const position<Fused> tile = walk.origin();
    const int blocks = block_count_of(all, tile);
    const auto preloaded = results.preload(all.fused, tile);
    GX_NO_UNROLL
    for (int block = 1; block < blocks; ++block) {
      const uint32 previous = stages.empty();
      stages.advance();
      stages.wait_until_full();
      multiply_stage(sums, stages.data(), warp / 4, 0, true);
      wait_for_multiplies<1>();
      stages.release(previous);
      results.send_held(block, block);
    }
    results.send_all_held(blocks);
    wait_for_multiplies<0>();
    stages.release(stages.empty());
    stages.advance();
    pin(sums);
    results.finish_tile(all, tile, unpack_sums(sums), preloaded, stages);
  }

  // Adds up each stage's sums in float. Meanwhile the other consumer has the tensor cores.
  static GX_INLINE void run_promoting_tile(const walk_type& walk, stage_ring& stages,
                                           finisher& results, int warp) {
    constexpr int width = Config::instruction_columns;
    const member& all = walk.product();
    const position<Fused> tile = walk.origin();
    const int blocks = block_count_of(all, tile);
    const auto preloaded = results.preload(all.fused, tile);
    array<float, Config::tile_columns / 2> sums{};
    partial_sums fresh;
    GX_NO_UNROLL
    for (int block = 0; block < blocks; ++block, stages.advance()) {
      stages.wait_until_full();
      GX_UNROLL
      for (int column = 0; column < Config::tile_columns; column += width) {
        multiply_stage(fresh, stages.data(), warp / 4, column, false);
        wait_for_multiplies<0>();
        if (column + width == Config::tile_columns) stages.release(stages.empty());
        pin(fresh);
        GX_UNROLL
        for (int i = 0; i < width / 2; ++i) sums[column / 2 + i] += fresh[i];
      }
    }
    if constexpr (Config::pieces > 1) {
      sums = unscaled<Config>(sums);
      redo_unless_finite(all, tile, warp, sums);
    }
    results.finish_tile(all, tile, sums, preloaded, stages);
  }

  static GX_INLINE partial_sums collect_stage(partial_sums& scaled, stage_ring& stages) {
    wait_for_multiplies<0>();
    stages.release(stages.empty());
    stages.advance();
    pin(scaled);
    return unscaled<Config>(scaled);
  }

  // A shallow product of split floats has one stage for each tile.
  static GX_INLINE void run_shallow_tile(const walk_type& walk, stage_ring& stages,
                                         finisher& results, int warp) {
    const member& all = walk.product();
    const position<Fused> tile = walk.origin();
    const auto preloaded = results.preload(all.fused, tile);
    partial_sums sums;
    stages.wait_until_full();
    multiply_stage(sums, stages.data(), warp / 4, 0, false);
    sums = collect_stage(sums, stages);
    redo_unless_finite(all, tile, warp, sums);
    results.finish_tile(all, tile, sums, preloaded, stages);
  }

  // The same, but the tensor cores start on the next tile before the long epilogue of this one.
  static GX_INLINE void run_overlapped_tiles(walk_type walk, stage_ring& stages, finisher& results,
                                             int warp) {
    partial_sums fresh;
    const auto start_next = [&] {
      if (!walk.has_tile()) return;
      stages.wait_until_full();
      multiply_stage(fresh, stages.data(), warp / 4, 0, false);
    };
    for (start_next(); walk.has_tile();) {
      const walk_type current = walk;
      const member& all = walk.product();
      const position<Fused> tile = walk.origin();
      const auto preloaded = results.preload(all.fused, tile);
      walk.advance();
      partial_sums sums = collect_stage(fresh, stages);
      pin(sums);
      start_next();
      redo_unless_finite(all, tile, warp, sums);
      results.finish_tile(all, tile, sums, preloaded, stages);
      results.store_states_if_due(current);
    }
  }

  // `warp` counts the consumers' warps.
  static GX_INLINE void consume(const arguments& all, stage_ring stages, uint32 staging, int warp) {
    finisher results(staging, warp);
    wait_for_previous_kernel();
    // Three consumers lack the registers to overlap, and in the ring a tile's inputs come before
    // the next tile's operands.
    if constexpr (consumers < 3 && layout::has_one_for_each_tile) {
      run_overlapped_tiles(walk_type(all), stages, results, warp);
    } else {
      for (walk_type walk(all); walk.has_tile(); walk.advance()) {
        if constexpr (Config::steps < 4) {
          run_shallow_tile(walk, stages, results, warp);
        } else if constexpr (Config::promotes) {
          run_promoting_tile(walk, stages, results, warp);
        } else {
          run_tile(walk, stages, results, warp);
        }
        results.store_states_if_due(walk);
      }
    }
    results.drain();
  }

  static GX_INLINE void run(const arguments& all) {
    const uint32 shared = shared_address(shared_memory());
    // The shuffle tells the compiler that the whole warp agrees.
    const int warp = shuffle_word(uint32(thread_index()) / warp_size, 0);
    const stage_ring stages(shared, shared + barrier_offset);

    if (warp == 0 && elect_one()) stages.initialize(4 * consumers);
    if constexpr (!Config::is_group) {
      if (warp == 1 && elect_one()) {
        for_each_index<member::map_count>([&](auto map) {
          if (map.value != output_map || Config::stages_output) prefetch_map(all.maps[map.value]);
        });
      }
    }
    synchronize_block();
    if constexpr (walk_type::cluster_size > 1) synchronize_cluster();
    let_next_kernel_start();

    // Three warpgroups start with 168 registers each, and four with 128: too few for wide tiles.
    constexpr bool rebalances =
        consumers >= 2 && Config::tile_columns * (Config::products + Config::promotes) > 128;
    if (warp < 4) {
      if constexpr (rebalances) give_up_registers<consumers == 2 ? 40 : 32>();
      if (warp == 0 && elect_one()) producer<Config, Fused>::run(all, stages);
    } else {
      if constexpr (rebalances) claim_registers<consumers == 2 ? 232 : 160>();
      consume(all, stages, shared + staging_offset, warp - 4);
    }
  }
};

}  // namespace gx::detail::device::hopper
