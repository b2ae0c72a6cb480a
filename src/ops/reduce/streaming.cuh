// The kernel for most steps with reductions and no product. A team of threads works for each
// result.
#pragma once

#include "ops/reduce/reducing.cuh"

namespace gx::detail::device {

// Reads its inputs once, however long the reduced axes are. Neighbouring threads always take
// neighbouring packs of a row: they are one team if the columns are reduced, and if the columns are
// kept, each works for the results of its pack.
//
// Config: threads, min_blocks, team, width, unroll (loads in flight for each input and line), lines
// (rows for each team, or packs if the columns are kept), is_split, state_bytes, and loads_ahead,
// with which a thread asks for its next patch before it works on this one.
template <class Config, class Fused>
struct streaming_reduction {
  using index = typename Fused::index;
  static constexpr int threads = Config::threads;
  static constexpr int min_blocks = Config::min_blocks;
  static constexpr bool along_row = reduces_columns<Fused>;
  static constexpr int teams = threads / Config::team;
  static constexpr int spacing = along_row ? 1 : teams;
  static constexpr int own_results = Config::lines * (along_row ? 1 : Config::width);
  static constexpr int shared_bytes =
      (spacing == 1 ? threads / warp_size : threads) * Config::state_bytes;
  static_assert(sizeof(states_of<Fused>) <= Config::state_bytes);
  using share = patch<Fused, along_row ? Config::lines : Config::unroll,
                      along_row ? Config::unroll : Config::lines, Config::width>;

  struct arguments {
    fused_arguments<Fused> fused;
    partial_states<Fused> partials;
  };

  static GX_INLINE void run(const arguments& all, block_place block = {}) {
    const fused_arguments<Fused>& fused = all.fused;
    // A patch's rows or runs are spread evenly over their axis.
    const index down = divide_up<index>(fused.rows(), share::rows);
    const index across =
        divide_up<index>(spanned_columns<share::width>(fused), share::runs * share::width);
    const auto count = [&](int axis) {
      return axis == Fused::rank - 1   ? across
             : axis == Fused::rank - 2 ? down
                                       : index(fused.extents[axis]);
    };
    const auto patch_at = [&](position<Fused> first) {
      first.column *= share::width;
      return share{first, down, across * share::width};
    };
    const uint32 splits = Config::is_split ? all.partials.per_result : 1;
    const uint32 blocks_per_split = block.count / splits;
    const uint32 split = Config::is_split ? block.index / blocks_per_split : 0;
    const uint32 thread = thread_index();
    const int member = thread / spacing % Config::team;
    position<Fused> kept{};
    const bool has_results =
        set_coordinates<false>(kept,
                               index(block.index - split * blocks_per_split) * teams +
                                   (along_row ? thread / Config::team : thread % teams),
                               count);

    array<states_of<Fused>, own_results> states;
    GX_UNROLL
    for (auto& state : states.items) state = empty_states<Fused>();
    let_next_kernel_start();
    wait_for_previous_kernel();
    const auto load_patch = [&](const share& where) {
      return with_indices<Fused::input_count>(
          [&](auto... input) { return tuple_of(load<input.value>(fused, where)...); });
    };
    const auto add_patch = [&](const share& where, const auto& loaded) {
      const auto evaluated = with_indices<Fused::input_count>([&](auto... input) {
        return evaluate<share::size>(fused, no_results<Fused>(), get<input.value>(loaded)...);
      });
      fold<own_results, 0, along_row>(fused, where, evaluated, states.items, [](int element) {
        return along_row ? element / (share::size / own_results) : element % own_results;
      });
      store_outputs<false>(fused, where, evaluated);
    };
    position<Fused> next = kept;
    index number = split * Config::team + member;
    const auto has_next = [&] { return has_results && set_coordinates<true>(next, number, count); };
    if constexpr (!Config::loads_ahead) {
      GX_NO_UNROLL
      for (; has_next(); number += splits * Config::team) {
        const share where = skewed(fused, patch_at(next));
        add_patch(where, load_patch(where));
      }
    } else if (has_next()) {
      share ahead = skewed(fused, patch_at(next));
      auto loaded = load_patch(ahead);
      GX_NO_UNROLL
      for (bool has_more = true; has_more;) {
        const share where = ahead;
        const auto arrived = loaded;
        number += splits * Config::team;
        has_more = has_next();
        if (has_more) loaded = load_patch(ahead = skewed(fused, patch_at(next)));
        add_patch(where, arrived);
      }
    }

    GX_UNROLL
    for (auto& state : states.items) combine_team<Fused, Config::team, spacing>(state);
    if (!has_results || member != 0) return;
    constexpr bool writes_a_pack = !along_row && !Config::is_split && Config::lines == 1;
    if constexpr (writes_a_pack) write_results(fused, patch_at(kept).first, states);
    GX_UNROLL
    for (int i = 0; i < own_results && !writes_a_pack; ++i) {
      position<Fused> at = patch_at(kept).first;
      if constexpr (along_row) {
        at.row += i * down;
      } else {
        at.column += patch_at(kept).columns_to(i);
      }
      if (Config::lines > 1 && (at.row >= fused.rows() || at.column >= fused.columns())) continue;
      if constexpr (Config::is_split) {
        all.partials.of(fused, at)[split] = states[i];
      } else {
        write_results(fused, at, states[i]);
      }
    }
  }
};

}  // namespace gx::detail::device
