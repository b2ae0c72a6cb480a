// Stores from the arrangement of the tensor cores' accumulators, in which four lanes share a row
// and each has two neighbours of every eight columns. An access then touches eight rows, and the
// cache takes as long for a part of a sector as for all of it. Where that is wasteful, the lanes
// first trade their values, so that each access covers a stretch of one row.
#pragma once

#include "ops/device/fused.cuh"

namespace gx::detail::device {

// Transposes between the `Count` values of a lane and as many lanes that lie four apart.
template <class T, int Count>
GX_INLINE void trade_between_rows(array<T, Count>& values) {
  const int lane = uint32(thread_index()) % warp_size;
  GX_UNROLL
  for (int bit = 1; bit < Count; bit *= 2) {
    const bool is_upper = (lane & 4 * bit) != 0;
    GX_UNROLL
    for (int i = 0; i < Count; ++i) {
      if ((i & bit) != 0) continue;
      const T low = values[i], high = values[i + bit];
      const T theirs = shuffle(is_upper ? T(low) : T(high), lane ^ 4 * bit);
      values[i] = is_upper ? T(theirs) : T(low);
      values[i + bit] = is_upper ? T(high) : T(theirs);
    }
  }
}

// The whole warp takes part.
template <int Output, bool Trades, class Fused, int Runs, class T>
GX_INLINE void store_sums(const fused_arguments<Fused>& arguments,
                          const patch<Fused, 2, Runs, 2>& where, const array<T, 4 * Runs>& values) {
  if constexpr (!Trades) {
    store<Output>(arguments, where, values);
  } else {
    constexpr int width =
        type_at<Output, typename Fused::outputs>::along_columns == stride::packed ? 2 : 1;
    constexpr int accesses = 2 * Runs / width, count = smaller<accesses, 8>;
    static_assert(accesses % count == 0 && (count & (count - 1)) == 0);
    const int place = uint32(thread_index()) % warp_size / 4 % count;
    GX_UNROLL
    for (int first = 0; first < accesses; first += count) {
      array<array<T, 2 * width>, count> both_rows;
      GX_UNROLL
      for (int i = 0; i < 2 * width * count; ++i) {
        const int access = i / (2 * width), own = i % (2 * width);
        both_rows[access][own] =
            values[own / width * 2 * Runs + (first + access) * width + own % width];
      }
      trade_between_rows(both_rows);
      patch<Fused, count, 1, width> lines{where.first, 1, 0};
      lines.first.row -= place;
      lines.first.column += (first + place) * width / 2 * 8 + (first + place) * width % 2;
      GX_UNROLL
      for (int half = 0; half < 2; ++half, lines.first.row += 8) {
        array<T, count * width> own;
        GX_UNROLL
        for (int i = 0; i < count * width; ++i)
          own[i] = both_rows[i / width][half * width + i % width];
        store<Output>(arguments, lines, own);
      }
    }
  }
}

}  // namespace gx::detail::device
