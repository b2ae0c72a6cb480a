// A chained product on sm_90a. One producer warp finds the tiles of keys that count, and streams
// them and their values into two rings with TMA. Each consumer warpgroup has 64 rows. It weighs one
// tile while the tensor cores multiply the weights of the one before, and the warpgroups take turns
// to start their products, so that those overlap the others' exponentials. The grid is persistent.
//
// Config: as for weights.cuh; stages; and the two instructions, multiply_scores(sums, a, b, add)
// and multiply_values(sums, registers, b, add).
#pragma once

#include "ops/chain/weights.cuh"
#include "ops/contraction/sm90/ring.cuh"

namespace gx::detail::device::hopper {

template <template <class...> class Tiles, class Config, class Weights, class Fused>
struct chain_wgmma : Tiles<Config, Weights, Fused> {
  using base = Tiles<Config, Weights, Fused>;
  using base::keys, base::has_scores, base::has_values;
  using typename base::key_tile, typename base::scores, typename base::sums;
  static constexpr int consumers = Config::rows / 64;
  static constexpr int threads = 4 * warp_size * (1 + consumers), min_blocks = 1;

  enum : int { query_map, key_map, value_map };

  struct arguments {
    tensor_map maps[3];
    int64 plane_steps[3][larger<Fused::rank - 2, 1>];
    typename base::functors functors;
  };

  // Each piece of an operand is a row of boxes, whose lines have 64 elements.
  template <int Lines, int Length, int Pieces>
  struct staged {
    static constexpr int boxes = (Length + 63) / 64, bytes_in_box = Lines * line_bytes;
    static constexpr int piece_bytes = boxes * bytes_in_box, bytes = Pieces * piece_bytes;

    template <class Ring>
    static GX_INLINE void fetch(const arguments& all, int map, const position<Weights>& batch,
                                int line, const Ring& stages) {
      int plane = 0;
      GX_UNROLL
      for (int axis = 0; axis < Fused::rank - 2; ++axis)
        plane += int(batch.batch[axis]) * int(all.plane_steps[map][axis]);
      arrive_expecting(stages.full(), bytes);
      GX_UNROLL
      for (int i = 0; i < Pieces * boxes; ++i)
        load_box(stages.data() + i * bytes_in_box, all.maps[map],
                 {i % larger<boxes, 1> * 64, line, plane + i / larger<boxes, 1>}, stages.full());
    }

    // See gemm_wgmma.cuh for the fields.
    static GX_INLINE uint64 descriptor(uint32 address) {
      return (address & 0x3ffff) >> 4 | uint64(bytes_in_box >> 4) << 16 |
             uint64(8 * line_bytes >> 4) << 32 | uint64(1) << 62;
    }
    // To add to that, for 16 elements along the lines, and for 16 lines.
    static GX_INLINE int along(int piece, int step) {
      return (piece * piece_bytes + step / 4 * bytes_in_box + step % 4 * 32) >> 4;
    }
    static GX_INLINE int down(int piece, int step) {
      return (piece * piece_bytes + step * 16 * line_bytes) >> 4;
    }
  };
  using query_tile = staged<Config::rows, 16 * Config::steps, Config::score_pieces>;
  using keyed_tile = staged<keys, 16 * Config::steps, Config::score_pieces>;
  using value_tile = staged<keys, Config::columns, Config::value_pieces>;

  static constexpr int keys_offset = query_tile::bytes;
  static constexpr int values_offset = keys_offset + Config::stages * keyed_tile::bytes;
  static constexpr int barrier_offset = values_offset + Config::stages * value_tile::bytes;
  static constexpr int shared_bytes = barrier_offset + 16 + 48 * Config::stages;

  // What the producer says of each stage of keys.
  struct notice {
    key_tile tile;
    int is_last;
  };

  struct rings {
    uint32 shared = shared_address(shared_memory());
    ring<1, query_tile::bytes, 1> queries{shared, shared + barrier_offset};
    ring<Config::stages, keyed_tile::bytes, 1> keyed{shared + keys_offset,
                                                     shared + barrier_offset + 16};
    ring<Config::stages, value_tile::bytes, 1> values{
        shared + values_offset, shared + barrier_offset + 16 + 16 * Config::stages};

    // It lies as far behind its stage's barriers as both rings' barriers reach.
    GX_INLINE notice& current_notice() const {
      return *reinterpret_cast<notice*>(shared_memory() + (keyed.full() - shared) +
                                        32 * Config::stages);
    }
  };

  // Odd rounds go back across the grid, which evens out the work that a causal mask leaves.
  template <class Function>
  static GX_INLINE void for_each_row_tile(const arguments& all, Function function) {
    const uint32 count = all.functors.fused.batches() * all.functors.row_tiles();
    GX_NO_UNROLL
    for (uint32 first = 0, place = block_index(); first + place < count;
         first += block_count(), place = block_count() - 1 - place)
      function(first + place);
  }

  static GX_INLINE void produce(const arguments& all, rings stages) {
    const fused_arguments<Weights>& weights = all.functors.weights;
    const auto fill = [](auto& own, auto fetch) {
      own.wait_until_empty();
      if (elect_one()) fetch();
      own.advance();
    };
    for_each_row_tile(all, [&](uint32 number) {
      const position<Weights> first = base::origin_of(weights, number);
      typename base::key_walk walk(weights, first);
      const auto fill_values = [&](int key) {
        if constexpr (has_values)
          fill(stages.values,
               [&] { value_tile::fetch(all, value_map, first, key, stages.values); });
      };
      // Each tile's values are needed only with the next tile's keys.
      int previous = -1;
      GX_NO_UNROLL
      while (walk.has_tile()) {
        const key_tile tile = walk.take();
        fill(stages.keyed, [&] {
          stages.current_notice() = {tile, !walk.has_tile()};
          keyed_tile::fetch(all, key_map, first, tile.first, stages.keyed);
        });
        if (previous < 0) {
          fill(stages.queries,
               [&] { query_tile::fetch(all, query_map, first, first.row, stages.queries); });
        } else {
          fill_values(previous);
        }
        previous = tile.first;
      }
      fill_values(previous);
    });
  }

