// What every kernel that reduces shares: the reducers' states, how threads combine them, and how
// results are written.
//
// A `Fused` with reductions also has
//   reducers, reduction_count   a tuple of the reducers of reducers.hpp
//   phases                      for each reducer, how many rounds of reductions come before it
//   reduced_axes                as bits
//   reduced_outputs             as bits: the outputs that have one element for each result
// Its apply() takes a tuple of the reductions' results first, and returns, after the outputs, each
// reducer's state for the one element. The compiler drops whatever a caller does not use.
#pragma once

#include "ops/device/fused.cuh"
#include "ops/reduce/combine_all.cuh"

namespace gx::detail::device {

template <class Fused, int Number>
using reducer_at = type_at<Number, typename Fused::reducers>;

template <class Fused>
inline constexpr bool reduces_columns = (Fused::reduced_axes >> (Fused::rank - 1) & 1) != 0;

// Calls function(number, reducer) for each reduction of a phase.
template <class Fused, int Phase = 0, class Function>
GX_INLINE void for_each_reducer(Function function) {
  for_each_index<Fused::reduction_count>([&](auto number) {
    if constexpr (type_at<number.value, typename Fused::phases>::value == Phase)
      function(number, reducer_at<Fused, number.value>{});
  });
}

template <class Fused>
GX_INLINE auto empty_states() {
  return with_indices<Fused::reduction_count>(
      [](auto... number) { return tuple_of(reducer_at<Fused, number.value>::identity()...); });
}

template <class Fused>
using states_of = decltype(empty_states<Fused>());

// The same value for every element of a patch.
template <class T>
struct everywhere {
  T value;

