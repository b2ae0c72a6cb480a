// The product kernel for 16-bit operands on sm_90a. One producer thread streams them into a ring in
// shared memory with TMA, and each consumer warpgroup multiplies 64 rows of the tile with wgmma.
// The grid is persistent. Ragged edges need no code: TMA fills loads with zeros and clips stores.
//
// Config:
//   tile_rows, tile_columns        multiples of 64; a block of the depth is always 64
//   stages
//   cluster_rows, cluster_columns  in tiles; the blocks of a cluster share operands by multicast
//   left_depth_is_inner, right_depth_is_inner
//   input_boxes                    boxes that the epilogue's inputs take for each 64 x 64 of a tile
//   first_boxes, box_columns       each input's first box, or -1; each box's first column
//   stages_output, held_slabs      see epilogue.cuh
//   streams                        whether L2 should evict the epilogue's data first
//   multiply(sums, a, b, add)      the instruction
#pragma once

#include "ops/device/hopper/epilogue.cuh"
#include "ops/device/tile_schedule.cuh"

namespace gx::detail::device::hopper {

template <class Config, class Fused>
struct wgmma_gemm {
  static constexpr int consumers = Config::tile_rows / box_lines;
  static constexpr int slabs = Config::tile_columns / slab_columns;
  static constexpr int cluster_size = Config::cluster_rows * Config::cluster_columns;
  static constexpr int threads = 4 * warp_size * (1 + consumers);
  static constexpr int min_blocks = 1;
  static constexpr int block_depth = 64;

  // Shared memory: the ring, the output's staging, the barriers.
  static constexpr int right_offset = consumers * box_bytes;
  static constexpr int stage_bytes = right_offset + slabs * box_bytes;
  using stage_ring = ring<Config::stages, stage_bytes, cluster_size>;
  using finisher = epilogue<Config, Fused>;
  static constexpr int staging_offset = Config::stages * stage_bytes;
  static constexpr int barrier_offset = staging_offset + 4 * consumers * finisher::staging_bytes;
  static constexpr int shared_bytes = barrier_offset + stage_ring::barrier_bytes;
  static_assert(Config::input_boxes * consumers * box_bytes <= stage_bytes);

  struct arguments {
    tensor_map left, right, output;
    tensor_map inputs[larger<Config::input_boxes, 1>];
    fused_arguments<Fused> fused;
    int64 depth;
    int64 band;  // its height in clusters
    partial_states<Fused> partials;
  };

  // The schedule deals tiles to whole clusters. A block whose own tile lies outside the result
  // still runs it, because its peers need its share of the loads.
  struct tile_walk {
    tile_schedule<Fused, Config::tile_rows * Config::cluster_rows,
                  Config::tile_columns * Config::cluster_columns>
        schedule;
    uint32 tile = block_index() / cluster_size;

    static GX_INLINE uint32 rank_down() { return block_index() % Config::cluster_rows; }
    static GX_INLINE uint32 rank_across() {
      return block_index() % cluster_size / Config::cluster_rows;
    }

    GX_INLINE explicit tile_walk(const arguments& all) : schedule(all.fused, all.band) {}
    GX_INLINE bool has_tile() const { return tile < schedule.tiles_per_batch(); }
    GX_INLINE void advance() { tile += block_count() / cluster_size; }
    GX_INLINE position<Fused> origin() const {
      position<Fused> first = schedule.origin(tile);
      first.row += rank_down() * Config::tile_rows;
      first.column += rank_across() * Config::tile_columns;
      return first;
    }
  };

  // ---- Producer
  // ----------------------------------------------------------------------------------

