// Reductions over sliding windows: convolutions, moving averages, pooling. The rows are the taps,
// and the columns the results along which the windows slide. A warp stages a stretch of each
// sliding input in shared memory. Each lane has `width` neighbouring results, so that it reads an
// element once for all the taps that meet it. That width is odd, which avoids bank conflicts.
//
// Config: threads, width, taps (at a time), spacing (of the taps), warp_bytes, and slots, a tuple
// with each input's place in a warp's shared memory, or -1 if it does not slide.
#pragma once

#include "ops/reduce/reducing.cuh"

namespace gx::detail::device {

template <class Config, class Fused>
struct sliding_reduction {
  using arguments = fused_arguments<Fused>;
  using index = typename Fused::index;
  using share = patch<Fused, 1, 1, Config::width>;
  static constexpr int threads = Config::threads, min_blocks = 2;
  static constexpr int width = Config::width, stretch = warp_size * width;
  static constexpr int staged = stretch + (Config::taps - 1) * Config::spacing;
  static constexpr int shared_bytes = threads / warp_size * Config::warp_bytes;
  static_assert(stretch * sizeof(states_of<Fused>) <= Config::warp_bytes);

  template <int Input>
  static constexpr int slot = type_at<Input, typename Config::slots>::value;

  static GX_INLINE int lane() { return uint32(thread_index()) % warp_size; }

  template <class T>
  static GX_INLINE T* in_shared(int offset) {
    return reinterpret_cast<T*>(shared_memory() +
                                uint32(thread_index()) / warp_size * Config::warp_bytes + offset);
  }

  // `first` is the warp's.
  template <int Input>
  static GX_INLINE void stage(const arguments& fused, const position<Fused>& first) {
    using input = type_at<Input, typename Fused::inputs>;
    using T = typename input::type;
    const share where{first};
    const T* const from = locator<input, Fused, share>(fused, Input, where).address(0) + lane();
    const index left =
        fused.columns() - first.column + (fused.rows() - 1 - first.row) * Config::spacing - lane();
    array<T, (staged + warp_size - 1) / warp_size> values;
    GX_UNROLL
    for (int i = 0; i < staged; i += warp_size) values[i / warp_size] = i < left ? from[i] : T{};
    GX_UNROLL
    for (int i = 0; i < staged; i += warp_size)
      in_shared<T>(slot<Input>)[i + lane()] = values[i / warp_size];
  }

  template <int Input>
  static GX_INLINE auto load_tap(const arguments& fused, const share& where, int tap) {
    if constexpr (slot<Input> < 0) {
      return load<Input>(fused, where);
    } else {
      using T = typename type_at<Input, typename Fused::inputs>::type;
      array<T, width> values;
      GX_UNROLL
      for (int i = 0; i < width; ++i)
        values[i] = in_shared<T>(slot<Input>)[lane() * width + i + tap * Config::spacing];
      return values;
    }
  }

  static GX_INLINE void add_taps(const arguments& fused, position<Fused> first,
                                 array<states_of<Fused>, width>& states) {
    for_each_index<Fused::input_count>([&](auto input) {
      if constexpr (slot<input.value> >= 0) stage<input.value>(fused, first);
    });
    synchronize_warp();
    first.column += lane() * width;
    GX_UNROLL
    for (int tap = 0; tap < Config::taps; ++tap, ++first.row) {
      if (first.row >= fused.rows()) break;
      const share where{first};
      const auto evaluated = with_indices<Fused::input_count>([&](auto... input) {
        return evaluate<width>(fused, no_results<Fused>(),
                               load_tap<input.value>(fused, where, tap)...);
      });
      for_each_reducer<Fused>([&](auto number, auto reducer) {
        GX_UNROLL
        for (int i = 0; i < width; ++i) {
          auto& state = get<number.value>(states[i]);
          state = reducer.combine(state, get<Fused::output_count + number.value>(evaluated)[i]);
        }
      });
    }
    synchronize_warp();
  }

  static GX_INLINE void run(const arguments& fused) {
    const auto count = [&](int axis) {
      return divide_up<index>(fused.extents[axis], axis == Fused::rank - 1   ? stretch
                                                   : axis == Fused::rank - 2 ? Config::taps
                                                                             : 1);
    };
    position<Fused> kept{};
    const bool has_results = set_coordinates<false>(
        kept, index(block_index()) * (threads / warp_size) + thread_index() / warp_size, count);
    kept.column *= stretch;
    let_next_kernel_start();
    wait_for_previous_kernel();
    if (!has_results) return;

    array<states_of<Fused>, width> states;
    GX_UNROLL
    for (auto& state : states.items) state = empty_states<Fused>();
    position<Fused> next = kept;
    GX_NO_UNROLL
    for (index number = 0; set_coordinates<true>(next, number, count); ++number) {
      next.row *= Config::taps;
      add_taps(fused, next, states);
    }

    // Neighbouring lanes write neighbouring results.
    auto* const dealt = in_shared<states_of<Fused>>(0);
    GX_UNROLL
    for (int i = 0; i < width; ++i) dealt[lane() * width + i] = states[i];
    synchronize_warp();
    kept.column += lane();
    GX_UNROLL_BY(Fused::is_light ? width : 1)
    for (int i = 0; i < width; ++i, kept.column += warp_size)
      write_results(fused, kept, dealt[i * warp_size + lane()]);
  }
};

}  // namespace gx::detail::device
