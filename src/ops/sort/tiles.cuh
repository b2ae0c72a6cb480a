// Sorts runs of a step's lines, each within one block. A block takes as many runs as fill its tile.
// Each thread first sorts its own items in registers, and then threads merge them.
//
// Config: as for merging.cuh; run, a power of two; along, the threads that load one run; and
// goes_down, if neighbouring threads load neighbouring lines.
#pragma once

#include "ops/codegen/fused.cuh"
#include "ops/sort/merging.cuh"

namespace gx::detail::device {

template <class Config, class Fused>
struct sort_tiles_kernel : merging<Config> {
  using base = merging<Config>;
  using index = typename Fused::index;
  using base::items, base::threads, base::key_at, base::origin_at;
  using typename base::key, typename base::share;
  static constexpr int min_blocks = 2;
  static constexpr int length = Config::run, lines = base::tile / length;
  static constexpr int along = Config::along, beside = threads / along;
  using part = patch<Fused, lines / beside, length / along, 1>;
  using arguments = fused_arguments<Fused>;

  // Nothing goes after it, so in a stable sort it stays behind the real elements.
  static GX_INLINE key padding() {
    if constexpr (is_same<key, float> || is_same<key, double>)
      return bit_cast<array<key, 8 / sizeof(key)>>(int64(-1))[0];
    return Config::descends ? math::lowest<key>() : math::highest<key>();
  }

  // Only neighbours change places, which keeps ties in order.
  static GX_INLINE void sort_in_registers(share& own) {
    GX_UNROLL
    for (int round = 0; round < smaller<length, items>; ++round) {
      GX_UNROLL
      for (int i = round % 2; i + 1 < items; i += 2) {
        if ((i + 1) % length == 0) continue;
        const bool swaps = base::precedes(own.keys[i + 1], own.keys[i]);
        const auto exchange = [&](auto& values) {
          const auto first = values[i], second = values[i + 1];
          values[i] = swaps ? second : first;
          values[i + 1] = swaps ? first : second;
        };
        exchange(own.keys);
        exchange(own.places);
      }
    }
  }

  // Batcher's network, which takes half as many steps. It is for keys whose ties cannot be told
  // apart, and that have no NaN.
  template <int Merged = 1, int Gap = 1>
  static GX_INLINE void sort_by_network(array<key, items>& keys) {
    if constexpr (Merged < smaller<length, items>) {
      GX_UNROLL
      for (int i = 0; i < items - Gap; ++i) {
        if (i / (2 * Merged) != (i + Gap) / (2 * Merged) || (i / Gap % 2 == 0) != (Gap == Merged))
          continue;
        const key first = keys[i], second = keys[i + Gap];
        keys[Config::descends ? i + Gap : i] = math::minimum(first, second);
        keys[Config::descends ? i : i + Gap] = math::maximum(first, second);
      }
      sort_by_network<Gap == 1 ? 2 * Merged : Merged, Gap == 1 ? 2 * Merged : Gap / 2>(keys);
    }
  }

  static GX_INLINE bool are_plain(const array<key, items>& keys) {
    bool has_special = false;
    if constexpr (math::is_real<key>) {
      using word = type_at<sizeof(key) / 8, tuple<uint32, uint64>>;
      GX_UNROLL
      for (const key each : keys.items)
        has_special |= math::isnan(each) | (bit_cast<word>(each) == bit_cast<word>(key(-0.0)));
    }
    return !has_special;
  }

  static GX_INLINE void sort_tile() {
    const int first = thread_index() * items;
    share own;
    synchronize_block();
    GX_UNROLL
    for (int i = 0; i < items; ++i) {
      own.keys[i] = key_at(first + i);
      own.places[i] = (first + i) % length;
    }
    !Config::has_indices&& are_plain(own.keys) ? sort_by_network(own.keys) : sort_in_registers(own);
    base::replace_all(own);
    GX_NO_UNROLL
    for (int sorted = items; sorted < length; sorted *= 2) {
      const int begin = first & -2 * sorted;
      own = base::merged(begin, begin + sorted, begin + 2 * sorted, first - begin);
      GX_UNROLL
      for (int i = 0; i < items && Config::has_indices; ++i)
        own.places[i] = origin_at(own.places[i]);
      base::replace_all(own);
    }
  }

  static GX_INLINE void run(const arguments& fused) {
    using stored = typename type_at<0, typename Fused::outputs>::type;
    // Neighbouring blocks take neighbouring lines, which may share sectors.
    const index groups = divide_up<index>(fused.rows(), lines);
    const index runs = divide_up<index>(fused.columns(), length);
    const index start = index(block_index() / groups % runs) * length;
    const int line = Config::goes_down ? thread_index() % beside : thread_index() / along;
    const int column = Config::goes_down ? thread_index() / beside : thread_index() % along;
    part where{{}, beside, along};
    if (Fused::rank > 2) where.first.set_batch(fused, block_index() / groups / runs);
    where.first.row = index(block_index() % groups) * lines + line;
    where.first.column = start + column;
    const auto place_of = [&](int i) {
      return (line + i / part::runs * beside) * length + column + i % part::runs * along;
    };
    let_next_kernel_start();
    wait_for_previous_kernel();

    const auto evaluated = with_indices<Fused::input_count>(
        [&](auto... input) { return evaluate<items>(fused, load<input.value>(fused, where)...); });
    array<stored, items> values = get<0>(evaluated);
    GX_UNROLL
    for (int i = 0; i < items; ++i) {
      const bool is_real = where.columns_to(i) < fused.columns() - where.first.column;
      key_at(place_of(i)) = is_real ? math::cast<key>(values[i]) : padding();
    }
    sort_tile();
    GX_UNROLL
    for (int i = 0; i < items; ++i) values[i] = math::cast<stored>(key_at(place_of(i)));
    store<0>(fused, where, values);
    if constexpr (Config::has_indices) {
      array<typename type_at<1, typename Fused::outputs>::type, items> origins;
      GX_UNROLL
      for (int i = 0; i < items; ++i) origins[i] = start + origin_at(place_of(i));
      store<1>(fused, where, origins);
    }
  }
};

}  // namespace gx::detail::device