  // Each of the `Sharers` blocks that need this operand fetches every Sharers-th box for them all.
  template <int Boxes, bool DepthIsInner, int Sharers>
  static GX_INLINE void load_operand(uint32 to, const tensor_map& map, int outer, int k,
                                     uint32 barrier, uint32 rank, uint32 blocks) {
    GX_UNROLL
    for (int first = 0; first < Boxes; first += Sharers) {
      const int box = first + rank;
      if (Boxes % Sharers != 0 && box >= Boxes) break;
      const int x = DepthIsInner ? k : outer + box * box_lines;
      const int y = DepthIsInner ? outer + box * box_lines : k;
      if constexpr (Sharers > 1) {
        multicast_box(to + box * box_bytes, map, x, y, barrier, blocks);
      } else {
        load_box(to + box * box_bytes, map, x, y, barrier);
      }
    }
  }

  // Calls visit(map, column, row, offset in the stage) for the boxes of a slab's inputs.
  template <class Visitor>
  static GX_INLINE void for_each_input_box(const arguments& all, const position<Fused>& tile,
                                           int slab, Visitor visit) {
    for_each_index<Config::input_boxes * consumers>([&](auto number) {
      constexpr int box = decltype(number)::value / consumers;
      constexpr int band = decltype(number)::value % consumers;
      visit(all.inputs[box],
            tile.column + slab * slab_columns + type_at<box, typename Config::box_columns>::value,
            tile.row + band * box_lines, decltype(number)::value * box_bytes);
    });
  }

  static GX_INLINE void produce(const arguments& all, stage_ring stages) {
    uint32 same_row = 0;
    GX_UNROLL
    for (int i = 0; i < Config::cluster_columns; ++i)
      same_row |= 1U << (i * Config::cluster_rows + tile_walk::rank_down());
    const uint32 same_column = ((1U << Config::cluster_rows) - 1)
                               << (tile_walk::rank_across() * Config::cluster_rows);
    const int depth = all.depth;

    for (tile_walk walk(all); walk.has_tile(); walk.advance()) {
      const position<Fused> tile = walk.origin();
      if (walk.tile == block_index() / cluster_size) wait_for_previous_kernel();
      GX_NO_UNROLL
      for (int k = 0; k < depth; k += block_depth, stages.advance()) {
        stages.wait_until_empty();
        arrive_expecting(stages.full(), stage_bytes);
        load_operand<consumers, Config::left_depth_is_inner, Config::cluster_columns>(
            stages.data(), all.left, tile.row, k, stages.full(), tile_walk::rank_across(),
            same_row);
        load_operand<slabs, Config::right_depth_is_inner, Config::cluster_rows>(
            stages.data() + right_offset, all.right, tile.column, k, stages.full(),
            tile_walk::rank_down(), same_column);
        if constexpr (Config::input_boxes > 0)
          prefetch_inputs(all, tile, (depth - 1 - k) / block_depth);
      }
      if constexpr (Config::input_boxes > 0) load_inputs(all, tile, stages);
    }
    // This block's shared memory must outlive its peers' last arrivals on it.
    GX_NO_UNROLL
    for (int i = 0; cluster_size > 1 && i < Config::stages; ++i, stages.advance())
      stages.wait_until_empty();
  }

  // All multiprocessors reach their epilogues together. This moves the start of that burst of reads
  // into the last blocks of the main loop.
  static GX_INLINE void prefetch_inputs(const arguments& all, const position<Fused>& tile,
                                        int blocks_left) {
    const int slab = smaller<slabs, 2> - 1 - blocks_left / 2;
    if (slab < 0 || blocks_left % 2 == 0) return;
    for_each_input_box(all, tile, slab,
                       [](const tensor_map& map, int column, int row, int /*offset*/) {
                         prefetch_box(map, column, row);
                       });
  }

  static GX_INLINE void load_inputs(const arguments& all, const position<Fused>& tile,
                                    stage_ring& stages) {
    GX_NO_UNROLL
    for (int slab = 0; slab < slabs; ++slab, stages.advance()) {
      stages.wait_until_empty();
      arrive_expecting(stages.full(), Config::input_boxes * consumers * box_bytes);
      for_each_input_box(
          all, tile, slab, [&](const tensor_map& map, int column, int row, int offset) {
            load_box<Config::streams>(stages.data() + offset, map, column, row, stages.full());
          });
    }
  }

