// The main loop of plain fused multiply-adds, for every element type and architecture.
//
// Config, besides the pipeline's: accumulator, warps_down, warps_across.
#pragma once

#include "ops/contraction/pipelined/gemm_pipeline.cuh"

namespace gx::detail::device {

template <class Config>
struct simt_loop {
  using accumulator = typename Config::accumulator;
  static constexpr int threads = warp_size * Config::warps_down * Config::warps_across;
  static constexpr int steps = Config::tile_depth;

  // A warp is 4 lanes down and 8 across. A thread's share is a grid of squares, each 16 bytes wide.
  static constexpr int row_lanes = 0b01110;
  static constexpr int side = 16 / sizeof(accumulator);
  static constexpr int warp_rows = Config::tile_rows / Config::warps_down;
  static constexpr int warp_columns = Config::tile_columns / Config::warps_across;
  static constexpr int patches = warp_rows / (4 * side);
  static constexpr int runs = warp_columns / (8 * side);

  // Always [depth][outer], in the accumulator's type. Where that transposes, a warp reads 32-byte
  // pieces of several lines, and the padding spreads its scattered stores over the banks.
  template <class Format, int Extent>
  struct tile {
    using element = accumulator;
    using format = Format;
    static constexpr bool transposes = Format::depth_is_inner;
    static constexpr int extent = Extent;
    static constexpr int depth = Config::tile_depth;
    static constexpr int min_lanes =
        transposes ? 32 / (Format::width * sizeof(typename Format::element)) : 8;
    static constexpr int pitch = Extent + (transposes ? side : 0);
    static constexpr int size = depth * pitch;

    static GX_INLINE element* at(element* base, int outer, int k, int outer_ahead, int k_ahead) {
      return base + (k * pitch + outer) + (k_ahead * pitch + outer_ahead);
    }
  };
  using left_tile = tile<typename Config::left, Config::tile_rows>;
  using right_tile = tile<typename Config::right, Config::tile_columns>;

  array<array<accumulator, side * runs * side>, patches> sums{};
  array<accumulator, side> left[2][patches], right[2][runs];
  int row, column;  // of this thread's first element, within the tile

  // Lanes zigzag so that, for both operands, pairs of nearby lanes read the same 16 bytes. A load
  // then takes two passes through shared memory instead of four.
  GX_INLINE simt_loop() {
    const int warp = thread_index() / warp_size;
    const int lane = thread_index() % warp_size;
    row = warp / Config::warps_across * warp_rows + (lane % 2 + lane / 16 * 2) * side;
    column = warp % Config::warps_across * warp_columns + lane / 2 % 8 * side;
  }

  GX_INLINE void load_fragments(int buffer, accumulator* left_stage, accumulator* right_stage,
                                int step) {
    GX_UNROLL
    for (int i = 0; i < patches; ++i) {
      left[buffer][i] = load_pack<side>(left_tile::at(left_stage, row, 0, i * 4 * side, step));
    }
    GX_UNROLL
    for (int j = 0; j < runs; ++j) {
      right[buffer][j] =
          load_pack<side>(right_tile::at(right_stage, column, 0, j * 8 * side, step));
    }
  }

  // Reversing every other sweep lets consecutive instructions reuse an operand.
  GX_INLINE void multiply(int step) {
    const int buffer = step % 2;
    constexpr int columns = runs * side;
    GX_UNROLL
    for (int i = 0; i < patches * side; ++i) {
      GX_UNROLL
      for (int sweep = 0; sweep < columns; ++sweep) {
        const int j = i % 2 == 0 ? sweep : columns - 1 - sweep;
        accumulator& sum = sums[i / side][i % side * columns + j];
        sum = math::fma(as_factor<typename Config::left>(left[buffer][i / side][i % side]),
                        as_factor<typename Config::right>(right[buffer][j / side][j % side]), sum);
      }
    }
  }

  GX_INLINE auto sums_at(int number) const { return select(sums, number); }

  template <class Fused>
  GX_INLINE patch<Fused, side, runs, side> patch_at(position<Fused> first, int number) const {
    first.row += row + number * 4 * side;
    first.column += column;
    return {first, 1, 8 * side};
  }
};

}  // namespace gx::detail::device
