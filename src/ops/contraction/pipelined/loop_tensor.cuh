// The main loop on mma.sync, for operands of 1, 2 and 4 bytes. Measured in bytes, all of them have
// the same fragments. Only 2-byte elements can be transposed on the way to the registers, so the
// others must be contiguous along the depth.
//
// Config, besides the pipeline's: warps_down, warps_across, and
//   accumulator    float or int32
//   partial        what the instruction sums in: that, or uint32 for pairs of float16
//   promotes       whether each instruction's sums start from zero and are added up in float
#pragma once

#include "ops/contraction/pipelined/gemm_pipeline.cuh"
#include "ops/contraction/pipelined/tensor_intrinsics.cuh"

namespace gx::detail::device {

template <class Config>
struct tensor_loop {
  using left_type = typename Config::left::element;
  using right_type = typename Config::right::element;
  using partial = typename Config::partial;
  static constexpr int threads = warp_size * Config::warps_down * Config::warps_across;
  static constexpr int unit = 16 / sizeof(left_type);  // elements in a line of a square
  static constexpr int steps = Config::tile_depth / (2 * unit);

  // One instruction covers 16 rows and 8 columns. A patch is a thread's share of a row of them.
  static constexpr int row_lanes = 0b00011;
  static constexpr int warp_rows = Config::tile_rows / Config::warps_down;
  static constexpr int warp_columns = Config::tile_columns / Config::warps_across;
  static constexpr int patches = warp_rows / 16;
  static constexpr int runs = warp_columns / 8;
  static constexpr int words = is_same<partial, uint32> ? 2 : 4;

  // Oriented as in global memory, and swizzled so that a square's 8 lines fall in different banks.
  template <class Format, int Extent>
  struct tile {
    using element = typename Format::element;
    using format = Format;
    static constexpr bool transposes = false;
    static constexpr int extent = Extent;
    static constexpr int depth = Config::tile_depth;
    static constexpr int min_lanes = 8;
    static constexpr int pitch = Format::depth_is_inner ? depth : Extent;
    static constexpr int size = Extent * depth;
    static constexpr int period = smaller<pitch, 8 * unit>;
    static_assert(Format::depth_is_inner || sizeof(element) == 2);

    // The constants are added to the pointer last, which makes them immediates.
    static GX_INLINE element* locate(element* base, uint32 line, uint32 along, int lines_ahead,
                                     int along_ahead) {
      const uint32 twist = (line + lines_ahead % 8) % 8 / (8 * unit / period) * unit;
      return base + (line * pitch + ((along + along_ahead % period) ^ twist)) +
             (lines_ahead * pitch + along_ahead / period * period);
    }
    static GX_INLINE element* at(element* base, int outer, int k, int outer_ahead, int k_ahead) {
      return Format::depth_is_inner ? locate(base, outer, k, outer_ahead, k_ahead)
                                    : locate(base, k, outer, k_ahead, outer_ahead);
    }

    // Loads 16 of the outer axis by one step. This lane names a line of the square that lies
    // `outer_square` and `depth_square` into that.
    static GX_INLINE void load(uint32* to, element* base, int outer, int outer_square,
                               int depth_square, int outer_ahead, int step) {
      const int line = uint32(thread_index()) % 8;
      load_squares<!Format::depth_is_inner>(
          to, at(base, outer + 8 * outer_square + (Format::depth_is_inner ? line : 0),
                 unit * depth_square + (Format::depth_is_inner ? 0 : line), outer_ahead,
                 2 * unit * step));
      if constexpr (is_same<element, float>) {
        GX_UNROLL
        for (int i = 0; i < 4; ++i) to[i] = round_to_tf32(to[i]);
      }
    }
  };
  using left_tile = tile<typename Config::left, Config::tile_rows>;
  using right_tile = tile<typename Config::right, Config::tile_columns>;

  array<array<array<partial, words>, runs>, patches> sums{};
  uint32 left[2][patches][4], right[2][2 * runs];
  int first_row, first_column;  // of the warp, within the tile
  uint32 lane;

  GX_INLINE tensor_loop() {
    const uint32 thread = thread_index();
    first_row = thread / warp_size / Config::warps_across * warp_rows;
    first_column = thread / warp_size % Config::warps_across * warp_columns;
    lane = thread % warp_size;
  }

  GX_INLINE void load_fragments(int buffer, left_type* left_stage, right_type* right_stage,
                                int step) {
    GX_UNROLL
    for (int i = 0; i < patches; ++i)
      left_tile::load(left[buffer][i], left_stage, first_row, lane / 8 % 2, lane / 16, 16 * i,
                      step);
    GX_UNROLL
    for (int j = 0; j < runs; j += 2) {
      right_tile::load(&right[buffer][2 * j], right_stage, first_column, lane / 16, lane / 8 % 2,
                       8 * j, step);
    }
  }

  // Reversing every other sweep lets consecutive instructions reuse an operand.
  GX_INLINE void multiply(int step) {
    const int buffer = step % 2;
    GX_UNROLL
    for (int i = 0; i < patches; ++i) {
      GX_UNROLL
      for (int sweep = 0; sweep < runs; ++sweep) {
        const int j = i % 2 == 0 ? sweep : runs - 1 - sweep;
        array<partial, words> fresh{};
        multiply_words<left_type, right_type>(Config::promotes ? fresh.items : sums[i][j].items,
                                              left[buffer][i], &right[buffer][2 * j]);
        if constexpr (Config::promotes) {
          GX_UNROLL
          for (int word = 0; word < words; ++word) sums[i][j][word] += fresh[word];
        }
      }
    }
  }

  GX_INLINE auto sums_at(int number) const {
    const auto own = select(sums, number);
    array<typename Config::accumulator, 2 * runs * 2> values;
    GX_UNROLL
    for (int j = 0; j < runs; ++j) {
      const auto four = unpack_sums(own[j]);
      GX_UNROLL
      for (int i = 0; i < 4; ++i) values[(i / 2 * runs + j) * 2 + i % 2] = four[i];
    }
    return values;
  }

  template <class Fused>
  GX_INLINE patch<Fused, 2, runs, 2> patch_at(position<Fused> first, int number) const {
    first.row += first_row + 16 * number + lane / 4;
    first.column += first_column + 2 * (lane % 4);
    return {first, 8, 8};
  }
};

}  // namespace gx::detail::device