  // ---- Consumers
  // ---------------------------------------------------------------------------------

  // Describes a run of boxes to wgmma. The fields count 16-byte units:
  //   bits 0-13   the address, masked because in a cluster its upper bits hold the block's rank
  //   bits 16-29  from one box to the next, used where the depth is the outer axis
  //   bits 32-45  from one group of eight lines to the next
  //   bits 62-63  1 for the 128-byte swizzle
  static GX_INLINE uint64 descriptor(uint32 address) {
    return (address & 0x3ffff) >> 4 | uint64(box_bytes >> 4) << 16 |
           uint64(8 * line_bytes >> 4) << 32 | uint64(1) << 62;
  }

  // An instruction takes 16 of the depth: 32 bytes of each line, or 16 whole lines.
  static GX_INLINE void multiply_stage(array<float, slabs * 32>& sums, uint32 stage, int consumer,
                                       bool add) {
    constexpr int left_step = (Config::left_depth_is_inner ? 32 : 16 * line_bytes) >> 4;
    constexpr int right_step = (Config::right_depth_is_inner ? 32 : 16 * line_bytes) >> 4;
    const uint64 left = descriptor(stage + consumer * box_bytes);
    const uint64 right = descriptor(stage + right_offset);
    begin_multiplies();
    GX_UNROLL
    for (int i = 0; i < block_depth / 16; ++i) {
      Config::multiply(sums.items, left + i * left_step, right + i * right_step, add || i > 0);
    }
    commit_multiplies();
  }

  static GX_INLINE void consume(const arguments& all, stage_ring stages, uint32 staging, int warp) {
    const int blocks = divide_up<uint32>(all.depth, block_depth);
    finisher results(all.fused, all.output, staging, warp);
    wait_for_previous_kernel();

    for (tile_walk walk(all); walk.has_tile(); walk.advance()) {
      array<float, slabs * 32> sums;
      stages.wait_until_full();
      multiply_stage(sums, stages.data(), warp / 4, false);
      // The tensor cores are busy now, so the divisions and the loads cost nothing.
      const position<Fused> tile = walk.origin();
      const auto preloaded = results.preload(tile);
      GX_NO_UNROLL
      for (int block = 1; block < blocks; ++block) {
        const uint32 previous = stages.empty();
        stages.advance();
        stages.wait_until_full();
        multiply_stage(sums, stages.data(), warp / 4, true);
        wait_for_multiplies<1>();
        stages.release(previous);
        results.send_held(block, block);
      }
      results.send_all_held(blocks);
      wait_for_multiplies<0>();
      stages.release(stages.empty());
      stages.advance();
      pin(sums);
      results.finish_tile(tile, sums, preloaded, stages, all.partials);
    }
    results.drain();
  }

  static GX_INLINE void run(const arguments& all) {
    const uint32 shared = shared_address(shared_memory());
    // The shuffle tells the compiler that the whole warp agrees.
    const int warp = shuffle_word(uint32(thread_index()) / warp_size, 0);
    const stage_ring stages(shared, shared + barrier_offset);

    if (warp == 0 && elect_one()) stages.initialize(4 * consumers);
    if (warp == 1 && elect_one()) {
      prefetch_map(all.left);
      prefetch_map(all.right);
      if constexpr (Config::stages_output) prefetch_map(all.output);
      for_each_index<Config::input_boxes>([&](auto box) { prefetch_map(all.inputs[box.value]); });
    }
    synchronize_block();
    if constexpr (cluster_size > 1) synchronize_cluster();
    let_next_kernel_start();

    // Three warpgroups start with 168 registers each, which is too few for the widest tiles.
    constexpr bool rebalances = consumers == 2 && slabs > 2;
    if (warp < 4) {
      if constexpr (rebalances) give_up_registers<40>();
      if (warp == 0 && elect_one()) produce(all, stages);
    } else {
      if constexpr (rebalances) claim_registers<232>();
      consume(all, stages, shared + staging_offset, warp - 4);
    }
  }
};

}  // namespace gx::detail::device::hopper
