// A sweep whose tile stands still for any number of rounds. Each stage's window is the patch.
#pragma once

#include "ops/sweep/stages.cuh"

namespace gx::detail::device {

template <class Config>
struct standing_sweep : sweep_stages<Config> {
  using base = sweep_stages<Config>;

  static GX_INLINE void run(const typename base::arguments& all) {
    const auto tile = base::template find_place<triple<1, 1, 1>>(all);
    let_next_kernel_start();
    wait_for_previous_kernel();
    auto fields = base::load_fields(all, tile.where);
    // The compiler drops those that are not held.
    const auto held = with_indices<Config::operand_count>([&](auto... number) {
      return tuple_of(base::template load_operand<number.value>(all, tile.where, 0)...);
    });

    int half = 0;
    GX_NO_UNROLL
    for (int round = 0; round < int(all.rounds); ++round) {
      for_each_index<Config::stage_count>([&](auto stage) {
        if ((tile.stages_in_tile >> stage.value & 1) == 0) return;
        // Or the compiler would take the bits apart before the loop, into a register each.
        const uint32 inside = tile.inside[stage.value].bits | (round & opaque_zero());
        base::template run_stage<stage.value>(all, tile.where, {inside}, round, fields, fields,
                                              held, half);
      });
    }
    // A block that has the whole grid writes what its other threads have loaded.
    synchronize_block();
    base::store_fields(all, tile.where, tile.own, fields);
  }
};

}  // namespace gx::detail::device
