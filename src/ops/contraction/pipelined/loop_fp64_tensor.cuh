// The main loop on the fp64 tensor cores. Floats stay floats in memory and are widened as they
// enter registers, so their products are exact and their sum is rounded to float once.
//
// Config, besides the pipeline's: accumulator, warps_down, warps_across, step_depth (4, or for
// reals 8).
#pragma once

#include "ops/contraction/pipelined/gemm_pipeline.cuh"
#include "ops/contraction/pipelined/tensor_intrinsics.cuh"

namespace gx::detail::device {

// The assembler of CUDA 13.0 forgets which products are still running when a loop goes round, and
// may then spill a stale sum. So a kernel that spills waits for the last sum of each round, by
// testing it for a signalling NaN, which no sum is. An event for the profiler is harmless, and
// unlike a branch it leaves the loop's schedule alone.
GX_INLINE void protect_from_spills([[maybe_unused]] double last_sum) {
#ifdef GX_MAY_SPILL
  asm volatile("{ .reg .pred p; setp.eq.u32 p, %0, 0x7ff00001; @p pmevent 0; }" ::"r"(
      uint32(bit_cast<uint64>(last_sum) >> 32)));
#endif
}

// What the real and the complex loop share: the tiles in shared memory, and each thread's place.
template <class Config>
struct fp64_tensor_layout {
  using T = typename Config::accumulator;
  static constexpr int threads = warp_size * Config::warps_down * Config::warps_across;
  static constexpr int steps = Config::tile_depth / Config::step_depth;

  // A patch is a thread's share of 16 rows of its warp's.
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

  int first_row, first_column;  // of the warp, within the tile
  int group, member;            // of the lane, in groups of four

  GX_INLINE fp64_tensor_layout() {
    const uint32 thread = thread_index();
    first_row = thread / warp_size / Config::warps_across * warp_rows;
    first_column = thread / warp_size % Config::warps_across * warp_columns;
    group = thread % warp_size / 4;
    member = thread % 4;
  }

  // This lane's element of the given fragment, which is 8 of the outer axis by 4 of the depth.
  GX_INLINE const T* left_at(T* stage, int fragment, int k) const {
    return left_tile::at(stage, first_row + group, member, 8 * fragment, k);
  }
  GX_INLINE const T* right_at(T* stage, int fragment, int k) const {
    return right_tile::at(stage, first_column + group, member, 8 * fragment, k);
  }

  template <class Fused>
  GX_INLINE patch<Fused, 2, runs, 2> patch_at(position<Fused> first, int number) const {
    first.row += first_row + 16 * number + group;
    first.column += first_column + 2 * member;
    return {first, 8, 8};
  }
};

template <class Config>
struct fp64_tensor_loop : fp64_tensor_layout<Config> {
  using layout = fp64_tensor_layout<Config>;
  using layout::patches, layout::runs;
  using T = typename layout::T;
  static constexpr int quads = Config::step_depth / 4;

  array<array<double, 2 * runs * 2>, patches> sums{};
  double left[2][patches][2 * quads], right[2][runs][quads];

  GX_INLINE void load_fragments(int buffer, T* left_stage, T* right_stage, int step) {
    GX_UNROLL
    for (int quad = 0; quad < quads; ++quad) {
      const int k = step * Config::step_depth + 4 * quad;
      GX_UNROLL
      for (int i = 0; i < 2 * patches; ++i)
        left[buffer][i / 2][2 * quad + i % 2] = *this->left_at(left_stage, i, k);
      GX_UNROLL
      for (int j = 0; j < runs; ++j) right[buffer][j][quad] = *this->right_at(right_stage, j, k);
    }
  }

  GX_INLINE void multiply(int step) {
    const int buffer = step % 2;
    GX_UNROLL
    for (int i = 0; i < patches; ++i) {
      GX_UNROLL
      for (int j = 0; j < runs; ++j) {
        multiply_doubles<quads>(&sums[i][2 * j], &sums[i][2 * (runs + j)], left[buffer][i],
                                right[buffer][j]);
      }
    }
    if (step == layout::steps - 1) protect_from_spills(sums[patches - 1][2 * runs * 2 - 1]);
  }

  GX_INLINE auto sums_at(int number) const { return select(sums, number); }
};

// With a = p + iq on the left and b = r + is on the right, one instruction computes
//   | real |   | p  -q | | r |
//   | imag | = | q   p | | s |
// for 8 rows, 8 columns and 4 of the depth. Elements then lie in registers as they do in memory.
template <class Config>
struct complex_tensor_loop : fp64_tensor_layout<Config> {
  using layout = fp64_tensor_layout<Config>;
  using layout::patches, layout::runs;
  using T = typename layout::T;
  using part = decltype(T::real);

  struct alignas(sizeof(T)) pair {
    part real, imag;
  };

  // For each run of a patch's two rows: two real parts, and then the two imaginary ones.
  array<array<double, 2 * runs * 4>, patches> sums{};
  pair left[2][2 * patches], right[2][runs];

  GX_INLINE void load_fragments(int buffer, T* left_stage, T* right_stage, int step) {
    GX_UNROLL
    for (int i = 0; i < 2 * patches; ++i)
      left[buffer][i] = *reinterpret_cast<const pair*>(this->left_at(left_stage, i, 4 * step));
    GX_UNROLL
    for (int j = 0; j < runs; ++j)
      right[buffer][j] = *reinterpret_cast<const pair*>(this->right_at(right_stage, j, 4 * step));
  }

  // A copy in registers of its own. Given one value twice, the assembler would gather the operands
  // anew for every instruction, and an ordinary negation takes a turn from the tensor cores.
  static GX_INLINE double copy_of(double value, bool negates) {
    const uint64 zero = opaque_zero();
    return bit_cast<double>(bit_cast<uint64>(value) ^ (zero << 32 | zero) ^ uint64(negates) << 63);
  }

  GX_INLINE void multiply(int step) {
    const int buffer = step % 2;
    constexpr bool turns = Config::right::is_conjugated;
    GX_UNROLL
    for (int i = 0; i < 2 * patches; ++i) {
      const double p = left[buffer][i].real;
      const double q =
          Config::left::is_conjugated ? copy_of(left[buffer][i].imag, true) : left[buffer][i].imag;
      const double rotation[4] = {
          p, q, copy_of(left[buffer][i].imag, turns == Config::left::is_conjugated),
          copy_of(p, turns)};
      GX_UNROLL
      for (int j = 0; j < runs; ++j) {
        const double b[2] = {right[buffer][j].real, right[buffer][j].imag};
        double* const own = &sums[i / 2][(i % 2 * runs + j) * 4];
        multiply_doubles<2>(own, own + 2, rotation, b);
      }
    }
    if (step == layout::steps - 1) protect_from_spills(sums[patches - 1][2 * runs * 4 - 1]);
  }

  GX_INLINE auto sums_at(int number) const {
    const auto own = select(sums, number);
    array<T, 2 * runs * 2> values;
    GX_UNROLL
    for (int i = 0; i < 2 * runs * 2; ++i)
      values[i] = {part(own[i / 2 * 4 + i % 2]), part(own[i / 2 * 4 + 2 + i % 2])};
    return values;
  }
};

}  // namespace gx::detail::device
