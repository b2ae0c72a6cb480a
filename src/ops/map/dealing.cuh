// Maps of any layouts. A block reads a tile of some inputs with its threads down the rows, and
// deals it out along the columns through shared memory. If an operand is contiguous along a short
// axis, that axis is the last of the batches, and a tile has all of its `layers`.
//
// Config: tile_rows, tile_columns, layers, threads_in_layer, pitch, tile_bytes, dealt (a bit for
// each input), reads_layers_first, writes_layers_first, and deals_results, with which a gather is
// computed as the tile is read, and only its results are dealt.
#pragma once

#include "ops/device/fused.cuh"

namespace gx::detail::device {

template <class Config, class Fused>
struct dealt_tiles {
  static constexpr int in_layer = Config::threads_in_layer;
  static constexpr int threads = in_layer * Config::layers;

  template <int Input>
  static constexpr bool is_dealt = (Config::dealt >> Input & 1) != 0;
  template <int Input>
  static constexpr bool is_read_down = Config::deals_results || is_dealt<Input>;

  // Where a thread works within a tile, as it reads or as it writes.
  template <bool Reads>
  struct seat {
    static constexpr int down = Reads ? smaller<Config::tile_rows, in_layer>
                                      : in_layer / smaller<Config::tile_columns, in_layer>;
    static constexpr int across = in_layer / down;
    static constexpr bool layers_first =
        Reads ? Config::reads_layers_first : Config::writes_layers_first;
    using share = patch<Fused, Config::tile_rows / down, Config::tile_columns / across, 1>;

    uint32 thread = thread_index();
    uint32 layer = layers_first ? thread % Config::layers : thread / in_layer;
    uint32 number = layers_first ? thread / Config::layers : thread % in_layer;
    uint32 row = Reads ? number % down : number / across;
    uint32 column = Reads ? number / down : number % across;

    GX_INLINE share in(position<Fused> tile) const {
      if constexpr (Config::layers > 1) tile.batch[Fused::rank - 3] = layer;
      tile.row += row;
      tile.column += column;
      return {tile, down, across};
    }

    template <class T>
    GX_INLINE T& slot(int element) const {
      const share within{{}, down, across};
      const uint32 own_column = column + within.columns_to(element);
      const uint32 place = Config::writes_layers_first ? own_column * Config::layers + layer
                                                       : layer * Config::tile_columns + own_column;
      return reinterpret_cast<T*>(
          shared_memory())[(row + within.rows_to(element)) * Config::pitch + place];
    }
  };

  template <class T, int Size>
  static GX_INLINE void deal(array<T, Size>& values) {
    synchronize_block();
    GX_UNROLL
    for (int i = 0; i < Size; ++i) seat<true>().template slot<T>(i) = values[i];
    synchronize_block();
    GX_UNROLL
    for (int i = 0; i < Size; ++i) values[i] = seat<false>().template slot<T>(i);
  }

  // Every input, for the seats in which the threads compute.
  static GX_INLINE auto load_tile(const fused_arguments<Fused>& fused,
                                  const position<Fused>& tile) {
    auto inputs = with_indices<Fused::input_count>([&](auto... input) {
      return tuple_of(load<input.value>(fused, seat<is_read_down<input.value>>().in(tile))...);
    });
    for_each_index<Fused::input_count>([&](auto input) {
      if constexpr (is_dealt<input.value>) deal(get<input.value>(inputs));
    });
    return inputs;
  }
};

template <class Config, class Fused>
struct dealing_kernel : dealt_tiles<Config, Fused> {
  using arguments = fused_arguments<Fused>;
  using index = typename Fused::index;
  using tiles = dealt_tiles<Config, Fused>;
  using seat = typename tiles::template seat<false>;
  static constexpr int min_blocks = 1;
  static constexpr int shared_bytes = Config::tile_bytes;

  static GX_INLINE void run(const arguments& fused) {
    const index across = divide_up<index>(fused.columns(), Config::tile_columns);
    const index down = divide_up<index>(fused.rows(), Config::tile_rows);
    const index line = index(block_index()) / across;
    position<Fused> tile{
        {}, line % down * Config::tile_rows, index(block_index()) % across * Config::tile_columns};
    if constexpr (Fused::rank > 2) tile.set_batch(fused, line / down * Config::layers);
    let_next_kernel_start();
    wait_for_previous_kernel();

    const auto inputs = tiles::load_tile(fused, tile);
    auto results = with_indices<Fused::input_count>([&](auto... input) {
      return evaluate<seat::share::size>(fused, get<input.value>(inputs)...);
    });
    for_each_index<Fused::output_count>([&](auto output) {
      if constexpr (Config::deals_results) tiles::deal(get<output.value>(results));
      store<output.value>(fused, seat().in(tile), get<output.value>(results));
    });
  }
};

}  // namespace gx::detail::device
