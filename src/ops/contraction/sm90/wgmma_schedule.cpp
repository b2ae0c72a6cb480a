#include "ops/contraction/sm90/wgmma_schedule.hpp"

#include <algorithm>

namespace gx::detail::ops {
namespace {

// Of an operand that L2 can be trusted to keep.
constexpr index_t cached_bytes = index_t{12} << 20;

// Of one row of the left operand, or one column of the right one.
index_t bytes_along_depth(const fusion::step& work, const gemm_algorithm& algorithm) {
  return work.product()->depth * pieces_of(algorithm.loop) * size_of(work.product()->type());
}

}  // namespace

// If L2 holds the whole right operand, going along the rows costs no rereading and writes the
// result in the longest runs. Otherwise a band and the columns in flight with it must share L2.
int band_height(const fusion::step& work, const gemm_algorithm& algorithm, int products) {
  const gemm_tile& tile = algorithm.tile;
  // Tiles of equal depth go together, which deals them out evenly.
  if (work.product()->left.is_triangular()) return 1;
  if (work.product()->right.is_triangular()) return 1 << 30;
  const int band_rows = tile.columns > 128 ? 2048 : 1536;
  return products * work.columns() * bytes_along_depth(work, algorithm) <= cached_bytes
             ? 1
             : band_rows / (tile.rows * tile.cluster_rows);
}

// Longer runs store fewer states, but leave more of the last wave idle.
int run_length(const fusion::step& work, const gemm_algorithm& algorithm,
               const cost::machine& target) {
  if (!work.reducing() || work.product()->has_triangular()) return 1;
  const gemm_tile& tile = algorithm.tile;
  const int rows = tile.rows * tile.cluster_rows;
  const int columns = tile.columns * tile.cluster_columns;
  const index_t places = target.multiprocessors / tile.cluster_size();

  // Each tile of a run reads the same rows again, so L2 must hold those of all runs in flight.
  const index_t fewest_in_a_row =
      divide_up(places * rows * bytes_along_depth(work, algorithm), cached_bytes);
  constexpr index_t max_length = 256;  // bounds the chain of roundings
  const index_t longest =
      std::min(max_length, divide_up(work.columns(), columns * fewest_in_a_row));

  // In stages of the main loop. A tile's epilogue takes about one, and so does storing the states.
  const auto cost = [&](int length) {
    const index_t waves = divide_up(tile_count(work, rows, length * columns), places);
    return waves * (length * (divide_up(work.product()->depth, tile.depth) + 1) + 1);
  };
  int best = 1;
  for (int length = 2; length <= longest; ++length) {
    if (cost(length) <= cost(best)) best = length;
  }
  return best;
}

}  // namespace gx::detail::ops
