// Each thread holds a few whole rows, so reducing or scanning them needs no other thread. Where an
// operand's rows are dense, a warp moves all of its own as one run of packs, and deals those out
// through shared memory.
//
// Config: threads, rows, runs and width (a row is runs * width long), phases, shared_bytes,
// scanner, and dense, which has a bit for each operand.
#pragma once

#include "ops/reduce/reducing.cuh"

namespace gx::detail::device {

template <class Config, class Fused>
struct short_rows_kernel {
  using arguments = fused_arguments<Fused>;
  using index = typename Fused::index;
  using share = patch<Fused, Config::rows, Config::runs, Config::width>;
  using pack = chunk<16>;
  static constexpr bool scans = !is_same<typename Config::scanner, void>;
  static constexpr int threads = Config::threads;
  static constexpr int min_blocks = 1;
  static constexpr int shared_bytes = Config::shared_bytes;
  static constexpr int length = Config::runs * Config::width;

  template <class T>
  static constexpr int packs_of = share::size * sizeof(T) / sizeof(pack);

  static GX_INLINE int lane() { return uint32(thread_index()) % warp_size; }

  // Where the warp keeps a pack of its run. An odd pitch avoids conflicts between the lanes.
  template <int Packs>
  static GX_INLINE pack& slot(int number) {
    char* const own = shared_memory() +
                      uint32(thread_index()) / warp_size * (shared_bytes / (threads / warp_size));
    return reinterpret_cast<pack*>(
        own)[uint32(number) / Packs * (Packs | 1) + uint32(number) % Packs];
  }

  static GX_INLINE bool warp_is_inside(const arguments& fused, const share& where) {
    return where.first.row + (warp_size - lane()) * share::rows <= fused.rows();
  }

  // This lane's first pack in the warp's run.
  template <class Operand>
  static GX_INLINE pack* run_of(const arguments& fused, int number, const share& where) {
    auto* const own = locator<Operand, Fused, share>(fused, number, where).address(0);
    return reinterpret_cast<pack*>(own) - lane() * (packs_of<typename Operand::type> - 1);
  }

  template <int Input>
  static GX_INLINE auto load_rows(const arguments& fused, const share& where) {
    using input = type_at<Input, typename Fused::inputs>;
    if constexpr ((Config::dense >> Input & 1) != 0) {
      if (warp_is_inside(fused, where)) {
        constexpr int count = packs_of<typename input::type>;
        const pack* const from = run_of<input>(fused, Input, where);
        array<pack, count> packs;
        GX_UNROLL
        for (int i = 0; i < count; ++i) packs[i] = from[i * warp_size];
        if constexpr (count > 1) {
          GX_UNROLL
          for (int i = 0; i < count; ++i) slot<count>(i * warp_size + lane()) = packs[i];
          synchronize_warp();
          GX_UNROLL
          for (int i = 0; i < count; ++i) packs[i] = slot<count>(lane() * count + i);
          synchronize_warp();
        }
        return bit_cast<array<typename input::type, share::size>>(packs);
      }
    }
    return load<Input>(fused, where);
  }

  template <int Output, class T>
  static GX_INLINE void store_dense(const arguments& fused, const share& where,
                                    const array<T, share::size>& values) {
    constexpr int count = packs_of<T>;
    auto packs = bit_cast<array<pack, count>>(values);
    if constexpr (count > 1) {
      GX_UNROLL
      for (int i = 0; i < count; ++i) slot<count>(lane() * count + i) = packs[i];
      synchronize_warp();
      GX_UNROLL
      for (int i = 0; i < count; ++i) packs[i] = slot<count>(i * warp_size + lane());
      synchronize_warp();
    }
    pack* const to =
        run_of<type_at<Output, typename Fused::outputs>>(fused, Fused::input_count + Output, where);
    GX_UNROLL
    for (int i = 0; i < count; ++i) to[i * warp_size] = packs[i];
  }

  template <int Output, class T>
  static GX_INLINE void store_column(const arguments& fused, const share& where,
                                     const array<T, share::size>& values, int column) {
    using output = type_at<Output, typename Fused::outputs>;
    patch<Fused, share::rows, 1, 1> down{where.first, 1, 0};
    down.first.column = column;
    array<T, share::rows> own;
    GX_UNROLL
    for (int row = 0; row < share::rows; ++row) own[row] = values[row * length + column];
    if constexpr (output::along_rows == stride::packed) {
      const locator<output, Fused, decltype(down)> at(fused, Fused::input_count + Output, down);
      if (at.in_step(0)) store_pack(at.address(0), own);
    } else {
      store<Output>(fused, down, own);
    }
  }

  template <int Output, class T>
  static GX_INLINE void store_rows(const arguments& fused, const share& where,
                                   const array<T, share::size>& values) {
    if constexpr ((Fused::reduced_outputs >> Output & 1) != 0) {
      store_column<Output>(fused, where, values, 0);
    } else if constexpr (type_at<Output, typename Fused::outputs>::along_rows == stride::packed) {
      GX_UNROLL
      for (int column = 0; column < length; ++column)
        store_column<Output>(fused, where, values, column);
    } else {
      if constexpr ((Config::dense >> (Fused::input_count + Output) & 1) != 0) {
        if (warp_is_inside(fused, where)) return store_dense<Output>(fused, where, values);
      }
      store<Output>(fused, where, values);
    }
  }

  template <class... Arrays>
  static GX_INLINE auto compute(const arguments& fused, const share& where,
                                const Arrays&... inputs) {
    if constexpr (Fused::reduction_count == 0) {
      return evaluate<share::size, !scans>(fused, inputs...);
    } else {
      array<states_of<Fused>, share::rows> states;
      GX_UNROLL
      for (auto& state : states.items) state = empty_states<Fused>();
      const auto evaluate_now = [&] {
        return evaluate<share::size>(fused, results_for<Fused, length>(states), inputs...);
      };
      for_each_index<Config::phases>([&](auto phase) {
        fold<share::rows, phase.value>(fused, where, evaluate_now(), states.items,
                                       [](int element) { return element / length; });
      });
      return evaluate_now();
    }
  }

  static GX_INLINE void run(const arguments& fused) {
    const index blocks = divide_up<index>(fused.rows(), threads * share::rows);
    const index block = block_index();
    share where{{}, 1, share::width};
    if constexpr (Fused::rank > 2) where.first.set_batch(fused, block / blocks);
    where.first.row =
        ((Fused::rank > 2 ? block % blocks : block) * threads + thread_index()) * share::rows;
    let_next_kernel_start();
    wait_for_previous_kernel();

    auto results = with_indices<Fused::input_count>([&](auto... input) {
      return compute(fused, where, load_rows<input.value>(fused, where)...);
    });
    if constexpr (scans) {
      auto& sums = get<0>(results);
      GX_UNROLL
      for (int i = 0; i < share::size; ++i) {
        if (i % length > 0) sums[i] = Config::scanner::combine(sums[i - 1], sums[i]);
      }
      store_rows<0>(fused, where, narrow<typename type_at<0, typename Fused::outputs>::type>(sums));
    } else {
      for_each_index<Fused::output_count>(
          [&](auto output) { store_rows<output.value>(fused, where, get<output.value>(results)); });
    }
  }
};

}  // namespace gx::detail::device
