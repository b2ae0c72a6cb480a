// Combines the functor's first value, atomically, with the element that its second leads to.
//
// Config: takes_maximum.
#pragma once

#include "ops/codegen/fused.cuh"

namespace gx::detail::device {

template <class Config, class Fused>
struct scatter_kernel {
  using arguments = fused_arguments<Fused>;
  using index = typename Fused::index;
  static constexpr int threads = 256;
  static constexpr int min_blocks = 1;
  static constexpr int shared_bytes = 0;

  static GX_INLINE void run(const arguments& fused) {
    const index number = index(block_index()) * threads + thread_index();
    const index line = number / fused.columns();
    patch<Fused, 1, 1, 1> where{};
    where.first.set_batch(fused, line / fused.rows());
    where.first.row = line % fused.rows();
    where.first.column = number % fused.columns();
    let_next_kernel_start();
    wait_for_previous_kernel();
    // A thread outside the step must not even check its index.
    if (line >= fused.batches() * fused.rows()) return;
    const auto values = with_indices<Fused::input_count>(
        [&](auto... input) { return evaluate<1>(fused, load<input.value>(fused, where)...); });
    const int64 distance = get<1>(values)[0];
    if (distance < 0) return;
    const locator<type_at<0, typename Fused::outputs>, Fused, decltype(where)> start(
        fused, Fused::input_count, where);
    int64* const target = start.address(0) + distance;
    Config::takes_maximum ? atomic_maximum(target, get<0>(values)[0])
                          : atomic_add(target, get<0>(values)[0]);
  }
};

}  // namespace gx::detail::device
