// The kernel for batches of tiny products, which is bound by memory. A team of a few lanes takes
// each product, so nothing waits for more than a warp, and the many warps hide the latency.
//
// Config: accumulator, left, right, tile_rows, tile_columns, tile_depth, threads, and the team's
// lanes_down and lanes_across.
#pragma once

#include "ops/contraction/operand_loader.cuh"

namespace gx::detail::device {

template <class Config, class Fused>
struct tiny_gemm {
  using index = typename Fused::index;
  using accumulator = typename Config::accumulator;
  static constexpr int threads = Config::threads;
  static constexpr int min_blocks = 1;
  static constexpr int team = Config::lanes_down * Config::lanes_across;
  static constexpr int rows = Config::tile_rows / Config::lanes_down;
  static constexpr int runs = Config::tile_columns / (2 * Config::lanes_across);
  using share = patch<Fused, rows, runs, 2>;

  // Oriented as in global memory. The padding spreads long lines over the banks.
  template <class Format, int Extent>
  struct tile {
    using element = accumulator;
    using format = Format;
    static constexpr bool transposes = false;
    static constexpr int extent = Extent;
    static constexpr int depth = Config::tile_depth;
    static constexpr int min_lanes = team;
    static constexpr int padding = 16 / sizeof(element);
    static constexpr int length = Format::depth_is_inner ? depth : Extent;
    static constexpr int pitch = length + (length > 2 * padding ? padding : 0);
    static constexpr int size = Extent * depth / length * pitch;

    static GX_INLINE element* at(element* base, int outer, int k, int outer_ahead, int k_ahead) {
      return Format::depth_is_inner ? base + (outer * pitch + k) + (outer_ahead * pitch + k_ahead)
                                    : base + (k * pitch + outer) + (k_ahead * pitch + outer_ahead);
    }
  };
  using left_tile = tile<typename Config::left, Config::tile_rows>;
  using right_tile = tile<typename Config::right, Config::tile_columns>;
  static constexpr int team_size = left_tile::size + right_tile::size + left_tile::padding;
  static constexpr int shared_bytes = threads / team * team_size * sizeof(accumulator);

  struct arguments {
    fused_arguments<Fused> fused;
    operand_argument<Fused::rank> left, right;
    depth_argument depth;
  };

  static GX_INLINE void multiply(array<accumulator, share::size>& sums, const share& where,
                                 accumulator* left, accumulator* right) {
    GX_UNROLL_BY(4)
    for (int k = 0; k < Config::tile_depth; ++k) {
      GX_UNROLL
      for (int i = 0; i < share::size; ++i) {
        const accumulator a = *left_tile::at(left, where.first.row, k, where.rows_to(i), 0);
        const accumulator b = *right_tile::at(right, where.first.column, k, where.columns_to(i), 0);
        sums[i] = math::fma(as_factor<typename Config::left>(a),
                            as_factor<typename Config::right>(b), sums[i]);
      }
    }
  }

  static GX_INLINE void run(const arguments& all) {
    const uint32 thread = thread_index();
    const int member = thread % team;
    const index batch = index(block_index()) * (threads / team) + thread / team;
    // A team without a product repeats the last one, and so takes part in the barriers.
    share where{{}, Config::lanes_down, 2 * Config::lanes_across};
    where.first.set_batch(all.fused, math::minimum<index>(batch, all.fused.batches() - 1));
    where.first.row = thread % team / Config::lanes_across;
    where.first.column = thread % Config::lanes_across * 2;

    auto* const lefts = reinterpret_cast<accumulator*>(shared_memory()) + thread / team * team_size;
    auto* const rights = lefts + left_tile::size;
    const depth_range<index> depth{0, index(all.depth.total)};
    operand_loader<left_tile, index, team> left(all.left, where.first, 0, all.fused.rows(), depth,
                                                member);
    operand_loader<right_tile, index, team> right(all.right, where.first, 0, all.fused.columns(),
                                                  depth, member);
    let_next_kernel_start();
    wait_for_previous_kernel();

    array<accumulator, share::size> sums{};
    GX_NO_UNROLL
    for (index remaining = depth.length(); remaining > 0; remaining -= Config::tile_depth) {
      left.start(lefts, 0, 1);
      right.start(rights, 0, 1);
      commit_copies();
      left.finish(lefts);
      right.finish(rights);
      wait_for_copies<0>();
      synchronize_warp();
      multiply(sums, where, lefts, rights);
      synchronize_warp();
    }
    if (batch < all.fused.batches()) run_patch(all.fused, where, sums);
  }
};

}  // namespace gx::detail::device
