// One pass of a merge sort, on packed arrays. Each thread counts the elements of the neighbouring
// run that go before its own, by bisection, and so knows where its own belongs.
//
// Config: key, descends, has_indices.
#pragma once

#include <gx/core/scalar_functions.hpp>

#include "ops/codegen/basics.cuh"

namespace gx::detail::device {

template <class Config>
struct merge_kernel {
  using key = typename Config::key;
  static constexpr int threads = 256;
  static constexpr int min_blocks = 1;
  static constexpr int shared_bytes = 0;

  struct arrays {
    key* keys;
    int64* indices;
  };
  struct arguments {
    arrays from, to;
    int64 size, length, stride;  // of the whole, of a line, and along it
    int64 run;                   // a power of two: the length of the runs that are sorted already
  };

  static GX_INLINE bool precedes(key a, key b) {
    if constexpr (is_small_float<key>) {
      return math::sorts_before(float(a), float(b), Config::descends);
    } else {
      return math::sorts_before(a, b, Config::descends);
    }
  }

  static GX_INLINE void run(const arguments& all) {
    const int64 element = int64(block_index()) * threads + thread_index();
    const int64 place = element / all.stride % all.length;
    const int64 line = element - place * all.stride;
    const int64 other = (place ^ all.run) & -all.run;  // where the neighbouring run starts
    const bool is_first = other > place;
    let_next_kernel_start();
    wait_for_previous_kernel();
    if (element >= all.size) return;

    const key own = all.from.keys[element];
    int64 low = other;
    int64 high = math::minimum(other + all.run, all.length);
    while (low < high) {
      const int64 middle = (low + high) / 2;
      const key found = all.from.keys[line + middle * all.stride];
      // Of equal elements, those of the first run go first.
      (is_first ? precedes(found, own) : !precedes(own, found)) ? low = middle + 1 : high = middle;
    }
    const int64 target = line + ((place & ~all.run) + low - other) * all.stride;
    all.to.keys[target] = own;
    if constexpr (Config::has_indices) all.to.indices[target] = all.from.indices[element];
  }
};

}  // namespace gx::detail::device
