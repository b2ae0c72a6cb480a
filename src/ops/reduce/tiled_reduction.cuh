// A reduction of broadcasts, tiled like a product. The step's last batch axis is the depth, which
// alone is reduced. No input varies along the depth, the rows and the columns at once, so a block
// stages a slice of each in shared memory, and each thread folds a patch of results from those.
//
// Config: threads, across (threads side by side), rows, runs, width, depth (of a slice),
// shared_bytes, is_split, and for each input: offsets (in shared memory; -1 if it is not staged),
// pitches (in elements), and depth_is_inner (in global memory).
#pragma once

#include "ops/reduce/reducing.cuh"

namespace gx::detail::device {

template <class Config, class Fused>
struct tiled_reduction {
  using index = typename Fused::index;
  using share = patch<Fused, Config::rows, Config::runs, Config::width>;
  static constexpr int threads = Config::threads;
  static constexpr int min_blocks = 2;
  static constexpr int shared_bytes = Config::shared_bytes;
  static constexpr int depth_axis = Fused::rank - 3;
  static constexpr int per_row = Config::runs * Config::width;
  static constexpr int tile_rows = threads / Config::across * Config::rows;
  static constexpr int tile_columns = Config::across * per_row;

  struct arguments {
    fused_arguments<Fused> fused;
    partial_states<Fused> partials;
  };

  // An input's slice: a line of the tile's rows or columns, or one element, for each depth.
  template <int Input>
  struct slice {
    using input = type_at<Input, typename Fused::inputs>;
    using T = typename input::type;
    static constexpr int offset = type_at<Input, typename Config::offsets>::value;
    static constexpr int pitch = type_at<Input, typename Config::pitches>::value;
    static constexpr bool has_rows = input::along_rows != stride::zero;
    static constexpr bool has_columns = input::along_columns != stride::zero;
    static constexpr int line = has_rows ? tile_rows : has_columns ? tile_columns : 1;

    static GX_INLINE T* at(int k) {
      return reinterpret_cast<T*>(shared_memory() + offset) + k * pitch;
    }

    // Neighbouring threads read neighbours, along whichever axis those lie.
    static GX_INLINE void stage(const fused_arguments<Fused>& fused, position<Fused> tile,
                                int depth) {
      constexpr bool depth_is_inner = type_at<Input, typename Config::depth_is_inner>::value != 0;
      constexpr int axis = Fused::rank - (has_rows ? 2 : 1);
      constexpr int count = Config::depth * line;
      const operand_argument<Fused::rank>& source = fused.operands[Input];
      const index outer_stride = source.strides[axis];
      const index depth_stride = source.strides[depth_axis];
      const index left = index(fused.extents[axis]) - tile.along(axis);
      const T* const first = static_cast<const T*>(source.origin) + tile.batch_offset(source) +
                             tile.along(axis) * outer_stride;
      GX_UNROLL_BY(8)
      for (int round = 0; round < (count + threads - 1) / threads; ++round) {
        const uint32 number = round * threads + thread_index();
        if (count % threads != 0 && number >= count) break;
        const int k = depth_is_inner ? number % Config::depth : number / line;
        const int outer = depth_is_inner ? number / Config::depth : number % line;
        at(k)[outer] =
            k < depth && outer < left ? first[k * depth_stride + outer * outer_stride] : T{};
      }
    }

    // `row` and `column` are those of the patch within the tile.
    static GX_INLINE array<T, share::size> read(int k, int row, int column) {
      array<T, share::size> values;
      GX_UNROLL
      for (int i = 0; i < share::size; ++i) {
        if constexpr (has_rows) {
          values[i] = load_pack<share::rows>(at(k) + row)[i / per_row];
        } else if constexpr (has_columns) {
          const int run = i / share::width % share::runs * Config::across * share::width;
          values[i] = load_pack<share::width>(at(k) + column + run)[i % share::width];
        } else {
          values[i] = *at(k);
        }
      }
      return values;
    }
  };

  static GX_INLINE void write_patch(const arguments& all, const share& where, uint32 split,
                                    const array<states_of<Fused>, share::size>& states) {
    const fused_arguments<Fused>& fused = all.fused;
    if constexpr (Config::is_split) {
      GX_UNROLL
      for (int i = 0; i < share::size; ++i) {
        position<Fused> at = where.first;
        at.row += where.rows_to(i);
        at.column += where.columns_to(i);
        if (at.row < fused.rows() && at.column < fused.columns())
          all.partials.of(fused, at)[split] = states[i];
      }
    } else {
      with_indices<Fused::input_count>([&](auto... input) {
        store_outputs<true>(fused, where,
                            evaluate<share::size>(fused, results_for<Fused, 1>(states),
                                                  load<input.value>(fused, where)...));
      });
    }
  }

  static GX_INLINE void run(const arguments& all) {
    const fused_arguments<Fused>& fused = all.fused;
    const uint32 splits = Config::is_split ? all.partials.per_result : 1;
    const uint32 split = block_index() % splits;
    position<Fused> tile{};
    set_coordinates<false>(tile, index(block_index() / splits), [&](int axis) {
      const int side = axis == Fused::rank - 1 ? tile_columns : axis > depth_axis ? tile_rows : 1;
      return divide_up<index>(fused.extents[axis], side);
    });
    tile.row *= tile_rows;
    tile.column *= tile_columns;
    const int row = uint32(thread_index()) / Config::across * share::rows;
    const int column = uint32(thread_index()) % Config::across * share::width;
    share where{tile, 1, Config::across * share::width};
    where.first.row += row;
    where.first.column += column;

    array<states_of<Fused>, share::size> states;
    GX_UNROLL
    for (auto& state : states.items) state = empty_states<Fused>();
    let_next_kernel_start();
    wait_for_previous_kernel();
    const auto held = with_indices<Fused::input_count>(
        [&](auto... input) { return tuple_of(load<input.value>(fused, where)...); });
    const auto fetch = [&](auto input, int k) {
      if constexpr (slice<input.value>::offset >= 0) {
        return slice<input.value>::read(k, row, column);
      } else if constexpr (slice<input.value>::input::what == finds::offset) {
        share moved = where;
        moved.first.along(depth_axis) = tile.along(depth_axis) + k;
        return load<input.value>(fused, moved);
      } else {
        return get<input.value>(held);
      }
    };

    const index part = divide_up<index>(fused.extents[depth_axis], splits);
    const index end = math::minimum<index>(fused.extents[depth_axis], (split + 1) * part);
    GX_NO_UNROLL
    for (index start = split * part; start < end; start += Config::depth) {
      const int depth = math::minimum<index>(end - start, Config::depth);
      tile.along(depth_axis) = start;
      for_each_index<Fused::input_count>([&](auto input) {
        if constexpr (slice<input.value>::offset >= 0)
          slice<input.value>::stage(fused, tile, depth);
      });
      synchronize_block();
      GX_UNROLL_BY(2)
      for (int k = 0; k < depth; ++k) {
        const auto evaluated = with_indices<Fused::input_count>([&](auto... input) {
          return evaluate<share::size>(fused, no_results<Fused>(), fetch(input, k)...);
        });
        for_each_reducer<Fused>([&](auto number, auto reducer) {
          const auto& lifted = get<Fused::output_count + number.value>(evaluated);
          GX_UNROLL
          for (int i = 0; i < share::size; ++i)
            get<number.value>(states[i]) = reducer.combine(get<number.value>(states[i]), lifted[i]);
        });
      }
      synchronize_block();
    }
    write_patch(all, where, split, states);
  }
};

}  // namespace gx::detail::device
