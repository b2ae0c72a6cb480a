// Running sums along the columns. A team, which is a warp or a single thread, goes along one
// segment of a row. If rows are cut into several segments, a first launch leaves the total of each.
//
// Config: team, finds_totals.
#pragma once

#include "ops/codegen/fused.cuh"

namespace gx::detail::device {

template <class Config, class Fused>
struct scan_kernel {
  using index = typename Fused::index;
  using T = typename type_at<0, typename Fused::outputs>::type;
  static constexpr int threads = 256;
  static constexpr int min_blocks = 1;
  static constexpr int shared_bytes = 0;
  static constexpr int team = Config::team;
  using share = patch<Fused, 1, 8, 1>;

  struct arguments {
    fused_arguments<Fused> fused;
    T* totals;
    int64 segments;
  };

  // The sum over this member and those before it.
  static GX_INLINE T scan_team(T value, int member) {
    GX_UNROLL
    for (int distance = 1; distance < team; distance *= 2) {
      const T earlier = shuffle(value, member >= distance ? member - distance : member);
      if (member >= distance) value = math::add(earlier, value);
    }
    return value;
  }

  static GX_INLINE T of_last_member(T value) { return team > 1 ? shuffle(value, team - 1) : value; }

  static GX_INLINE void run(const arguments& all) {
    const fused_arguments<Fused>& fused = all.fused;
    const index lines = fused.batches() * fused.rows();
    const index number = index(block_index()) * (threads / team) + thread_index() / team;
    const int member = thread_index() % team;
    const index line = number % lines;
    const index segment = number / lines;
    let_next_kernel_start();
    wait_for_previous_kernel();
    if (segment >= all.segments) return;

    T carried{};
    if constexpr (!Config::finds_totals) {
      for (index i = member; i < segment; i += team)
        carried = math::add(carried, all.totals[i * lines + line]);
      carried = of_last_member(scan_team(carried, member));
    }
    constexpr int step = share::runs * team;
    const index length =
        divide_up<index>(divide_up<index>(fused.columns(), step), all.segments) * step;
    const index end = math::minimum(fused.columns(), (segment + 1) * length);
    share where{{}, 0, team};
    where.first.set_batch(fused, line / fused.rows());
    where.first.row = line % fused.rows();
    // Summed apart from what is carried in, which may be far larger.
    T own{};
    for (index column = segment * length; column < end; column += step) {
      where.first.column = column + member;
      const auto evaluated = with_indices<Fused::input_count>([&](auto... input) {
        return evaluate<share::size>(fused, load<input.value>(fused, where)...);
      });
      array<T, share::size> sums = get<0>(evaluated);
      GX_UNROLL
      for (int run = 0; run < share::runs; ++run) {
        const bool is_inside = column + run * team + member < end;
        const T running = math::add(own, scan_team(is_inside ? sums[run] : T{}, member));
        own = of_last_member(running);
        sums[run] = math::add(carried, running);
      }
      if constexpr (!Config::finds_totals) store<0>(fused, where, sums);
    }
    if (Config::finds_totals && member == 0) all.totals[segment * lines + line] = own;
  }
};

}  // namespace gx::detail::device
