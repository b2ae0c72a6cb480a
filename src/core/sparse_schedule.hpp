// How the entries of a sparse matrix are dealt out to warps, so that uneven rows make even work.
// It is worked out once, when the matrix is made. For BSR, entries are blocks.
//
// A row is some whole pieces and a shorter rest. The pieces are summed beforehand, each by a warp.
// No two start in the same stretch of `piece_entries`, so that stretch's number finds their sums.
// The rests of neighbouring rows are gathered into tiles.
#pragma once

#include <gx/core/shape.hpp>

#include <span>
#include <vector>

namespace gx::detail {

// Offsets and indices count blocks, and rows and columns count elements.
struct host_pattern {
  index_t rows = 0;
  index_t columns = 0;
  index_t block = 1;
  std::span<const index_t> offsets;
  std::span<const index_t> indices;
};

struct sparse_schedule {
  static constexpr int piece_entries = 256;  // and the most in a tile
  static constexpr int tile_rows = 32;
  static constexpr int tile_fields = 4;

  explicit sparse_schedule(std::span<const index_t> offsets);

  std::vector<index_t> pieces;  // the first entry of each
  std::vector<index_t> tiles;   // of each: the first row, the rows, the first entry, the entries
};

}  // namespace gx::detail
