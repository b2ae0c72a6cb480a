// For stencils and other slices that are not aligned with their destination. Every load is an
// aligned pack, from which the elements are picked when compiling. Windows of one array find their
// packs from one address, so the compiler sees which are the same, and loads each once.
//
// A block is `across` threads wide, and its other threads take neighbouring lines, so that what the
// registers do not share, the nearest cache does. If `across` is 0, the threads go through a whole
// line and on into the next.
//
// If the destination's rows do not suit such packs, neighbouring threads deal their results out
// again, and store single elements that follow each other.
//
// Config: threads, min_blocks, across, rows, width, has_shifted_batches, deals_results, and
// `windows`, a tuple with a window for each input.
#pragma once

#include "ops/device/fused.cuh"

namespace gx::detail::device {

// An input lies `Down` rows below the input `Leader`, or -1 if it is loaded as usual. That one
// starts `Phase` elements into a pack, and this one `Right` elements further on.
template <int Leader, int Down, int Phase, int Right>
struct window {
  static constexpr int leader = Leader, down = Down, phase = Phase, right = Right;
};

template <class Config, class Fused>
struct windows_kernel {
  using arguments = fused_arguments<Fused>;
  using index = typename Fused::index;
  using share = patch<Fused, Config::rows, 1, Config::width>;
  static constexpr int threads = Config::threads;
  static constexpr int min_blocks = Config::min_blocks;
  static constexpr int shared_bytes = Config::deals_results ? threads * 16 : 0;
  static constexpr int width = Config::width;
  // So many lanes hand each other results.
  static constexpr int group = Config::deals_results ? smaller<Config::across, warp_size> : 1;

  template <int Input>
  static GX_INLINE auto load_window(const arguments& fused, const share& where) {
    using own = type_at<Input, typename Config::windows>;
    if constexpr (own::leader < 0) {
      return load<Input>(fused, where);
    } else {
      using leader = type_at<own::leader, typename Fused::inputs>;
      const auto* const first =
          locator<leader, Fused, share>(fused, own::leader, where).address(0) - own::phase;
      const index pitch = fused.operands[own::leader].strides[Fused::rank - 2];
      array<typename leader::type, share::size> values;
      constexpr int skipped = (own::phase + own::right) % width;
      GX_UNROLL
      for (int row = 0; row < share::rows; ++row) {
        const auto* const from =
            first + (own::down + row) * pitch + (own::phase + own::right - skipped);
        const auto left = load_whole_pack<width>(from);
        const auto right = skipped > 0 ? load_whole_pack<width>(from + width) : left;
        GX_UNROLL
        for (int i = 0; i < width; ++i)
          values[row * width + i] = (skipped + i < width ? left : right)[(skipped + i) % width];
      }
      return values;
    }
  }

  static GX_INLINE int member() { return uint32(thread_index()) % group; }

  // All lanes take part.
  template <class T>
  static GX_INLINE void deal(array<T, share::size>& values) {
    T* const own = reinterpret_cast<T*>(shared_memory() + (thread_index() - member()) * 16);
    GX_UNROLL
    for (int row = 0; row < share::rows; ++row) {
      store_pack(own + member() * width,
                 bit_cast<array<array<T, width>, share::rows>>(values)[row]);
      synchronize_warp();
      GX_UNROLL
      for (int i = 0; i < width; ++i) values[row * width + i] = own[i * group + member()];
      synchronize_warp();
    }
  }

  // This thread's line, and its pack in that.
  static GX_INLINE array<index, 2> place_in(const arguments& fused) {
    const index packs = divide_up<index>(spanned_columns<width>(fused), width);
    const index block = block_index();
    if constexpr (Config::across == 0) {
      const index thread = block * threads + thread_index();
      return {thread / packs, thread % packs};
    } else {
      const index tiles = divide_up<index>(packs, Config::across);
      return {block / tiles * (threads / Config::across) + thread_index() / Config::across,
              block % tiles * Config::across + thread_index() % Config::across};
    }
  }

  static GX_INLINE void run(const arguments& fused) {
    const array<index, 2> place = place_in(fused);
    const index line = place[0];
    const index down = divide_up<index>(fused.rows(), share::rows);
    const index beside =
        Config::has_shifted_batches ? index(fused.extents[larger<Fused::rank - 3, 0>]) : 1;
    const index batch = line / beside / down * beside + line % beside;
    share where{{}, 1, 0};
    if constexpr (Fused::rank > 2) where.first.set_batch(fused, batch);
    where.first.row = line / beside % down * share::rows;
    where.first.column = place[1] * width;
    where = skewed(fused, where);
    let_next_kernel_start();
    wait_for_previous_kernel();
    const bool is_inside = batch < fused.batches() && where.first.column < fused.columns();
    // A pack may reach past either end of its row, but not past the first or the last of them.
    const index start = where.first.column - member() * width;
    const index rows_left = fused.rows() - where.first.row;
    const bool is_first = line == 0 && start < width;
    const bool is_last = batch + 1 == fused.batches() && rows_left == share::rows &&
                         start + (group + 1) * width > fused.columns();
    const bool is_corner = is_first || is_last || rows_left < share::rows;
    const auto compute = [&] {
      return with_indices<Fused::input_count>([&](auto... input) {
        return evaluate<share::size>(fused, load_window<input.value>(fused, where)...);
      });
    };
    if constexpr (Config::deals_results) {
      decltype(compute()) results{};
      if (is_inside && !is_corner) results = compute();
      patch<Fused, share::rows, width, 1> dealt{where.first, 1, group};
      dealt.first.column = start + member();
      for_each_index<Fused::output_count>([&](auto output) {
        deal(get<output.value>(results));
        if (batch < fused.batches() && !is_corner)
          store<output.value>(fused, dealt, get<output.value>(results));
      });
    }
    if (!is_inside) return;
    if (is_corner) {
      GX_NO_UNROLL
      for (int row = 0; row < share::rows && row < rows_left; ++row, ++where.first.row)
        run_patch(fused, patch<Fused, 1, 1, width>{where.first});
    } else if constexpr (!Config::deals_results) {
      const auto results = compute();
      for_each_index<Fused::output_count>(
          [&](auto output) { store<output.value>(fused, where, get<output.value>(results)); });
    }
  }
};

}  // namespace gx::detail::device
