// The one thread of the wgmma kernel that fills the ring: with the operands of each tile, a line's
// worth of the depth at a time, and then with the full inputs of its epilogue.
#pragma once

#include "ops/contraction/sm90/ring.cuh"
#include "ops/contraction/sm90/tile_walk.cuh"

namespace gx::detail::device::hopper {

// A stage has the boxes of each piece of the left operand, and then those of the right one.
template <class Config>
struct stage_layout {
  static constexpr int left_boxes = Config::tile_rows / box_lines;
  static constexpr int right_boxes = (Config::tile_columns + box_lines - 1) / box_lines;
  static constexpr int operand_box_bytes = box_lines * Config::depth_bytes;
  static constexpr int right_offset = Config::pieces * left_boxes * operand_box_bytes;
  static constexpr int bytes =
      right_offset + Config::products * Config::pieces * right_boxes * operand_box_bytes;
  static constexpr int left_loaded = right_offset / box_lines * Config::left_lines;
  static constexpr int right_loaded = (bytes - right_offset) / box_lines * Config::right_lines;
  // Of a shallow product, whose epilogue takes no input through the ring.
  static constexpr bool has_one_for_each_tile = Config::steps < 4 && Config::input_boxes == 0;
  using ring_type = ring<Config::stages, bytes, Config::cluster_rows * Config::cluster_columns>;
};

template <class Config, class Fused>
class producer {
  using layout = stage_layout<Config>;
  using walk_type = tile_walk<Config, Fused>;
  using product = product_arguments<Config, Fused>;
  static constexpr int consumers = layout::left_boxes;
  static constexpr int slabs = layout::right_boxes;
  static_assert(Config::input_boxes * consumers * box_bytes <= layout::bytes);

 public:
  static GX_INLINE void run(const typename walk_type::arguments& arguments,
                            typename layout::ring_type stages) {
    if constexpr (Config::is_group) wait_for_previous_kernel();
    bool is_first = true;
    for (walk_type walk(arguments); walk.has_tile(); walk.advance(), is_first = false) {
      const product& all = walk.product();
      const position<Fused> tile = walk.origin();
      if constexpr (Config::is_group) {
        for_each_index<product::map_count>([&](auto map) {
          if constexpr (map.value != output_map) acquire_map(all.maps[map.value]);
        });
      } else if (is_first) {
        wait_for_previous_kernel();
      }
      // Once a run has gone round the ring, every stage has its left operand.
      const bool has_left = layout::has_one_for_each_tile && walk.place_in_run() >= Config::stages;
      load_operands(all, tile, has_left, stages);
      if constexpr (Config::input_boxes > 0) load_inputs(all, tile, stages);
    }
    // This block's shared memory must outlive its peers' last arrivals on it.
    GX_NO_UNROLL
    for (int i = 0; walk_type::cluster_size > 1 && i < Config::stages; ++i, stages.advance())
      stages.wait_until_empty();
  }

 private:
  // Each of the `Sharers` blocks that need this operand fetches every Sharers-th box for them all.
  template <int Boxes, bool DepthIsInner, int Sharers>
  static GX_INLINE void load_operand(uint32 to, const tensor_map& map, int outer, int k, int plane,
                                     uint32 barrier, uint32 rank, uint32 blocks) {
    constexpr int count = Config::pieces * Boxes;
    GX_UNROLL
    for (int first = 0; first < count; first += Sharers) {
      const uint32 box = first + rank;
      if (count % Sharers != 0 && box >= count) break;
      const int line = outer + (Config::pieces > 1 ? box % Boxes : box) * box_lines;
      const coordinates at{DepthIsInner ? k : line, DepthIsInner ? line : k,
                           plane + (Config::pieces > 1 ? int(box / Boxes) : 0)};
      if constexpr (Sharers > 1) {
        multicast_box(to + box * layout::operand_box_bytes, map, at, barrier, blocks);
      } else {
        load_box(to + box * layout::operand_box_bytes, map, at, barrier);
      }
    }
  }