  GX_INLINE const T& operator[](int /*element*/) const { return value; }
};

template <class Fused>
GX_INLINE auto results_of(const states_of<Fused>& states) {
  auto results = with_indices<Fused::reduction_count>([&](auto... number) {
    return tuple_of(reducer_at<Fused, number.value>::finish(get<number.value>(states))...);
  });
  return everywhere<decltype(results)>{results};
}

// Each state's results, for `Length` neighbouring elements of a patch.
template <class Fused, int Length, int Count>
GX_INLINE auto results_for(const array<states_of<Fused>, Count>& states) {
  array<decltype(results_of<Fused>(states[0]).value), Count * Length> all;
  GX_UNROLL
  for (int i = 0; i < Count * Length; ++i)
    all[i] = i % Length == 0 ? results_of<Fused>(states[i / Length]).value : all[i - i % Length];
  return all;
}

// For evaluating what does not depend on the results.
template <class Fused>
GX_INLINE auto no_results() {
  return decltype(results_of<Fused>(empty_states<Fused>())){};
}

template <class Fused, int Phase = 0>
GX_INLINE void merge(states_of<Fused>& into, const states_of<Fused>& more) {
  for_each_reducer<Fused, Phase>([&](auto number, auto reducer) {
    get<number.value>(into) = reducer.combine(get<number.value>(into), get<number.value>(more));
  });
}

// Adds the elements of a patch that lie in the step, each to states[state_of(element)].
template <int States, int Phase = 0, bool Votes = false, class Fused, class Patch, class Evaluated,
          class StateOf>
GX_INLINE void fold(const fused_arguments<Fused>& arguments, const Patch& where,
                    const Evaluated& evaluated, states_of<Fused>* states, StateOf state_of) {
  const auto is_inside = [&](int element) {
    return where.rows_to(element) < arguments.rows() - where.first.row &&
           where.columns_to(element) < arguments.columns() - where.first.column &&
           where.has_begun(element);
  };
  const constant<reduces_columns<Fused> && States == Patch::rows> in_one_row;
  const auto add_all = [&](auto is_whole) {
    for_each_reducer<Fused, Phase>([&](auto number, auto reducer) {
      GX_UNROLL
      for (int i = 0; i < States; ++i) {
        auto& state = get<number.value>(states[i]);
        state =
            combine_all(in_one_row, reducer, state,
                        get<Fused::output_count + number.value>(evaluated), [&](int element) {
                          return state_of(element) == i && (is_whole.value || is_inside(element));
                        });
      }
    });
  };
  // A test for each element would cost as much as the reducing, so only edges have one. With
  // `Votes` the other lanes of a warp go the same way as those, or the warp would go both.
  bool is_edge = !is_inside(Patch::size - 1) || !where.has_begun(0);
  if constexpr (Votes) is_edge = in_any_present_lane(is_edge);
  is_edge ? add_all(constant<0>{}) : add_all(constant<1>{});
}

template <bool Reduced, class Fused, class Patch, class Evaluated>
GX_INLINE void store_outputs(const fused_arguments<Fused>& arguments, const Patch& where,
                             const Evaluated& evaluated) {
  for_each_index<Fused::output_count>([&](auto output) {
    if constexpr ((Fused::reduced_outputs >> output.value & 1) == Reduced)
      store<output.value>(arguments, where, get<output.value>(evaluated));
  });
}

// Does the work that follows the reductions, for a pack of results along the columns.
template <class Fused, int Width>
GX_INLINE void write_results(const fused_arguments<Fused>& arguments, const position<Fused>& at,
                             const array<states_of<Fused>, Width>& states) {
  const patch<Fused, 1, 1, Width> where{at};
  with_indices<Fused::input_count>([&](auto... input) {
    store_outputs<true>(arguments, where,
                        evaluate<Width>(arguments, results_for<Fused, 1>(states),
                                        load<input.value>(arguments, where)...));
  });
}

template <class Fused>
GX_INLINE void write_results(const fused_arguments<Fused>& arguments, const position<Fused>& at,
                             const states_of<Fused>& states) {
  write_results(arguments, at, array<states_of<Fused>, 1>{{states}});
}

// Combines the states of the lanes whose numbers differ only in the bits of `Lanes`. Each pair is
// combined in one order, so that all of them end with the same bits.
template <class Fused, int Lanes, int Phase = 0>
GX_INLINE void combine_lanes(states_of<Fused>& states) {
  const int lane = uint32(thread_index()) % warp_size;
  GX_UNROLL
  for (int bit = 1; bit < warp_size; bit *= 2) {
    if ((Lanes & bit) == 0) continue;
    for_each_reducer<Fused, Phase>([&](auto number, auto reducer) {
      auto& own = get<number.value>(states);
      const auto other = shuffle(own, lane ^ bit);
      own = reducer.combine((lane & bit) != 0 ? other : own, (lane & bit) != 0 ? own : other);
    });
  }
}

template <class Fused, int Phase>
GX_INLINE void take_phase(states_of<Fused>& into, const states_of<Fused>& from) {
  for_each_reducer<Fused, Phase>(
      [&](auto number, auto /*reducer*/) { get<number.value>(into) = get<number.value>(from); });
}

// The same for the `Lines` states of each member of a team whose members lie `Spacing` apart.
// Shared memory needs room for every line once for each warp that has it.
template <class Fused, int Team, int Spacing, int Lines, int Phase = 0>
GX_INLINE void combine_spaced_team(states_of<Fused>* states) {
  GX_UNROLL
  for (int i = 0; i < Lines; ++i) combine_lanes<Fused, (Team - 1) * Spacing, Phase>(states[i]);
  if constexpr (Team > 1 && Team * Spacing > warp_size) {
    constexpr int step = larger<Spacing, warp_size>, all_lines = Lines * Spacing;
    constexpr int parts = Team * Spacing / step;
    const uint32 thread = uint32(thread_index()) % (Team * Spacing);
    auto* const slots = reinterpret_cast<states_of<Fused>*>(shared_memory()) +
                        uint32(thread_index()) / (Team * Spacing) * parts * all_lines;
    auto* const own = slots + thread % Spacing;
    GX_UNROLL
    for (int i = 0; i < Lines; ++i) {
      if (thread % step < Spacing) own[thread / step * all_lines + i * Spacing] = states[i];
    }
    synchronize_block();
    // One thread merges each line, and its team then reads the result.
    GX_NO_UNROLL
    for (uint32 line = thread; line < all_lines; line += Team * Spacing) {
      states_of<Fused> all = slots[line];
      for (int part = 1; part < parts; ++part)
        merge<Fused, Phase>(all, slots[part * all_lines + line]);
      take_phase<Fused, Phase>(slots[line], all);
    }
    synchronize_block();
    GX_UNROLL
    for (int i = 0; i < Lines; ++i) take_phase<Fused, Phase>(states[i], own[i * Spacing]);
    synchronize_block();
  }
}

// The same for a team of `Team` threads that lie `Spacing` apart. Both are powers of two, and all
// threads of the block take part. Shared memory needs room for a state for each warp if Spacing is
// 1, and otherwise for each thread.
template <class Fused, int Team, int Spacing = 1, int Phase = 0>
GX_INLINE void combine_team(states_of<Fused>& states) {
  if constexpr (Spacing > 1) {
    combine_spaced_team<Fused, Team, Spacing, 1, Phase>(&states);
  } else {
    combine_lanes<Fused, Team - 1, Phase>(states);
    if constexpr (constexpr int warps = Team / warp_size; warps > 1) {
      auto* const slots = reinterpret_cast<states_of<Fused>*>(shared_memory());
      const uint32 thread = thread_index();
      if (thread % warp_size == 0) slots[thread / warp_size] = states;
      synchronize_block();
      states_of<Fused> all = slots[thread / Team * warps + thread % warps];
      combine_lanes<Fused, warps - 1, Phase>(all);
      take_phase<Fused, Phase>(states, all);
      synchronize_block();
    }
  }
}

// Sets a position's reduced coordinates, or its kept ones, from their number in row-major order.
// An axis has count(axis) places. Returns whether there is such a number.
template <bool Reduced, class Fused, class Count>
GX_INLINE bool set_coordinates(position<Fused>& at, typename Fused::index number, Count count) {
  constexpr int axes =
      Reduced ? Fused::reduced_axes : ~Fused::reduced_axes & ((1 << Fused::rank) - 1);
  GX_UNROLL
  for (int axis = Fused::rank - 1; axis >= 0; --axis) {
    if ((axes >> axis & 1) == 0) continue;
    if ((axes & ((1 << axis) - 1)) == 0) {
      at.along(axis) = number;
      return number < count(axis);
    }
    at.along(axis) = number % count(axis);
    number /= count(axis);
  }
  return number == 0;
}

// When several blocks share a result, each leaves a state, and finish_result combines those in a
// fixed order. Atomics would not give the same bits twice.
template <class Fused>
struct partial_states {
  states_of<Fused>* states;
  int64 per_result;

