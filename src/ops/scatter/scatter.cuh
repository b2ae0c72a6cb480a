// Adds the functor's first value atomically to the element that its second leads to. If the
// elements are few, they would all be contended, so each block collects its terms in shared memory
// first.
//
// Config: threads, shared_bytes (0 if blocks do not collect).
#pragma once

#include "ops/codegen/fused.cuh"

namespace gx::detail::device {

template <class Config, class Fused>
struct scatter_kernel {
  using index = typename Fused::index;
  using output = type_at<0, typename Fused::outputs>;
  using T = typename output::type;
  static constexpr int threads = Config::threads;
  static constexpr int min_blocks = 1;
  static constexpr int shared_bytes = Config::shared_bytes;

  struct arguments {
    fused_arguments<Fused> fused;
    int64 targets;
  };

  // A thread outside the step must not even check its index.
  static GX_INLINE void scatter_terms(const fused_arguments<Fused>& fused, T* targets) {
    const index count = fused.batches() * fused.rows() * fused.columns();
    for (index number = index(block_index()) * threads + thread_index(); number < count;
         number += index(block_count()) * threads) {
      const index line = number / fused.columns();
      patch<Fused, 1, 1, 1> where{};
      where.first.set_batch(fused, Fused::rank > 2 ? line / fused.rows() : 0);
      where.first.row = Fused::rank > 2 ? line % fused.rows() : line;
      where.first.column = number % fused.columns();
      const auto values = with_indices<Fused::input_count>(
          [&](auto... input) { return evaluate<1>(fused, load<input.value>(fused, where)...); });
      const int64 distance = get<1>(values)[0];
      const locator<output, Fused, decltype(where)> start(fused, Fused::input_count, where);
      if (distance >= 0)
        atomic_add(targets + (start.address(0) - origin(fused)) + distance, get<0>(values)[0]);
    }
  }

  static GX_INLINE T* origin(const fused_arguments<Fused>& fused) {
    return static_cast<T*>(fused.operands[Fused::input_count].origin);
  }

  static GX_INLINE void run(const arguments& all) {
    let_next_kernel_start();
    wait_for_previous_kernel();
    if constexpr (shared_bytes == 0) {
      scatter_terms(all.fused, origin(all.fused));
    } else {
      T* const own = reinterpret_cast<T*>(shared_memory());
      for (int i = thread_index(); i < all.targets; i += threads) own[i] = 0;
      synchronize_block();
      scatter_terms(all.fused, own);
      synchronize_block();
      for (int i = thread_index(); i < all.targets; i += threads) {
        if (own[i] != 0) atomic_add(origin(all.fused) + i, own[i]);
      }
    }
  }
};

}  // namespace gx::detail::device
