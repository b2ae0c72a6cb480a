// The two kernels that solve with a lower triangle, in place.
#pragma once

#include "ops/device/lane_sums.cuh"
#include "ops/device/substitution.cuh"

namespace gx::detail::device {

// For at most `order` rows and any number of columns.
template <class Config>
struct block_solve_kernel {
  using T = typename Config::element;
  using triangle = shared_triangle<Config>;
  using arguments = solve_arguments;
  static constexpr int threads = Config::threads;
  static constexpr int min_blocks = 1;
  static constexpr int shared_bytes = triangle::size * sizeof(T);

  static GX_INLINE void run(const arguments& all) {
    const int64 column = (int64(block_index()) * threads + thread_index()) / triangle::team;
    const int member = uint32(thread_index()) % triangle::team;
    const int rows = column < all.columns ? all.rows : 0;
    T* const first =
        static_cast<T*>(all.unknowns.origin) + member * all.unknowns.strides[0] + column;
    const int64 stride = triangle::team * all.unknowns.strides[0];
    let_next_kernel_start();
    wait_for_previous_kernel();
    typename triangle::share x;
    GX_UNROLL
    for (int i = 0; i < Config::order / triangle::team; ++i)
      x[i] = i * triangle::team + member < rows ? first[i * stride] : T{};
    const triangle matrix(all, 0);
    if (!in_any_lane(rows > 0)) return;
    matrix.solve(x);
    GX_UNROLL
    for (int i = 0; i < Config::order / triangle::team; ++i) {
      if (i * triangle::team + member < rows) first[i * stride] = x[i];
    }
  }
};

// For one column of any length, in one launch. Each block has `order` rows. It subtracts the
// earlier blocks' unknowns as those become known, with the next tile already in its registers, and
// then solves its own. Blocks take their places in the order in which they start, so the one that
// is waited for is always running.
template <class Config>
struct chained_solve_kernel {
  using T = typename Config::element;
  using triangle = shared_triangle<Config>;
  static constexpr int order = Config::order;
  static constexpr int threads = Config::threads;
  static constexpr int min_blocks = 1;
  static constexpr int warps = threads / warp_size;
  // Of a tile, a warp has some lines, and each lane some places along them.
  static constexpr int lines = order / warps;
  static constexpr int places = order / warp_size;
  static constexpr int peers = Config::depth_is_inner ? 1 : warps;  // with sums for one row
  static constexpr int shared_bytes = (triangle::size + peers * order) * sizeof(T) + 16;

  struct counters {
    uint32 started, finished;  // both 0 at first
  };
  struct arguments : solve_arguments {
    counters* blocks;
  };

  // One thread runs the action, and the whole block gets its result.
  template <class Action>
  static GX_INLINE uint32 for_the_block(Action action) {
    auto* const slot = reinterpret_cast<uint32*>(shared_memory() + shared_bytes - 16);
    synchronize_block();
    if (thread_index() == 0) *slot = action();
    synchronize_block();
    return *slot;
  }

  static GX_INLINE T& unknown(const arguments& all, int64 row) {
    return static_cast<T*>(all.unknowns.origin)[row * all.unknowns.strides[0]];
  }

  // Leaves `peers` sums for each row.
  static GX_INLINE void sum_earlier_blocks(const arguments& all, uint32 own, T* totals) {
    const int lane = uint32(thread_index()) % warp_size;
    const int first_line = uint32(thread_index()) / warp_size * lines;
    const auto line = [&](int i) { return first_line + i / places; };
    const auto place = [&](int i) { return lane + i % places * warp_size; };
    const int64 first_row = int64(own) * order;
    array<T, Config::depth_is_inner ? lines : places> sums{};
    uint32 finished = 0;
    GX_NO_UNROLL
    for (uint32 earlier = math::maximum<int64>(first_row - all.bandwidth - 1, 0) / order;
         earlier < own; ++earlier) {
      const auto row = [&](int i) {
        return first_row + (Config::depth_is_inner ? line(i) : place(i));
      };
      const auto column = [&](int i) {
        return int64(earlier) * order + (Config::depth_is_inner ? place(i) : line(i));
      };
      array<T, lines * places> tile;
      GX_UNROLL
      for (int i = 0; i < lines * places; ++i) tile[i] = triangle::element(all, row(i), column(i));
      if (finished <= earlier) {
        finished = for_the_block([&] {
          uint32 seen = 0;
          while (seen <= earlier) seen = load_acquiring(&all.blocks->finished);
          return seen;
        });
      }
      GX_UNROLL
      for (int i = 0; i < lines * places; ++i) {
        T& sum = sums[Config::depth_is_inner ? i / places : i % places];
        sum = math::fma(tile[i], unknown(all, column(i)), sum);
      }
    }
    if constexpr (Config::depth_is_inner) {
      const T total = sum_across_lanes(sums);
      if (lane % (warp_size / lines) == 0) totals[first_line + lane / (warp_size / lines)] = total;
    } else {
      GX_UNROLL
      for (int i = 0; i < places; ++i) totals[first_line / lines * order + place(i)] = sums[i];
    }
  }

  static GX_INLINE void run(const arguments& all) {
    wait_for_previous_kernel();
    const uint32 own = for_the_block([&] { return increment(&all.blocks->started); });
    const int64 first_row = int64(own) * order + thread_index();
    typename triangle::share x{};
    GX_UNROLL
    for (int i = 0; i < places; ++i) {
      if (thread_index() < warp_size && first_row + i * warp_size < all.rows)
        x[i] = unknown(all, first_row + i * warp_size);
    }
    const triangle matrix(all, int64(own) * order);
    T* const totals = reinterpret_cast<T*>(shared_memory()) + triangle::size;
    sum_earlier_blocks(all, own, totals);
    synchronize_block();
    if (thread_index() >= warp_size) return;

    GX_UNROLL
    for (int i = 0; i < places * peers; ++i) {
      T& rest = x[i % places];
      rest = math::subtract(rest, totals[i * warp_size + thread_index()]);
    }
    matrix.solve(x);
    GX_UNROLL
    for (int i = 0; i < places; ++i) {
      if (first_row + i * warp_size < all.rows) unknown(all, first_row + i * warp_size) = x[i];
    }
    synchronize_warp();
    if (thread_index() == 0) store_releasing(&all.blocks->finished, own + 1);
  }
};

}  // namespace gx::detail::device