  GX_INLINE states_of<Fused>* of(const fused_arguments<Fused>& arguments,
                                 position<Fused> at) const {
    int64 result = 0;
    GX_UNROLL
    for (int axis = 0; axis < Fused::rank; ++axis) {
      if ((Fused::reduced_axes >> axis & 1) == 0)
        result = result * arguments.extents[axis] + at.along(axis);
    }
    return states + result * per_result;
  }
};

// Each team combines the states of one result, and writes that. The whole block takes part.
template <int Team, class Fused>
GX_INLINE void finish_result(const fused_arguments<Fused>& arguments,
                             const partial_states<Fused>& partials, const position<Fused>& at,
                             bool has_result) {
  using index = typename Fused::index;
  const int member = uint32(thread_index()) % Team;
  auto states = empty_states<Fused>();
  if (has_result) {
    const states_of<Fused>* const own = partials.of(arguments, at);
    GX_UNROLL_BY(4)
    for (index i = member; i < index(partials.per_result); i += Team) merge<Fused>(states, own[i]);
  }
  combine_team<Fused, Team>(states);
  if (has_result && member == 0) write_results(arguments, at, states);
}

// Config: team, state_bytes.
template <class Config, class Fused>
struct finishing_kernel {
  using index = typename Fused::index;
  static constexpr int threads = 256;
  static constexpr int min_blocks = 1;
  static constexpr int shared_bytes = threads / warp_size * Config::state_bytes;
  static_assert(sizeof(states_of<Fused>) <= Config::state_bytes);

  struct arguments {
    fused_arguments<Fused> fused;
    partial_states<Fused> partials;
  };

  static GX_INLINE void run(const arguments& all, block_place block = {}) {
    position<Fused> at{};
    const bool has_result = set_coordinates<false>(
        at, index(block.index) * (threads / Config::team) + thread_index() / Config::team,
        [&](int axis) { return index(all.fused.extents[axis]); });
    let_next_kernel_start();
    wait_for_previous_kernel();
    finish_result<Config::team>(all.fused, all.partials, at, has_result);
  }
};

}  // namespace gx::detail::device
