// The same two steps as trailing_pass.cuh, for rows that are many and of middling length. A block
// reads one row to reduce it, and then goes back over it while the cache still has it.
//
// Config: threads, min_blocks, runs, width, state_bytes.
#pragma once

#include "ops/reduce/reducing.cuh"

namespace gx::detail::device {

template <class Config, class First, class Second>
struct two_passes {
  static constexpr int threads = Config::threads;
  static constexpr int min_blocks = Config::min_blocks;
  static constexpr int shared_bytes = threads / warp_size * Config::state_bytes;
  static constexpr int size = Config::runs * Config::width;
  static_assert(sizeof(states_of<First>) <= Config::state_bytes);

  struct arguments {
    fused_arguments<First> first;
    fused_arguments<Second> second;
  };

  // A warp's runs follow each other, so that the end of a row leaves whole warps with nothing to
  // do.
  template <class Fused>
  static GX_INLINE auto first_share(const fused_arguments<Fused>& fused) {
    using index = typename Fused::index;
    const uint32 thread = thread_index();
    const index column = thread / warp_size * warp_size * size + thread % warp_size * Config::width;
    return skewed(fused, patch<Fused, 1, Config::runs, Config::width>{
                             {{}, index(block_index()), column}, 0, warp_size * Config::width});
  }

  static GX_INLINE void run(const arguments& all) {
    let_next_kernel_start();
    wait_for_previous_kernel();
    auto states = empty_states<First>();
    GX_NO_UNROLL
    for (auto where = first_share(all.first); where.first.column < all.first.columns();
         where.first.column += threads * size) {
      const auto evaluated = with_indices<First::input_count>([&](auto... input) {
        return evaluate<size>(all.first, no_results<First>(),
                              load<input.value>(all.first, where)...);
      });
      fold<1>(all.first, where, evaluated, &states, [](int /*element*/) { return 0; });
    }
    combine_team<First, threads>(states);
    if (thread_index() == 0) write_results(all.first, {{}, int(block_index()), 0}, states);
    synchronize_block();

    // From the end, which was read last.
    const auto where = first_share(all.second);
    GX_NO_UNROLL
    for (auto part = all.second.columns() / (threads * size) + 1; part >= 0; --part) {
      auto own = where;
      own.first.column += part * threads * size;
      if (own.first.column < all.second.columns()) run_patch<reuse::none>(all.second, own);
    }
  }
};

}  // namespace gx::detail::device
