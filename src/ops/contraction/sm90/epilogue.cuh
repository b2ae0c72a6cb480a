// The epilogue of the wgmma kernel. Each warp finishes its 16 rows on its own, a slab of 64 columns
// at a time, with the same patches and functor as every other kernel. What differs is how the data
// travels, so that no warp waits for global memory:
//   - an input that is constant along an axis is loaded before the main loop ends;
//   - a full input comes through the operand ring by TMA, if Config gives it a box there;
//   - the first output leaves through shared memory by TMA, if Config says so.
// Anything else is loaded and stored directly.
#pragma once

#include "ops/contraction/line_stores.cuh"
#include "ops/contraction/pipelined/epilogue_reduction.cuh"
#include "ops/contraction/sm90/ring.cuh"
#include "ops/contraction/sm90/tile_walk.cuh"

namespace gx::detail::device::hopper {

inline constexpr int slab_rows = 16;
inline constexpr int slab_columns = 64;

// A piece is a warp's 16 lines of a box: a slab of 2-byte elements, or half a slab of 4-byte ones.
// Each lane has 16 words of it: those of its upper row, and then those of its lower row.
inline constexpr int piece_bytes = slab_rows * line_bytes;
using piece = array<uint32, 16>;

// The offset of a line's 16-byte unit under the 128-byte swizzle.
GX_INLINE uint32 swizzled(uint32 line, uint32 unit) {
  return line * line_bytes + ((unit ^ line % 8) << 4);
}

template <int ElementBytes, bool Storing>
GX_INLINE void transfer_piece(uint32 address, piece& words) {
  const uint32 lane = uint32(thread_index()) % warp_size;
  GX_UNROLL
  for (int i = 0; i < 8; i += 2) {
    if constexpr (ElementBytes == 2) {
      const uint32 at = address + swizzled(lane % 16, i + lane / 16);
      if constexpr (Storing) {
        store_matrices(at, words[i], words[8 + i], words[i + 1], words[9 + i]);
      } else {
        load_matrices(at, words[i], words[8 + i], words[i + 1], words[9 + i]);
      }
    } else {
      GX_UNROLL
      for (int lower = 0; lower <= 8; lower += 8) {
        const uint32 at = address + swizzled(lane / 4 + lower, i + lane % 4 / 2) + lane % 2 * 8;
        if constexpr (Storing) {
          store_words(at, words[lower + i], words[lower + i + 1]);
        } else {
          load_words(at, words[lower + i], words[lower + i + 1]);
        }
      }
    }
  }
}

// Between a patch and its pieces. It is its own inverse: for 4-byte elements it swaps the second
// half of the upper row with the first half of the lower row.
template <class To, class From>
GX_INLINE To regroup(const From& from) {
  constexpr int size = sizeof(From) / 4;
  const auto words = bit_cast<array<uint32, size>>(from);
  array<uint32, size> moved;
  GX_UNROLL
  for (int i = 0; i < size; ++i)
    moved[i] = words[size == 16 ? i : i / 8 % 2 * 16 + i / 16 * 8 + i % 8];
  return bit_cast<To>(moved);
}

template <class Config, class Fused>
class epilogue {
  // Half a slab may follow the whole ones. Its other half is computed too, and then dropped.
  static constexpr int whole_slabs = Config::tile_columns / slab_columns;
  static constexpr int slabs = (Config::tile_columns + slab_columns - 1) / slab_columns;
  static constexpr int first_held = slabs - Config::held_slabs;
  static_assert(slabs == whole_slabs || Fused::reduction_count == 0);
  static constexpr int consumers = Config::tile_rows / box_lines;
  using slab_patch = patch<Fused, 2, 8, 2>;
  using reducer_type = epilogue_reducer<Fused, 1, 2, 0b00011>;
  using output = typename type_at<0, typename Fused::outputs>::type;
  template <int Input>
  using input = type_at<Input, typename Fused::inputs>;

 public:
  // Two pieces for each warp, so that one is filled while TMA reads the other.
  static constexpr int staging_bytes = Config::stages_output ? 2 * piece_bytes : 0;

  // `warp` counts the consumers' warps.
  GX_INLINE epilogue(uint32 staging, int warp)
      : staging_(staging + warp * staging_bytes), warp_(warp) {}

  // Starts the loads of the inputs that are constant along an axis. Each lane takes two columns of
  // each slab, which costs an eighth of the registers of taking those that it will need.
  GX_INLINE auto preload(const fused_arguments<Fused>& arguments,
                         const position<Fused>& tile) const {
    const auto preload_one = [&](auto number) {
      constexpr int which = decltype(number)::value;
      using T = typename input<which>::type;
      if constexpr (input<which>::what == finds::offset) {
        return tuple<>{};
      } else if constexpr (input<which>::along_columns == stride::zero) {
        return load<which>(arguments, patch<Fused, 2, 1, 1>{patch_at(tile, 0).first, 8, 0});
      } else if constexpr (input<which>::along_rows == stride::zero) {
        patch<Fused, 1, slabs, 2> spread{tile, 0, slab_columns};
        spread.first.column += 2 * lane();
        return bit_cast<array<array<T, 2>, slabs>>(load<which>(arguments, spread));
      } else {
        return tuple<>{};
      }
    };
    return with_indices<Fused::input_count>(
        [&](auto... number) { return tuple_of(preload_one(number)...); });
  }

