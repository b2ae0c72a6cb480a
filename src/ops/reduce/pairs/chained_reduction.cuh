// Two steps in one pass over a matrix: the first reduces each row, and the second uses those
// results in reducing each column, as in X.t() * f(X * w). A team holds a row in registers for
// both, and keeps the second step's states over many rows. Each block leaves those for
// finishing_kernel. A row that is too long for a block is held by a cluster.
//
// If the second step does not use those results, as in A * x beside y * A, the rows may be split
// into segments of any length. The first step then leaves a state for each segment.
//
// Config: threads, team, runs, width, state_bytes, is_split, cluster, and `sources`, which says for
// each input of the second step which of the first's inputs and then outputs it is, or -1.
#pragma once

#include "ops/device/cluster_intrinsics.cuh"
#include "ops/reduce/reducing.cuh"

namespace gx::detail::device {

template <class Config, class First, class Second>
struct chained_reduction {
  static constexpr int threads = Config::threads;
  static constexpr int min_blocks = Config::cluster > 1 ? 2 : 1;
  static constexpr int teams = threads / Config::team;
  static constexpr int shared_bytes = threads * Config::state_bytes;
  static constexpr int size = Config::runs * Config::width;
  static_assert(larger<sizeof(states_of<First>), sizeof(states_of<Second>)> <= Config::state_bytes);

  struct arguments {
    fused_arguments<First> first;
    fused_arguments<Second> second;
    partial_states<First> of_rows;
    partial_states<Second> of_columns;
  };

  static GX_INLINE int member() { return uint32(thread_index()) % Config::team; }

  static GX_INLINE uint32 segments(const arguments& all) {
    return Config::is_split ? uint32(all.of_rows.per_result) : Config::cluster;
  }

  using words = array<uint64, (sizeof(states_of<First>) + 7) / 8>;
  // In the second half of shared memory, which combining a team of one row leaves alone.
  struct cluster_mail {
    mailbox boxes[2];
    words states[2][Config::cluster];
  };
  static GX_INLINE cluster_mail& mail() {
    static_assert(sizeof(cluster_mail) <= shared_bytes / 2);
    return *reinterpret_cast<cluster_mail*>(shared_memory() + shared_bytes / 2);
  }

  // Every block sends its state to all. None can be two turns ahead of another.
  static GX_INLINE void combine_cluster(states_of<First>& states, uint32 turn) {
    struct alignas(8) padded {
      states_of<First> states;
    };
    mailbox& box = mail().boxes[turn % 2];
    words* const arrivals = mail().states[turn % 2];
    if (thread_index() == 0) box.expect(Config::cluster * sizeof(words));
    if (thread_index() < Config::cluster) {
      const auto own = bit_cast<words>(padded{states});
      GX_UNROLL
      for (int i = 0; i < int(sizeof(words) / 8); ++i)
        box.send(own[i], &arrivals[block_index() % Config::cluster][i], thread_index());
    }
    box.wait(turn / 2);
    states = bit_cast<padded>(arrivals[uint32(thread_index()) % Config::cluster]).states;
    combine_lanes<First, Config::cluster - 1>(states);
  }

  template <class Fused>
  static GX_INLINE patch<Fused, 1, Config::runs, Config::width> share_of(const arguments& all,
                                                                         int64 row) {
    using index = typename Fused::index;
    const index start = index(block_index() % segments(all)) * Config::team * size;
    return {{{}, index(row), start + member() * Config::width}, 0, Config::team * Config::width};
  }

  // Returns the first step's outputs for the row.
  template <class... Inputs>
  static GX_INLINE auto reduce_row(const arguments& all, int64 row, uint32 turn,
                                   const Inputs&... inputs) {
    const fused_arguments<First>& first = all.first;
    const auto where = share_of<First>(all, row);
    auto states = empty_states<First>();
    fold<1>(first, where, evaluate<size>(first, no_results<First>(), inputs...), &states,
            [](int /*element*/) { return 0; });
    combine_team<First, Config::team>(states);
    if constexpr (Config::cluster > 1) combine_cluster(states, turn);
    const auto outputs = evaluate<1>(first, results_of<First>(states), inputs...);
    if constexpr (Config::is_split) {
      if (member() == 0 && row < first.rows())
        all.of_rows.of(first, where.first)[block_index() % segments(all)] = states;
    } else if (where.first.column == 0) {
      for_each_index<First::output_count>([&](auto output) {
        store<output.value>(first, patch<First, 1, 1, 1>{where.first}, get<output.value>(outputs));
      });
    }
    return outputs;
  }

  static GX_INLINE void add_row(const arguments& all, int64 row, uint32 turn,
                                states_of<Second>* states) {
    const auto held = with_indices<First::input_count>([&](auto... input) {
      return tuple_of(load<input.value>(all.first, share_of<First>(all, row))...);
    });
    // A cluster has few threads for its row, so they ask the cache for the next one early.
    if constexpr (Config::cluster > 1)
      prefetch(all.first, share_of<First>(all, row + all.of_columns.per_result));
    const auto outputs = with_indices<First::input_count>(
        [&](auto... input) { return reduce_row(all, row, turn, get<input.value>(held)...); });
    const auto where = share_of<Second>(all, row);
    const auto fetch = [&](auto input) {
      constexpr int source = type_at<input.value, typename Config::sources>::value;
      if constexpr (source < 0) {
        return load<input.value>(all.second, where);
      } else if constexpr (source < First::input_count) {
        return get<source>(held);
      } else {
        const auto result = get<source - First::input_count>(outputs)[0];
        return everywhere<decltype(result)>{result};
      }
    };
    const auto evaluated = with_indices<Second::input_count>([&](auto... input) {
      return evaluate<size>(all.second, no_results<Second>(), fetch(input)...);
    });
    fold<size>(all.second, where, evaluated, states, [](int element) { return element; });
  }

  static GX_INLINE void run(const arguments& all) {
    const int team = uint32(thread_index()) / Config::team;
    const uint32 band = block_index() / segments(all);
    array<states_of<Second>, size> states;
    GX_UNROLL
    for (auto& state : states.items) state = empty_states<Second>();
    if constexpr (Config::cluster > 1) {
      if (thread_index() < 2) mail().boxes[thread_index()].open();
      meet_in_cluster();
    }
    let_next_kernel_start();
    wait_for_previous_kernel();
    // A team past the last row still takes part in the barriers.
    uint32 turn = 0;
    GX_NO_UNROLL
    for (int64 row = int64(band) * teams; row < all.first.rows();
         row += all.of_columns.per_result * teams)
      add_row(all, row + team, turn++, states.items);

    const auto where = share_of<Second>(all, 0);
    GX_UNROLL
    for (int element = 0; element < size; ++element) {
      combine_team<Second, teams, Config::team>(states[element]);
      position<Second> at = where.first;
      at.column += where.columns_to(element);
      if (team == 0 && at.column < all.second.columns())
        all.of_columns.of(all.second, at)[band] = states[element];
    }
  }
};

}  // namespace gx::detail::device
