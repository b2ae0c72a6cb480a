// Running sums in one pass, or the same with another reducer, whose earlier operand comes first.
// A team of threads takes a tile of a line at a time, and within a warp
// neighbouring members take neighbouring packs. A scan goes along the columns, with a line for each
// team, or down the rows, with a line for each element of a pack and `spacing` teams side by side.
//
// If the lines are too few to fill the GPU, each block takes a single tile and leaves its total for
// the later ones. The last of every `team` tiles leaves their total too, and so on, so that a tile
// finds what precedes it in a few steps, and in the same order on every run.
//
// Going down, a tile has too many totals for that to be quick. There the lines are cut into
// segments instead, whose totals a first kernel finds and a small scan adds up.
//
// Config: reducer, threads, min_blocks, team, spacing, runs, width, goes_down, role, and reach,
// which is the width along a row, and going down either 1 or all the runs.
#pragma once

#include <gx/core/reducers.hpp>

#include "ops/device/block_signals.cuh"
#include "ops/device/fused.cuh"

namespace gx::detail::device {

// What a block does with its lines.
enum class scan_role { whole, chained_tile, total_of_segment, segment };

template <class Config, class Fused>
struct scan_kernel {
  using index = typename Fused::index;
  using reducer = typename Config::reducer;
  using T = typename reducer::state;
  static constexpr int threads = Config::threads;
  static constexpr int min_blocks = Config::min_blocks;
  static constexpr int team = Config::team, spacing = Config::spacing, width = Config::width;
  static constexpr bool goes_down = Config::goes_down;
  static constexpr bool is_chained = Config::role == scan_role::chained_tile;
  static constexpr int lines = goes_down ? width : 1;  // of each thread
  static constexpr int reach = Config::reach;          // a thread's neighbours in a line
  static constexpr int in_warp = smaller<team, larger<warp_size / spacing, 1>>;
  static constexpr int warps = team / in_warp;
  static constexpr int tile = team * Config::runs * width / lines;
  using sums = array<T, lines>;
  using share = patch<Fused, goes_down ? Config::runs : 1, goes_down ? 1 : Config::runs, width>;
  static constexpr int shared_bytes = threads / in_warp * sizeof(sums) + 16;
  static constexpr int words = sizeof(sums) / 4;

  struct arguments {
    fused_arguments<Fused> fused;
    // If chained, zeros at first: a count of the blocks that have started, and then the totals.
    // For segments, the totals of each for all the teams of all the blocks.
    uint64* mail;
    int64 rounds;  // the tiles of a line that one block takes
  };

  static GX_INLINE int member() { return uint32(thread_index()) / spacing % team; }
  static GX_INLINE int lane() { return uint32(thread_index()) % warp_size; }

  static GX_INLINE sums nothing() {
    sums identities;
    GX_UNROLL
    for (int i = 0; i < lines; ++i) identities[i] = reducer::identity();
    return identities;
  }

  static GX_INLINE sums plus(sums a, const sums& b) {
    GX_UNROLL
    for (int i = 0; i < lines; ++i) a[i] = reducer::combine(a[i], b[i]);
    return a;
  }

  // From the member so many places before this one in the warp, or nothing.
  static GX_INLINE sums of_earlier(const sums& own, int places) {
    if constexpr (in_warp == 1) return nothing();
    const bool exists = member() % in_warp >= places;
    const sums other = shuffle(own, exists ? lane() - places * spacing : lane());
    return exists ? other : nothing();
  }

  static GX_INLINE sums of_last(const sums& own) {
    if constexpr (in_warp == 1) return own;
    return shuffle(own, lane() | (in_warp - 1) * spacing);
  }

  // The sum over this member and those before it in the warp.
  static GX_INLINE sums scan_warp(sums own) {
    GX_UNROLL
    for (int places = 1; places < in_warp; places *= 2) own = plus(of_earlier(own, places), own);
    return own;
  }

  // Turns this warp's total into the team's, and returns that of the warps before it.
  static GX_INLINE sums scan_across_warps(sums& total) {
    sums before = nothing();
    if constexpr (warps > 1) {
      const int warp = member() / in_warp;
      sums* const slots = reinterpret_cast<sums*>(shared_memory()) +
                          uint32(thread_index()) / (spacing * team) * spacing * warps +
                          uint32(thread_index()) % spacing;
      synchronize_block();
      if (member() % in_warp == 0) slots[warp * spacing] = total;
      synchronize_block();
      total = nothing();
      GX_UNROLL
      for (int other = 0; other < warps; ++other) {
        if (other == warp) before = total;
        total = plus(total, slots[other * spacing]);
      }
    }
    return before;
  }

  // Each word travels with its own flag, so that neither side needs a fence.
  static GX_INLINE void post(volatile uint64* slot, const sums& total) {
    const auto bits = bit_cast<array<uint32, words>>(total);
    GX_UNROLL
    for (int i = 0; i < words; ++i) slot[i] = uint64(1) << 32 | bits[i];
  }

  static GX_INLINE sums await(const volatile uint64* slot) {
    array<uint32, words> bits;
    for (uint64 flags = 0; flags >> 32 == 0;) {
      flags = ~uint64(0);
      GX_UNROLL
      for (int i = 0; i < words; ++i) {
        const uint64 word = slot[i];
        flags &= word;
        bits[i] = uint32(word);
      }
      if (flags >> 32 == 0) back_off();
    }
    return bit_cast<sums>(bits);
  }

