// Merges pairs of runs that are longer than a tile. One kernel finds where each tile of the result
// begins in its first run, and in the next a block merges each tile in shared memory.
//
// Config: as for merging.cuh; stored, the type of the keys in memory; from_index and to_index.
#pragma once

#include "ops/sort/merging.cuh"

namespace gx::detail::device {

template <class Config>
struct long_runs : merging<Config> {
  using base = merging<Config>;
  using key = typename Config::key;
  using stored = typename Config::stored;

  struct arguments {
    const stored* keys;  // Their lines are contiguous.
    const typename Config::from_index* indices;
    stored* merged_keys;
    typename Config::to_index* merged_indices;
    int64* splits;  // for each tile
    int64 lines, length;
    int64 run;     // a power of two
    int64 stride;  // along the lines of the result, which is packed
  };

  // Neighbouring numbers are in neighbouring lines, which may share sectors of the result.
  struct tile_place {
    int64 line, first;
    int64 begin, middle, end;  // of its two runs

    GX_INLINE tile_place(const arguments& all, int64 number)
        : line(number % all.lines),
          first(number / all.lines * base::tile),
          begin(first & -2 * all.run),
          middle(math::minimum(begin + all.run, all.length)),
          end(math::minimum(middle + all.run, all.length)) {}
  };
};

template <class Config>
struct split_runs_kernel : long_runs<Config> {
  using base = long_runs<Config>;
  static constexpr int min_blocks = 1;
  static constexpr int shared_bytes = 0;

  static GX_INLINE void run(const typename base::arguments& all) {
    const int64 number = int64(block_index()) * base::threads + thread_index();
    const typename base::tile_place own(all, number);
    let_next_kernel_start();
    wait_for_previous_kernel();
    if (own.first >= all.length) return;
    const auto at = [&](int64 place) {
      return math::cast<typename base::key>(all.keys[own.line * all.length + place]);
    };
    all.splits[number] =
        base::taken_from_first(at, own.begin, own.middle, own.end, own.first - own.begin);
  }
};

template <class Config>
struct merge_runs_kernel : long_runs<Config> {
  using base = long_runs<Config>;
  using base::items, base::threads, base::tile, base::key_at;
  static constexpr int min_blocks = 3;

  static GX_INLINE void run(const typename base::arguments& all) {
    const typename base::tile_place own(all, block_index());
    const auto count = int(math::minimum<int64>(tile, own.end - own.first));
    let_next_kernel_start();
    wait_for_previous_kernel();
    const int64 before = all.splits[block_index()];
    const auto of_first = int((own.first + tile < own.end ? all.splits[block_index() + all.lines]
                                                          : own.middle - own.begin) -
                              before);
    const int64 first = own.line * all.length + own.begin + before;
    const int64 second =
        own.line * all.length + own.middle + own.first - own.begin - before - of_first;
    const auto source_of = [&](int place) { return (place < of_first ? first : second) + place; };
    // Past the end a thread takes the last element again, so that no load waits behind a branch.
    const auto place_of = [&](int i) {
      return math::minimum(thread_index() + i * threads, count - 1);
    };

    array<typename base::stored, items> keys;
    GX_UNROLL
    for (int i = 0; i < items; ++i) keys[i] = all.keys[source_of(place_of(i))];
    GX_UNROLL
    for (int i = 0; i < items; ++i)
      key_at(thread_index() + i * threads) = math::cast<typename base::key>(keys[i]);
    synchronize_block();
    base::replace_all(
        base::merged(0, of_first, count, math::minimum(thread_index() * items, count)));

    array<typename Config::from_index, items> indices;
    GX_UNROLL
    for (int i = 0; i < items && Config::has_indices; ++i)
      indices[i] = all.indices[source_of(base::origin_at(place_of(i)))];
    const int64 inner = own.line % all.stride;
    const int64 target = (own.line - inner) * all.length + inner + own.first * all.stride;
    GX_UNROLL
    for (int i = 0; i < items; ++i) {
      const int place = thread_index() + i * threads;
      if (place >= count) continue;
      all.merged_keys[target + place * all.stride] =
          math::cast<typename base::stored>(key_at(place));
      if constexpr (Config::has_indices)
        all.merged_indices[target + place * all.stride] = indices[i];
    }
  }
};

}  // namespace gx::detail::device
