// Reduces operands whose axes are in different orders, in one pass. A block has one tile along the
// axes that are kept, and walks over the tiles along the others.
//
// Config: that of dealt_tiles, and is_split and state_bytes.
#pragma once

#include "ops/map/dealing.cuh"
#include "ops/reduce/reducing.cuh"

namespace gx::detail::device {

template <class Config, class Fused>
struct dealt_reduction : dealt_tiles<Config, Fused> {
  using tiles = dealt_tiles<Config, Fused>;
  using index = typename Fused::index;
  using seat = typename tiles::template seat<false>;
  using share = typename seat::share;
  static constexpr int min_blocks = 2;
  static constexpr int shared_bytes =
      larger<Config::tile_bytes, tiles::threads * Config::state_bytes>;
  static_assert(sizeof(states_of<Fused>) <= Config::state_bytes);

  template <int FromLast>
  static constexpr bool reduces = ((Fused::reduced_axes << FromLast) >> (Fused::rank - 1) & 1) != 0;
  // A thread has a state for each of its elements along the axes that are kept.
  static constexpr int own_rows = reduces<1> ? 1 : share::rows;
  static constexpr int own_columns = reduces<0> ? 1 : share::runs;

  struct arguments {
    fused_arguments<Fused> fused;
    partial_states<Fused> partials;
  };

  // Over `Count` threads that lie `spacing` apart. The first of them ends with the result.
  template <int Count>
  static GX_INLINE void combine_along(states_of<Fused>& states, int place, int spacing) {
    auto* const own = reinterpret_cast<states_of<Fused>*>(shared_memory()) + thread_index();
    GX_NO_UNROLL
    for (int step = 1; step < Count; step *= 2) {
      synchronize_block();
      *own = states;
      synchronize_block();
      if (place + step < Count) merge<Fused>(states, own[step * spacing]);
    }
  }

  static GX_INLINE void run(const arguments& all) {
    const fused_arguments<Fused>& fused = all.fused;
    const auto count = [&](int axis) {
      const int in_tile = axis == Fused::rank - 1   ? Config::tile_columns
                          : axis == Fused::rank - 2 ? Config::tile_rows
                          : axis == Fused::rank - 3 ? Config::layers
                                                    : 1;
      return divide_up<index>(fused.extents[axis], in_tile);
    };
    const auto origin = [](position<Fused> tile) {
      tile.row *= Config::tile_rows;
      tile.column *= Config::tile_columns;
      return tile;
    };
    const uint32 splits = Config::is_split ? all.partials.per_result : 1;
    const uint32 split = block_index() / (block_count() / splits);
    position<Fused> kept{};
    set_coordinates<false>(kept, index(block_index() - split * (block_count() / splits)), count);
    array<states_of<Fused>, own_rows * own_columns> states;
    GX_UNROLL
    for (auto& state : states.items) state = empty_states<Fused>();
    let_next_kernel_start();
    wait_for_previous_kernel();

    position<Fused> next = kept;
    GX_NO_UNROLL
    for (index number = split; set_coordinates<true>(next, number, count); number += splits) {
      const auto inputs = tiles::load_tile(fused, origin(next));
      after_all_loads();
      const auto evaluated = with_indices<Fused::input_count>([&](auto... input) {
        return evaluate<share::size>(fused, no_results<Fused>(), get<input.value>(inputs)...);
      });
      fold<own_rows * own_columns>(
          fused, seat().in(origin(next)), evaluated, states.items, [](int element) {
            return element / share::runs % own_rows * own_columns + element % own_columns;
          });
    }

    const seat own;
    constexpr int spacing = seat::layers_first ? Config::layers : 1;
    constexpr bool reduces_layers = Config::layers > 1 && reduces<2>;
    const bool is_first = (!reduces<0> || own.column == 0) && (!reduces<1> || own.row == 0) &&
                          (!reduces_layers || own.layer == 0);
    GX_UNROLL
    for (int i = 0; i < own_rows * own_columns; ++i) {
      combine_along<reduces<0> ? seat::across : 1>(states[i], own.column, spacing);
      combine_along<reduces<1> ? seat::down : 1>(states[i], own.row, spacing * seat::across);
      combine_along<reduces_layers ? Config::layers : 1>(states[i], own.layer,
                                                         seat::layers_first ? 1 : tiles::in_layer);
      position<Fused> at = own.in(origin(kept)).first;
      at.row += i / own_columns * seat::down;
      at.column += i % own_columns * seat::across;
      if (!is_first || at.row >= fused.rows() || at.column >= fused.columns()) continue;
      if constexpr (Config::is_split) {
        all.partials.of(fused, at)[split] = states[i];
      } else {
        write_results(fused, at, states[i]);
      }
    }
  }
};

}  // namespace gx::detail::device