  // `sums` is as wgmma leaves it: element i is in row i / 2 % 2 and run i / 4 of the patches.
  template <class Sum, class Ring, class Preloaded>
  GX_INLINE void finish_tile(const product_arguments<Config, Fused>& all,
                             const position<Fused>& tile,
                             const array<Sum, Config::products * Config::tile_columns / 2>& sums,
                             const Preloaded& preloaded, Ring& stages) {
    const fused_arguments<Fused>& arguments = all.fused;
    [[maybe_unused]] reducer_type reducer;
    array<array<array<Sum, 32>, slabs>, Config::products> products{};
    GX_UNROLL
    for (int i = 0; i < Config::products * Config::tile_columns / 2; ++i)
      products[i / 32 / slabs][i / 32 % slabs][i / 2 % 2 * 16 + i / 4 % 8 * 2 + i % 2] = sums[i];
    if constexpr (Config::is_group && Config::stages_output) {
      if (output_map_ != &all.maps[output_map] && elect_one()) acquire_map(all.maps[output_map]);
    }
    output_map_ = &all.maps[output_map];
    corner_ = {int(tile.column), int(tile.row) + warp_ * slab_rows, all.plane(output_map, tile)};

    constexpr int unrolled = Fused::is_light ? slabs : 1;
    GX_UNROLL_BY(unrolled)
    for (int slab = 0; slab < slabs; ++slab) {
      const slab_patch where = patch_at(tile, slab);
      if constexpr (Config::input_boxes > 0) stages.wait_until_full();
      const auto compute = [&](const auto&... inputs) {
        if constexpr (Config::input_boxes > 0) {
          fence_before_tma();
          stages.release(stages.empty());
          stages.advance();
        }
        if constexpr (Fused::reduction_count > 0) {
          return evaluate<32>(arguments, no_results<Fused>(), inputs..., select(products[0], slab));
        } else {
          return evaluate<32>(arguments, inputs..., select(products[0], slab));
        }
      };
      const auto input_of = [&](auto number) {
        constexpr int which = decltype(number)::value;
        if constexpr (Config::products > 1 && which + 1 == Fused::input_count) {
          return select(products[1], slab);
        } else {
          return fetch<which>(arguments, where, slab, preloaded, stages.data());
        }
      };
      const auto results = with_indices<Fused::input_count>(
          [&](auto... number) { return compute(input_of(number)...); });
      for_each_index<Fused::output_count>([&](auto number) {
        constexpr int which = decltype(number)::value;
        if constexpr (which == 0 && Config::stages_output) {
          send_or_hold(get<0>(results), slab);
        } else if constexpr ((Fused::reduced_outputs >> which & 1) == 0) {
          store_directly<which>(arguments, where, get<which>(results), slab);
        }
      });
      if constexpr (Fused::reduction_count > 0) reducer.add(arguments, where, 0, results);
    }
    // Summing each tile on its own keeps the chains of roundings short.
    if constexpr (Fused::reduction_count > 0) run_reducer_.add(reducer);
  }

  GX_INLINE void store_states_if_due(const tile_walk<Config, Fused>& walk) {
    if constexpr (Fused::reduction_count > 0) {
      if (!walk.ends_run()) return;
      const position<Fused> tile = walk.origin();
      run_reducer_.flush(walk.product().fused, walk.product().partials,
                         tile.row / slab_rows + warp_, walk.run_in_row(), walk.runs_in_row(),
                         [&](int /*number*/) { return patch_at(tile, 0); });
      run_reducer_ = {};
    }
  }

  // All multiprocessors finish their tiles together, and a burst of stores stalls the loads queued
  // behind it. So the last slabs of a tile wait in registers and trickle out during the next main
  // loop. This sends those that are due within the given blocks of the depth.
  GX_INLINE void send_held(int first_block, int last_block) {
    GX_UNROLL
    for (int i = 0; i < Config::held_slabs; ++i) {
      const int due = 1 + 2 * i;
      if (corner_.outer >= 0 && first_block <= due && due <= last_block) {
        send(held_[i], piece_column(first_held + i));
      }
    }
  }

  GX_INLINE void send_all_held(int first_block = 0) { send_held(first_block, 1 << 30); }

