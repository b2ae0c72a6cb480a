// A chained product on mma.sync. The block's rows of the first left operand stay in shared memory,
// and the next tile of the other two arrives while this one is used.
//
// Config: as for weights.cuh.
#pragma once

#include "ops/chain/weights.cuh"
#include "ops/contraction/pipelined/tensor_intrinsics.cuh"

namespace gx::detail::device {

template <template <class...> class Tiles, class Config, class Weights, class Fused>
struct chain_mma : Tiles<Config, Weights, Fused> {
  using base = Tiles<Config, Weights, Fused>;
  using base::keys;
  static constexpr int threads = Config::rows / 16 * warp_size, min_blocks = 1;

  // Of 2-byte elements. Its last two strides lead to the next line and to the next piece.
  struct matrices {
    operand_argument<Fused::rank> elements;
    int64 lines, length;
  };

  struct arguments : base::functors {
    matrices queries, keyed, values;
  };

  // An odd number of 16-byte chunks spreads the lines over the banks.
  template <int Lines, int Chunks, int Pieces>
  struct staged {
    static constexpr int pitch = 16 * (Chunks | 1), bytes = Chunks > 0 ? Pieces *Lines *pitch : 0;

    char* start;

    GX_INLINE char* at(int piece, int line, int chunk) const {
      return start + (piece * Lines + line) * pitch + 16 * chunk;
    }

    GX_INLINE void fetch(const matrices& from, const position<Weights>& batch, int64 first) const {
      const int64* const strides = from.elements.strides;
      const auto* origin = static_cast<const uint16*>(from.elements.origin);
      GX_UNROLL
      for (int axis = 0; axis < Fused::rank - 2; ++axis)
        origin += batch.batch[axis] * strides[axis];
      GX_UNROLL
      for (int done = 0; done < Lines * Chunks; done += threads) {
        const uint32 number = done + thread_index();
        const int line = number / larger<Chunks, 1>, chunk = number % larger<Chunks, 1>;
        const bool exists = first + line < from.lines && 8 * chunk < from.length;
        const uint16* const source =
            exists ? origin + (first + line) * strides[Fused::rank - 2] + 8 * chunk : origin;
        GX_UNROLL
        for (int piece = 0; piece < Pieces && line < Lines; ++piece)
          start_copy<16>(at(piece, line, chunk), source + piece * strides[Fused::rank - 1], exists);
      }
    }
  };
  using query_tile = staged<Config::rows, 2 * Config::steps, Config::score_pieces>;
  using keyed_tile = staged<keys, 2 * Config::steps, Config::score_pieces>;
  using value_tile = staged<keys, Config::columns / 8, Config::value_pieces>;
  static constexpr int stage_bytes = keyed_tile::bytes + value_tile::bytes;
  static constexpr int shared_bytes = query_tile::bytes + 2 * stage_bytes;

  static GX_INLINE keyed_tile keys_in(int stage) {
    return {shared_memory() + query_tile::bytes + stage * stage_bytes};
  }
  static GX_INLINE value_tile values_in(int stage) {
    return {keys_in(stage).start + keyed_tile::bytes};
  }

  // Adds 16 columns. `left` and `right` have the fragments of each piece.
  template <class T, int LeftPieces, int Pieces, class Left>
  static GX_INLINE void multiply(float* sums, Left left,
                                 const array<array<uint32, 4>, Pieces>& right) {
    base::template for_each_pair<LeftPieces, Pieces>([&](int i, int j) {
      multiply_words<T, T>(sums, left(i), right[j].items);
      multiply_words<T, T>(sums + 4, left(i), right[j].items + 2);
    });
  }

  static GX_INLINE typename base::scores scores_of(int stage, int warp, int lane) {
    constexpr int count = Config::score_pieces;
    typename base::scores found{};
    GX_UNROLL
    for (int step = 0; step < Config::steps; ++step) {
      array<array<uint32, 4>, count> left, right;
      GX_UNROLL
      for (int i = 0; i < count; ++i)
        load_squares<false>(left[i].items, query_tile{shared_memory()}.at(i, 16 * warp + lane % 16,
                                                                          2 * step + lane / 16));
      GX_UNROLL
      for (int key = 0; key < keys; key += 16) {
        GX_UNROLL
        for (int i = 0; i < count; ++i)
          load_squares<false>(right[i].items, keys_in(stage).at(i, key + lane / 16 * 8 + lane % 8,
                                                                2 * step + lane / 8 % 2));
        multiply<typename Config::score_type, count>(
            &found[key / 2], [&](int i) { return left[i].items; }, right);
      }
    }
    return found;
  }

  static GX_INLINE void add_values(typename base::sums& whole,
                                   const typename base::packed_weights& left, int stage, int lane) {
    GX_UNROLL
    for (int column = 0; column < Config::columns; column += 16) {
      array<float, 8> fresh{};
      GX_UNROLL
      for (int key = 0; key < keys; key += 16) {
        array<array<uint32, 4>, Config::value_pieces> right;
        GX_UNROLL
        for (int i = 0; i < Config::value_pieces; ++i)
          load_squares<true>(right[i].items,
                             values_in(stage).at(i, key + lane % 16, column / 8 + lane / 16));
        multiply<typename Config::weight_type, base::pieces>(
            base::promotes ? fresh.items : &whole[column / 2],
            [&](int i) { return &left[i][key / 4]; }, right);
      }
      GX_UNROLL
      for (int i = 0; i < 8 && base::promotes; ++i) whole[column / 2 + i] += fresh[i];
    }
  }

  static GX_INLINE void run(const arguments& all) {
    const int warp = uint32(thread_index()) / warp_size, lane = uint32(thread_index()) % warp_size;
    const position<Weights> first = base::origin_of(all.weights, block_index());
    let_next_kernel_start();
    wait_for_previous_kernel();
    typename base::key_walk walk(all.weights, first);
    const auto fetch_next = [&](int stage) {
      const typename base::key_tile tile = walk.take();
      keys_in(stage).fetch(all.keyed, first, tile.first);
      values_in(stage).fetch(all.values, first, tile.first);
      commit_copies();
      return tile;
    };
    query_tile{shared_memory()}.fetch(all.queries, first, first.row);
    typename base::key_tile next = fetch_next(0);

    typename base::row_state rows;
    typename base::sums whole{};
    bool has_tile = true;
    GX_NO_UNROLL
    for (int stage = 0; has_tile; stage ^= 1) {
      const typename base::key_tile tile = next;
      wait_for_copies<0>();
      synchronize_block();
      has_tile = walk.has_tile();
      if (has_tile) next = fetch_next(stage ^ 1);
      const auto where = base::template share_of<keys / 8>(first, warp, tile.first);
      const auto preloaded = base::preload(all.weights, where);
      typename base::scores own = scores_of(stage, warp, lane);
      rows.weigh(all.weights, where, preloaded, tile, own);
      if constexpr (base::has_values) {
        rows.rescale(whole);
        add_values(whole, base::pack(own), stage, lane);
      }
    }
    rows.finish(all.fused, base::origin_of(all.fused, block_index()), warp, whole);
  }
};

}  // namespace gx::detail::device