  // The total of the tiles before this one. A line has twice as many slots as tiles.
  static GX_INLINE sums look_back(uint64* slots, uint32 place, uint32 count, sums total) {
    sums before = nothing();
    bool posts = true;
    GX_NO_UNROLL
    for (; count > 1; place /= team, count = divide_up<uint32>(count, team)) {
      const auto slot = [&](uint32 number) {
        return slots + (uint64(number) * spacing + uint32(thread_index()) % spacing) * words;
      };
      const int own = place % team;
      if (posts && member() == 0) post(slot(place), total);
      sums earlier =
          of_last(scan_warp(member() < own ? await(slot(place - own + member())) : nothing()));
      scan_across_warps(earlier);
      before = plus(earlier, before);
      total = plus(earlier, total);
      posts &= own == team - 1;
      slots += uint64(count) * spacing * words;
    }
    return before;
  }

  // The running sums within this warp's part of a tile. Returns their total.
  static GX_INLINE sums scan_share(array<T, share::size>& values) {
    constexpr int size = lines * reach;
    sums before = nothing();
    GX_UNROLL
    for (int first = 0; first < share::size; first += size) {
      sums own;
      GX_UNROLL
      for (int i = 0; i < size; ++i) {
        if (i >= lines)
          values[first + i] = reducer::combine(values[first + i - lines], values[first + i]);
        own[i % lines] = values[first + i];
      }
      own = scan_warp(own);
      const sums start = plus(before, reach > 1 ? of_earlier(own, 1) : own);
      GX_UNROLL
      for (int i = 0; i < size; ++i)
        values[first + i] =
            reach > 1 ? reducer::combine(start[i % lines], values[first + i]) : start[i % lines];
      before = plus(before, of_last(own));
    }
    return before;
  }

  static GX_INLINE array<T, share::size> terms_of(const fused_arguments<Fused>& fused,
                                                  const share& where) {
    const locator<type_at<0, typename Fused::outputs>, Fused, share> at(fused, Fused::input_count,
                                                                        where);
    const auto evaluated = with_indices<Fused::input_count>([&](auto... input) {
      return evaluate<share::size, false>(fused, load<input.value>(fused, where)...);
    });
    array<T, share::size> values;
    GX_UNROLL
    for (int i = 0; i < share::size; ++i)
      values[i] = at.in_step(i) ? get<0>(evaluated)[i] : reducer::identity();
    return values;
  }

  static GX_INLINE void run(const arguments& all) {
    const fused_arguments<Fused>& fused = all.fused;
    const index tiles =
        divide_up<index>(goes_down ? fused.rows() : spanned_columns<width>(fused), tile);
    const index beside = goes_down ? divide_up<index>(fused.columns(), width) : fused.rows();
    let_next_kernel_start();
    wait_for_previous_kernel();
    const index rounds = is_chained ? 1 : all.rounds;
    uint32 block = block_index(), chains = block_count(), part = 0;
    if constexpr (is_chained)
      block = block_signals<shared_bytes - 16>::take_place(reinterpret_cast<uint32*>(all.mail));
    if constexpr (Config::role != scan_role::whole) {
      chains /= uint32(divide_up(tiles, rounds));
      part = block / chains;
      block %= chains;
    }
    const index number =
        (index(block) * (threads / team / spacing) + thread_index() / (team * spacing)) * spacing +
        thread_index() % spacing;
    // A team without a line still takes part in the barriers, with a patch outside the step.
    const bool has_line = number / beside < fused.batches();
    share where{{}, reach == 1 ? in_warp : 1, in_warp * width};
    if (Fused::rank > 2 && has_line) where.first.set_batch(fused, number / beside);
    const index across = has_line ? number % beside : beside;
    const index along =
        part * rounds * tile + member() / in_warp * (tile / warps) + member() % in_warp * reach;
    where.first.row = goes_down ? along : across;
    where.first.column = goes_down ? across * width : along;
    where = skewed(fused, where);

    const auto total_of = [&](uint32 segment) -> sums& {
      return reinterpret_cast<sums*>(
          all.mail)[uint64(segment) * chains * (threads / team) + number];
    };
    sums carried = Config::role == scan_role::segment && part > 0 ? total_of(part - 1) : nothing();
    GX_NO_UNROLL
    for (index round = 0; round < rounds; ++round) {
      array<T, share::size> values = terms_of(fused, where);
      sums total = scan_share(values);
      const sums before = scan_across_warps(total);
      if constexpr (is_chained)
        carried = look_back(all.mail + 1 + uint64(block) * 2 * tiles * spacing * words, part, tiles,
                            total);
      // What is carried in may be far larger than the rest, so it is added last.
      GX_UNROLL
      for (int i = 0; i < share::size; ++i)
        values[i] =
            reducer::combine(carried[i % lines], reducer::combine(before[i % lines], values[i]));
      if constexpr (Config::role != scan_role::total_of_segment)
        store<0>(fused, where, narrow<typename type_at<0, typename Fused::outputs>::type>(values));
      carried = plus(carried, total);
      (goes_down ? where.first.row : where.first.column) += tile;
    }
    if (Config::role == scan_role::total_of_segment && member() == 0) total_of(part) = carried;
  }
};

}  // namespace gx::detail::device
