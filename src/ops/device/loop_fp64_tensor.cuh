// The main loop on the fp64 tensor cores. Floats stay floats in memory and are widened as they
// enter registers, so their products are exact and their sum is rounded to float once.
// A complex product is four real ones.
//
// Config, besides the pipeline's: accumulator, warps_down, warps_across, step_depth (4 or 8).
#pragma once

#include "ops/device/gemm_pipeline.cuh"
#include "ops/device/tensor_intrinsics.cuh"

namespace gx::detail::device {

template <class Config>
struct fp64_tensor_loop {
  using T = typename Config::accumulator;
  static constexpr int parts = math::is_real<T> ? 1 : 2;
  static constexpr int threads = warp_size * Config::warps_down * Config::warps_across;
  static constexpr int steps = Config::tile_depth / Config::step_depth;
  static constexpr int quads = Config::step_depth / 4;

  // One instruction covers 16 rows and 8 columns. A patch is a thread's share of a row of them.
  static constexpr int row_lanes = 0b00011;
  static constexpr int warp_rows = Config::tile_rows / Config::warps_down;
  static constexpr int warp_columns = Config::tile_columns / Config::warps_across;
  static constexpr int patches = warp_rows / 16;
  static constexpr int runs = warp_columns / 8;

  // Oriented as in global memory. A fragment is 4 along the depth by 8 along the outer axis, and
  // has no bank conflicts if successive lines are `shift` elements apart in the banks. Elements of
  // 8 bytes get that from a swizzle. The others get it from padding, which leaves more registers.
  template <class Format, int Extent>
  struct tile {
    using element = T;
    using format = Format;
    static constexpr bool transposes = false;
    static constexpr int extent = Extent;
    static constexpr int depth = Config::tile_depth;
    static constexpr int min_lanes = 128 / (Format::width * sizeof(T));
    static constexpr bool swizzled = sizeof(T) == 8;
    static constexpr int shift = Format::depth_is_inner ? 4 : 32 / sizeof(T);
    static constexpr int pitch = (Format::depth_is_inner ? depth : Extent) + (swizzled ? 0 : shift);
    static constexpr int size = (Format::depth_is_inner ? Extent : depth) * pitch;

    // The constants are added to the pointer last, which makes them immediates. Summed as integers
    // first, each address would take a register, and the kernel would spill.
    static GX_INLINE T* locate(T* base, int line, int along, int lines_ahead, int along_ahead) {
      if constexpr (swizzled) {
        along = (along + along_ahead % 16) ^ ((line + lines_ahead % 4) % 4 * shift);
        along_ahead -= along_ahead % 16;
      }
      return base + (line * pitch + along) + (lines_ahead * pitch + along_ahead);
    }
    static GX_INLINE T* at(T* base, int outer, int k, int outer_ahead, int k_ahead) {
      return Format::depth_is_inner ? locate(base, outer, k, outer_ahead, k_ahead)
                                    : locate(base, k, outer, k_ahead, outer_ahead);
    }
  };
  using left_tile = tile<typename Config::left, Config::tile_rows>;
  using right_tile = tile<typename Config::right, Config::tile_columns>;

  array<array<double, 2 * runs * 2>, patches> sums[parts]{};
  double left[2][parts][patches][2 * quads], right[2][parts][runs][quads];
  int first_row, first_column;  // of the warp, within the tile
  int group, member;            // of the lane, in groups of four

  GX_INLINE fp64_tensor_loop() {
    const uint32 thread = thread_index();
    first_row = thread / warp_size / Config::warps_across * warp_rows;
    first_column = thread / warp_size % Config::warps_across * warp_columns;
    group = thread % warp_size / 4;
    member = thread % 4;
  }

  template <class Format>
  static GX_INLINE void read(const T* from, double& real, double& imaginary) {
    if constexpr (parts == 1) {
      real = *from;
    } else {
      const T value = as_factor<Format>(load_pack<1>(from)[0]);
      real = value.real;
      imaginary = value.imag;
    }
  }

  GX_INLINE void load_fragments(int buffer, T* left_stage, T* right_stage, int step) {
    GX_UNROLL
    for (int quad = 0; quad < quads; ++quad) {
      const int k = step * Config::step_depth + 4 * quad;
      GX_UNROLL
      for (int i = 0; i < 2 * patches; ++i) {
        read<typename Config::left>(left_tile::at(left_stage, first_row + group, member, 8 * i, k),
                                    left[buffer][0][i / 2][2 * quad + i % 2],
                                    left[buffer][parts - 1][i / 2][2 * quad + i % 2]);
      }
      GX_UNROLL
      for (int j = 0; j < runs; ++j) {
        read<typename Config::right>(
            right_tile::at(right_stage, first_column + group, member, 8 * j, k),
            right[buffer][0][j][quad], right[buffer][parts - 1][j][quad]);
      }
    }
  }

  GX_INLINE void multiply(int buffer) {
    GX_UNROLL
    for (int term = 0; term < parts * parts; ++term) {
      const int left_part = term / 2;
      const int right_part = term % 2;
      GX_UNROLL
      for (int i = 0; i < patches; ++i) {
        double factors[2 * quads];
        GX_UNROLL
        for (int q = 0; q < 2 * quads; ++q) {
          const double factor = left[buffer][left_part][i][q];
          factors[q] = left_part + right_part == 2 ? -factor : factor;
        }
        auto& own = sums[left_part ^ right_part][i];
        GX_UNROLL
        for (int j = 0; j < runs; ++j) {
          multiply_doubles<quads>(&own[2 * j], &own[2 * (runs + j)], factors,
                                  right[buffer][right_part][j]);
        }
      }
    }
  }

  GX_INLINE auto sums_at(int number) const {
    const auto real = select(sums[0], number);
    if constexpr (parts == 1) {
      return real;
    } else {
      using part = decltype(T::real);
      const auto imaginary = select(sums[1], number);
      array<T, 2 * runs * 2> values;
      GX_UNROLL
      for (int i = 0; i < 2 * runs * 2; ++i) values[i] = {part(real[i]), part(imaginary[i])};
      return values;
    }
  }

  template <class Fused>
  GX_INLINE patch<Fused, 2, runs, 2> patch_at(position<Fused> first, int number) const {
    first.row += first_row + 16 * number + group;
    first.column += first_column + 2 * member;
    return {first, 8, 8};
  }
};

}  // namespace gx::detail::device
