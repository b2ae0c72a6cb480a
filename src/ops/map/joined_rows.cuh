// A map whose pieces each give a few elements of every row. A block computes each piece of some
// rows as a map of its own, joins them in shared memory, and writes whole rows in packs.
//
// Config: threads, shared_bytes, and `pieces`, a tuple, with their count.
#pragma once

#include "ops/device/fused.cuh"

namespace gx::detail::device {

// Each thread takes at most `Packs` packs of `Width` elements.
template <class Fused, int Packs, int Width>
struct joined_piece {
  using index = typename Fused::index;
  static constexpr int packs = Packs, width = Width;

  fused_arguments<Fused> fused;
  int64 first, length;  // within a row
  int64 reciprocal;     // 2^31 / length, rounded up

  // For the pack that starts at this element of the piece.
  GX_INLINE auto inputs_at(int64 element) const {
    const patch<Fused, 1, 1, Width> where{numbered_position<Width>(fused, index(element) / Width)};
    return with_indices<Fused::input_count>(
        [&](auto... input) { return tuple_of(load<input.value>(fused, where)...); });
  }

  template <class Inputs>
  GX_INLINE auto values_from(const Inputs& inputs) const {
    return with_indices<Fused::input_count>(
        [&](auto... input) { return evaluate<Width>(fused, get<input.value>(inputs)...).first; });
  }

  GX_INLINE uint32 place_in_tile(uint32 element, uint32 row_length) const {
    const auto row = uint32(uint64(2 * element) * uint32(reciprocal) >> 32);
    return element + uint32(first) + row * (row_length - uint32(length));
  }
};

template <class Config, class T>
struct joined_rows_kernel {
  using pack = chunk<16>;
  static constexpr int threads = Config::threads;
  static constexpr int min_blocks = 1;
  static constexpr int shared_bytes = Config::shared_bytes;
  static constexpr uint32 per_pack = sizeof(pack) / sizeof(T);

  struct arguments {
    T* to;
    int64 rows, row_length, tile_rows;
    typename Config::pieces pieces;
  };

  // A gap after every eight packs spreads a column of the tile over the banks.
  static GX_INLINE T& slot(uint32 place) {
    return reinterpret_cast<T*>(shared_memory())[place + place / (8 * per_pack) * per_pack];
  }

  template <class Piece>
  static GX_INLINE uint32 start_of_pack(int number) {
    return (number * threads + thread_index()) * Piece::width;
  }

  // A thread with nothing left repeats the last pack, so that no branch comes between the loads.
  template <class Piece>
  static GX_INLINE auto load_piece(const Piece& piece, int64 first_row, uint32 rows) {
    const uint32 last = rows * uint32(piece.length) - Piece::width;
    array<decltype(piece.inputs_at(0)), Piece::packs> inputs;
    GX_UNROLL
    for (int i = 0; i < Piece::packs; ++i) {
      const uint32 start = start_of_pack<Piece>(i);
      inputs[i] = piece.inputs_at(first_row * piece.length + (start < last ? start : last));
    }
    return inputs;
  }

  template <class Piece, class Inputs>
  static GX_INLINE void place_piece(const Piece& piece, const Inputs& inputs, uint32 rows,
                                    uint32 row_length) {
    GX_UNROLL
    for (int i = 0; i < Piece::packs; ++i) {
      const uint32 start = start_of_pack<Piece>(i);
      if (start >= rows * uint32(piece.length)) continue;
      const auto values = piece.values_from(inputs[i]);
      GX_UNROLL
      for (int j = 0; j < Piece::width; ++j)
        slot(piece.place_in_tile(start + j, row_length)) = values[j];
    }
  }

  static GX_INLINE void write_tile(T* to, uint32 size) {
    for (uint32 place = thread_index() * per_pack; place + per_pack <= size;
         place += threads * per_pack)
      *reinterpret_cast<pack*>(to + place) = reinterpret_cast<const pack&>(slot(place));
    if (const uint32 place = size - size % per_pack + thread_index(); place < size)
      to[place] = slot(place);
  }

  static GX_INLINE void run(const arguments& all) {
    const int64 first_row = block_index() * all.tile_rows;
    const int64 left = all.rows - first_row;
    const auto rows = uint32(left < all.tile_rows ? left : all.tile_rows);
    let_next_kernel_start();
    wait_for_previous_kernel();

    const auto inputs = with_indices<Config::piece_count>([&](auto... piece) {
      return tuple_of(load_piece(get<piece.value>(all.pieces), first_row, rows)...);
    });
    for_each_index<Config::piece_count>([&](auto piece) {
      place_piece(get<piece.value>(all.pieces), get<piece.value>(inputs), rows, all.row_length);
    });
    synchronize_block();
    write_tile(all.to + first_row * all.row_length, rows * uint32(all.row_length));
  }
};

}  // namespace gx::detail::device