  static GX_INLINE void load_operands(const product& all, const position<Fused>& tile,
                                      bool has_left, typename layout::ring_type& stages) {
    uint32 same_row = 0;
    GX_UNROLL
    for (int i = 0; i < Config::cluster_columns; ++i)
      same_row |= 1U << (i * Config::cluster_rows + walk_type::rank_down());
    const uint32 same_column = ((1U << Config::cluster_rows) - 1)
                               << (walk_type::rank_across() * Config::cluster_rows);
    const int left_plane = all.plane(left_map, tile);
    const int right_plane = all.plane(right_map, tile);
    const auto depth = all.depth.template of<Config>(tile);

    GX_NO_UNROLL
    for (int k = depth.first; k < int(depth.last); k += Config::tile_depth, stages.advance()) {
      stages.wait_until_empty();
      arrive_expecting(stages.full(), (has_left ? 0 : layout::left_loaded) + layout::right_loaded);
      if (!has_left) {
        load_operand<consumers, Config::left_depth_is_inner, Config::cluster_columns>(
            stages.data(), all.maps[left_map], tile.row, k, left_plane, stages.full(),
            walk_type::rank_across(), same_row);
      }
      load_operand<slabs, Config::right_depth_is_inner, Config::cluster_rows>(
          stages.data() + layout::right_offset, all.maps[right_map], tile.column, k, right_plane,
          stages.full(), walk_type::rank_down(), same_column);
      if constexpr (Config::products > 1) {
        constexpr int twin_map = product::map_count - 1;
        load_operand<slabs, Config::right_depth_is_inner, Config::cluster_rows>(
            stages.data() + (layout::right_offset + layout::bytes) / 2, all.maps[twin_map],
            tile.column, k, all.plane(twin_map, tile), stages.full(), walk_type::rank_down(),
            same_column);
      }
      if constexpr (Config::input_boxes > 0)
        prefetch_inputs(all, tile, (int(depth.last) - 1 - k) / Config::tile_depth);
    }
  }

  // Calls visit(map, coordinates, offset in the stage) for the boxes of a slab's inputs.
  template <class Visitor>
  static GX_INLINE void for_each_input_box(const product& all, const position<Fused>& tile,
                                           int slab, Visitor visit) {
    for_each_index<Config::input_boxes * consumers>([&](auto number) {
      constexpr int box = decltype(number)::value / consumers;
      constexpr int band = decltype(number)::value % consumers;
      constexpr int column = type_at<box, typename Config::box_columns>::value;
      visit(all.maps[first_input_map + box],
            coordinates{int(tile.column) + slab * box_lines + column,
                        int(tile.row) + band * box_lines, all.plane(first_input_map + box, tile)},
            decltype(number)::value * box_bytes);
    });
  }

  // All multiprocessors reach their epilogues together. This moves the start of that burst of reads
  // into the last blocks of the main loop.
  static GX_INLINE void prefetch_inputs(const product& all, const position<Fused>& tile,
                                        int blocks_left) {
    const int slab = smaller<slabs, 2> - 1 - blocks_left / 2;
    if (slab < 0 || blocks_left % 2 == 0) return;
    for_each_input_box(all, tile, slab, [](const tensor_map& map, coordinates at, int /*offset*/) {
      prefetch_box(map, at);
    });
  }

  static GX_INLINE void load_inputs(const product& all, const position<Fused>& tile,
                                    typename layout::ring_type& stages) {
    GX_NO_UNROLL
    for (int slab = 0; slab < slabs; ++slab, stages.advance()) {
      stages.wait_until_empty();
      arrive_expecting(stages.full(), Config::input_boxes * consumers * box_bytes);
      for_each_input_box(all, tile, slab, [&](const tensor_map& map, coordinates at, int offset) {
        load_box<Config::streams>(stages.data() + offset, map, at, stages.full());
      });
    }
  }
};

}  // namespace gx::detail::device::hopper
