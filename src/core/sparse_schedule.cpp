#include "core/sparse_schedule.hpp"

namespace gx::detail {

sparse_schedule::sparse_schedule(std::span<const index_t> offsets) {
  const index_t rows = std::ssize(offsets) - 1;
  for (index_t row = 0, end = 0; row < rows; row = end) {
    index_t first = offsets[row];
    for (; offsets[row + 1] - first >= piece_entries; first += piece_entries)
      pieces.push_back(first);
    // A row with pieces has its tile to itself, so that the whole warp adds them up.
    const auto joins = [&](index_t next) {
      return first == offsets[row] && next < rows && next - row < tile_rows &&
             offsets[next + 1] - first <= piece_entries &&
             offsets[next + 1] - offsets[next] < piece_entries;
    };
    for (end = row + 1; joins(end);) ++end;
    tiles.insert(tiles.end(), {row, end - row, first, offsets[end] - first});
  }
}

}  // namespace gx::detail