  struct consumer {
    rings stages;
    int warp;  // among the consumers'
    scores own;
    sums whole, fresh;
    typename base::packed_weights packed;

    GX_INLINE void wait_for_turn() const {
      if constexpr (Config::takes_turns) wait_at_barrier(1 + warp / 4, 8 * warp_size);
    }
    GX_INLINE void pass_turn() const {
      if constexpr (Config::takes_turns)
        arrive_at_barrier(1 + (warp / 4 + 1) % consumers, 8 * warp_size);
    }

    GX_INLINE void start_scores() {
      const uint64 left = query_tile::descriptor(stages.queries.data() + warp / 4 * box_bytes);
      const uint64 right = keyed_tile::descriptor(stages.keyed.data());
      bool add = false;
      begin_multiplies();
      base::template for_each_pair<Config::score_pieces>([&](int i, int j) {
        GX_UNROLL
        for (int step = 0; step < Config::steps; ++step, add = true)
          Config::multiply_scores(own.items, left + query_tile::along(i, step),
                                  right + keyed_tile::along(j, step), add);
      });
      commit_multiplies();
    }

    GX_INLINE void start_values() {
      const uint64 right = value_tile::descriptor(stages.values.data());
      bool add = !base::promotes;
      begin_multiplies();
      base::template for_each_pair<base::pieces, Config::value_pieces>([&](int i, int j) {
        GX_UNROLL
        for (int step = 0; step < keys / 16; ++step, add = true)
          Config::multiply_values((base::promotes ? fresh : whole).items, &packed[i][4 * step],
                                  right + value_tile::down(j, step), add);
      });
      commit_multiplies();
    }

    template <class Ring>
    static GX_INLINE void leave(Ring& stage) {
      stage.release(stage.empty());
      stage.advance();
    }

    GX_INLINE void collect_values() {
      wait_for_multiplies<0>();
      leave(stages.values);
      pin(base::promotes ? fresh : whole);
      GX_UNROLL
      for (auto& piece : packed.items) pin(piece);
      GX_UNROLL
      for (int i = 0; i < Config::columns / 2 && base::promotes; ++i) whole[i] += fresh[i];
    }

    // Scores and weighs the next tile, and perhaps starts on the values of the one before. Returns
    // whether it is the last.
    template <bool StartsValues>
    GX_INLINE bool weigh_next(const fused_arguments<Weights>& all, const position<Weights>& first,
                              typename base::row_state& rows) {
      stages.keyed.wait_until_full();
      const notice told = stages.current_notice();
      const auto where = base::template share_of<keys / 8>(first, warp, told.tile.first);
      const auto preloaded = base::preload(all, where);
      if constexpr (StartsValues) stages.values.wait_until_full();
      wait_for_turn();
      start_scores();
      if constexpr (StartsValues) start_values();
      pass_turn();
      wait_for_multiplies<StartsValues ? 1 : 0>();
      if constexpr (has_scores) pin(own);
      synchronize_warp();
      leave(stages.keyed);
      if (told.is_last) leave(stages.queries);
      rows.weigh(all, where, preloaded, told.tile, own);
      return told.is_last;
    }

    GX_INLINE void run_rows(const typename base::functors& all, uint32 number) {
      const position<Weights> first = base::origin_of(all.weights, number);
      typename base::row_state rows;
      whole = {};
      stages.queries.wait_until_full();
      bool is_done = false;
      GX_NO_UNROLL
      do {
        is_done = weigh_next<false>(all.weights, first, rows);
      } while (!has_values && !is_done);
      if constexpr (has_values) {
        packed = base::pack(own);
        GX_NO_UNROLL
        while (!is_done) {
          is_done = weigh_next<true>(all.weights, first, rows);
          collect_values();
          rows.rescale(whole);
          packed = base::pack(own);
        }
        stages.values.wait_until_full();
        start_values();
        collect_values();
      }
      rows.finish(all.fused, base::origin_of(all.fused, number), warp, whole);
    }
  };

  static GX_INLINE void run(const arguments& all) {
    // The shuffle tells the compiler that the whole warp agrees.
    const int warp = shuffle_word(uint32(thread_index()) / warp_size, 0);
    const rings stages;
    if (warp == 0 && elect_one()) {
      stages.queries.initialize(4 * consumers);
      stages.keyed.initialize(4 * consumers);
      stages.values.initialize(4 * consumers);
    }
    synchronize_block();
    let_next_kernel_start();
    wait_for_previous_kernel();
    if (warp < 4) {
      if constexpr (consumers > 1) give_up_registers<consumers == 2 ? 40 : 32>();
      if (warp == 0) produce(all, stages);
    } else {
      if constexpr (consumers > 1) claim_registers<consumers == 2 ? 232 : 160>();
      consumer own{stages, warp - 4};
      if (warp / 4 == consumers) own.pass_turn();
      for_each_row_tile(all, [&](uint32 number) { own.run_rows(all.functors, number); });
    }
  }
};

}  // namespace gx::detail::device::hopper