  // TMA must have read the staging area before the block gives it up.
  GX_INLINE void drain() {
    send_all_held();
    if (Config::stages_output && elect_one()) wait_for_stores<0>();
  }

 private:
  static GX_INLINE int lane() { return uint32(thread_index()) % warp_size; }

  GX_INLINE slab_patch patch_at(position<Fused> first, int slab) const {
    first.row += warp_ * slab_rows + lane() / 4;
    first.column += slab * slab_columns + lane() % 4 * 2;
    return {first, 8, 8};
  }

  template <int Input, class Preloaded>
  GX_INLINE auto fetch(const fused_arguments<Fused>& arguments, const slab_patch& where, int slab,
                       const Preloaded& preloaded, uint32 stage) const {
    using T = typename input<Input>::type;
    constexpr int box = type_at<Input, typename Config::first_boxes>::value;
    array<T, 32> values;
    if constexpr (input<Input>::what == finds::offset) {
      values = load<Input>(arguments, where);  // which only counts
    } else if constexpr (input<Input>::along_columns == stride::zero) {
      GX_UNROLL
      for (int i = 0; i < 32; ++i) values[i] = get<Input>(preloaded)[i / 16];
    } else if constexpr (input<Input>::along_rows == stride::zero) {
      const array<T, 2> own = select(get<Input>(preloaded), slab);
      GX_UNROLL
      for (int run = 0; run < 8; ++run) {
        const array<T, 2> pair = shuffle(own, 4 * run + lane() % 4);
        GX_UNROLL
        for (int i = 0; i < 4; ++i) values[i / 2 * 16 + 2 * run + i % 2] = pair[i % 2];
      }
    } else if constexpr (box >= 0) {
      array<piece, sizeof(T) / 2> pieces;
      GX_UNROLL
      for (int i = 0; i < int(sizeof(T)) / 2; ++i) {
        transfer_piece<sizeof(T), false>(
            stage + (box + i) * consumers * box_bytes + warp_ * piece_bytes, pieces[i]);
      }
      values = regroup<array<T, 32>>(pieces);
    } else {
      values = load<Input>(arguments, where);
    }
    return values;
  }

  static GX_INLINE bool is_half(int slab) { return slabs > whole_slabs && slab == whole_slabs; }

  template <int Output, class T>
  static GX_INLINE void store_directly(const fused_arguments<Fused>& arguments,
                                       const slab_patch& where, const array<T, 32>& values,
                                       int slab) {
    if (!is_half(slab)) return store_sums<Output, Config::trades_sums>(arguments, where, values);
    array<T, 16> half;
    GX_UNROLL
    for (int i = 0; i < 16; ++i) half[i] = values[i / 8 * 16 + i % 8];
    store_sums<Output, Config::trades_sums>(arguments, patch<Fused, 2, 4, 2>{where.first, 8, 8},
                                            half);
  }

  // TMA stores whole pieces, so half a slab of 2-byte elements goes with the half before it.
  static GX_INLINE int piece_column(int slab) {
    return slab * slab_columns - (is_half(slab) ? slab_columns / 2 : 0);
  }

  GX_INLINE void send_or_hold(const array<output, 32>& values, int slab) {
    static_assert(Config::held_slabs == 0 || (sizeof(output) == 2 && Fused::is_light));
    auto pieces = regroup<array<piece, sizeof(output) / 2>>(values);
    if constexpr (sizeof(output) == 4) {
      send(pieces[0], slab * slab_columns);
      if (!is_half(slab)) send(pieces[1], slab * slab_columns + slab_columns / 2);
    } else {
      piece words = pieces[0];
      GX_UNROLL
      for (int i = 0; is_half(slab) && i < 16; ++i)
        words[i] = i % 8 < 4 ? previous_[i + 4] : pieces[0][i - 4];
      previous_ = pieces[0];
      if (Config::held_slabs > 0 && slab >= first_held) {
        held_[slab - first_held] = words;
      } else {
        send(words, piece_column(slab));
      }
    }
  }

  GX_INLINE void send(piece& words, int column) {
    const uint32 buffer = staging_ + next_buffer_ * piece_bytes;
    next_buffer_ ^= 1;
    if (elect_one()) wait_for_stores<1>();
    __syncwarp();
    transfer_piece<sizeof(output), true>(buffer, words);
    fence_before_tma();
    if (elect_one())
      store_box<Config::streams>(*output_map_,
                                 {corner_.inner + column, corner_.outer, corner_.plane}, buffer);
  }

  uint32 staging_;
  int warp_;
  uint32 next_buffer_ = 0;
  piece previous_;
  array<piece, larger<Config::held_slabs, 1>> held_;
  // Where this warp's part of the tile that it finished last goes.
  const tensor_map* output_map_ = nullptr;
  coordinates corner_{0, -1, 0};
  reducer_type run_reducer_;
};

}  // namespace gx::detail::device::hopper
