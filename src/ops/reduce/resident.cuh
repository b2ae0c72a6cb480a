// Holds each line in the registers of its team, so that any number of rounds of reducing and
// broadcasting read the inputs once. If the lines are columns, neighbouring threads belong to
// neighbouring teams, `spacing` of them, and each has the lines of one pack. With `has_short_rows`
// those are the teams of one row and perhaps some idle ones, so that a warp takes rows that follow
// each other.
//
// Config: threads, min_blocks, team, spacing, width, runs, phases, state_bytes, has_short_rows.
#pragma once

#include "ops/reduce/reducing.cuh"

namespace gx::detail::device {

template <class Config, class Fused>
struct resident_reduction {
  using index = typename Fused::index;
  using arguments = fused_arguments<Fused>;
  static constexpr int threads = Config::threads;
  static constexpr int min_blocks = Config::min_blocks;
  static constexpr bool along_row = reduces_columns<Fused>;
  static constexpr int teams = threads / Config::team;
  static constexpr int spacing = Config::spacing;
  static constexpr int lines = along_row ? 1 : Config::width;
  static constexpr int shared_bytes =
      threads / warp_size * smaller<spacing, warp_size> * lines * Config::state_bytes;
  static_assert(sizeof(states_of<Fused>) <= Config::state_bytes);
  using share =
      patch<Fused, along_row ? 1 : Config::runs, along_row ? Config::runs : 1, Config::width>;

  // Each element's results are those of its line.
  struct line_results {
    array<decltype(no_results<Fused>()), lines> of_line;

    GX_INLINE const auto& operator[](int element) const { return of_line[element % lines].value; }
  };

  static GX_INLINE void run(const arguments& fused, block_place block = {}) {
    const uint32 thread = thread_index();
    const int member = thread / spacing % Config::team;
    position<Fused> line{};
    const index number =
        index(block.index) * teams + thread / (Config::team * spacing) * spacing + thread % spacing;
    const bool has_line = set_coordinates<false>(line, number, [&](int axis) {
      if (axis < Fused::rank - 1) return index(fused.extents[axis]);
      return Config::has_short_rows ? index(spacing) : fused.columns() / lines;
    });
    line.column *= lines;
    // Idle teams repeat a line, since dividing their zeros would send the warp down a slow path.
    const bool is_idle = Config::has_short_rows && line.column >= fused.columns();
    if (is_idle) line.column = 0;
    // A team without a line still takes part in the barriers, with a patch outside the step.
    share where{has_line ? line : position<Fused>{}, Config::team, Config::team * Config::width};
    (along_row ? where.first.column : where.first.row) =
        along_row ? member * Config::width : member;
    where = skewed(fused, where);
    if (!has_line) where.first.column = fused.columns();
    let_next_kernel_start();
    wait_for_previous_kernel();

    const auto held = with_indices<Fused::input_count>(
        [&](auto... input) { return tuple_of(load<input.value>(fused, where)...); });
    // What all lines share comes from the cache when it is needed, which leaves registers for more
    // lines in flight.
    const auto fetch = [&](auto input) {
      using own = type_at<input.value, typename Fused::inputs>;
      if constexpr (Fused::rank == 2 &&
                    (along_row ? own::along_rows : own::along_columns) == stride::zero) {
        return load<input.value>(fused, where);
      } else {
        return get<input.value>(held);
      }
    };
    array<states_of<Fused>, lines> states;
    GX_UNROLL
    for (auto& state : states.items) state = empty_states<Fused>();
    const auto evaluate_now = [&] {
      line_results results;
      GX_UNROLL
      for (int i = 0; i < lines; ++i) results.of_line[i] = results_of<Fused>(states[i]);
      return with_indices<Fused::input_count>(
          [&](auto... input) { return evaluate<share::size>(fused, results, fetch(input)...); });
    };
    for_each_index<Config::phases>([&](auto phase) {
      fold<lines, phase.value, along_row>(fused, where, evaluate_now(), states.items,
                                          [](int element) { return element % lines; });
      if constexpr (along_row) {
        combine_team<Fused, Config::team, 1, phase.value>(states[0]);
      } else {
        combine_spaced_team<Fused, Config::team, spacing, lines, phase.value>(states.items);
      }
    });
    if (is_idle) return;
    store_outputs<false>(fused, where, evaluate_now());
    if (Fused::reduced_outputs != 0 && has_line && member == 0) write_results(fused, line, states);
  }
};

}  // namespace gx::detail::device
