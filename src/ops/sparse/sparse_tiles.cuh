// A CSR matrix times a vector. A warp reads the entries of a tile side by side, whatever rows they
// are in, and leaves their terms in shared memory. Then a team of its lanes sums each row.
#pragma once

#include "ops/sparse/sparse_common.cuh"

namespace gx::detail::device {

template <class Config, class Fused>
struct sparse_tile_kernel {
  using I = typename Config::index;
  using T = typename Config::sum;
  using epilogue = sparse_epilogue<Config, Fused>;
  static constexpr int threads = Config::threads;
  static constexpr int min_blocks = 1;
  static constexpr int per_lane = Config::piece_entries / warp_size;
  // Gaps keep rows whose length is a power of two in different banks.
  static constexpr int gap_every = 128 / sizeof(T);
  static constexpr int slots = Config::piece_entries + Config::piece_entries / gap_every;
  static constexpr int shared_bytes =
      epilogue::shared_bytes + threads / warp_size * slots * sizeof(T);

  struct arguments {
    sparse_arguments<Config> matrix;
    typename epilogue::arguments rest;
  };

  struct tile {
    I first_row, rows, first_entry, entries;
  };

  static GX_INLINE tile tile_at(const sparse_arguments<Config>& matrix, int round) {
    const int64 task = matrix.task_of(round);
    return bit_cast<tile>(
        load_pack<4>(matrix.schedule + 4 * task, round < matrix.rounds && task < matrix.tasks));
  }

  static GX_INLINE uint32 slot_of(uint32 entry) { return entry + entry / gap_every; }

  static GX_INLINE void leave_terms(const sparse_arguments<Config>& matrix, const tile& own,
                                    T* terms) {
    const uint32 lane = uint32(thread_index()) % warp_size;
    array<I, per_lane> columns{};
    array<typename Config::value, per_lane> values{};
    GX_UNROLL
    for (int i = 0; i < per_lane; ++i) {
      if (i * warp_size >= int(own.entries - lane)) continue;
      const int64 entry = int64(own.first_entry + lane) + i * warp_size;
      columns[i] = load_once(matrix.columns + entry);
      values[i] =
          Config::is_transposed ? *matrix.block_at(entry) : load_once(matrix.block_at(entry));
    }
    synchronize_warp();  // or the compiler would hold some loads back until others have arrived
    array<T, per_lane> dense;
    GX_UNROLL
    for (int i = 0; i < per_lane; ++i) dense[i] = *matrix.dense_at(columns[i], 0);
    synchronize_warp();
    // Nobody reads the terms past the tile's end.
    GX_UNROLL
    for (int i = 0; i < per_lane; ++i) {
      terms[slot_of(lane) + slot_of(i * warp_size)] = math::mul(matrix.factor(values[i]), dense[i]);
    }
  }

  static GX_INLINE void run(const arguments& all) {
    const sparse_arguments<Config>& matrix = all.matrix;
    const int lane = uint32(thread_index()) % warp_size;
    T* const terms = reinterpret_cast<T*>(shared_memory() + epilogue::shared_bytes) +
                     uint32(thread_index()) / warp_size * slots;
    epilogue results(all.rest);
    let_next_kernel_start();
    tile next = tile_at(matrix, 0);  // No kernel writes a pattern.
    wait_for_previous_kernel();
    GX_NO_UNROLL
    for (int round = 1; next.rows > 0; ++round) {
      const tile own = next;
      next = tile_at(matrix, round);
      int team_bits = 0;
      while (int(own.rows) << team_bits <= warp_size / 2) ++team_bits;
      const int team = 1 << team_bits;
      const int member = lane & (team - 1);
      const bool has_row = lane >> team_bits < own.rows;
      const I row = own.first_row + (has_row ? lane >> team_bits : 0);
      const I first = matrix.offsets[row];
      const I end = matrix.offsets[row + 1];
      results.apply(row, 0, has_row && member == 0, [&] {
        leave_terms(matrix, own, terms);
        synchronize_warp();
        const I rest = math::maximum(first, own.first_entry);
        T sum = matrix.sum_of_pieces(first, rest, 0, member, team);
        const uint32 last = has_row ? end - own.first_entry : 0;
        GX_UNROLL_BY(4)
        for (uint32 entry = rest - own.first_entry + member; entry < last; entry += team)
          sum = math::add(sum, terms[slot_of(entry)]);
        for (int distance = team / 2; distance > 0; distance /= 2)
          sum = math::add(sum, shuffle(sum, lane ^ distance));
        return sum;
      });
    }
    results.finish();
  }
};

}  // namespace gx::detail::device
