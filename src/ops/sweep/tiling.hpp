// How a sweep is divided among launches, blocks and threads, and how long that takes.
#pragma once

#include "ops/sweep/tile_shape.hpp"

namespace gx::detail::ops {

// Along one axis, for one launch.
struct tile_spacing {
  index_t count = 1;
  index_t margin = 0;  // before the points that a tile stores
  index_t useful = 0;  // so many
  index_t first = 0;   // of those, in the first tile. The outer tiles also store all that is left.
};

class sweep_tiling {
 public:
  struct choice {
    tile_shape shape;
    index_t launches = 0;
    cost::estimate time{std::numeric_limits<double>::infinity()};
  };

  sweep_tiling(const fusion::sweep_term& term, const cost::machine& target, index_t most_rounds);

  // Its time is infinite if no tile can hold a round.
  choice fastest(bool marches) const;

  // Some `useful` is not positive if the tile is too small.
  std::array<tile_spacing, grid_rank> spacing(const tile_shape& shape, index_t rounds) const;
  // Whether a block could overwrite what another has yet to load. The fields then go back and forth
  // between their arrays and temporaries, in an even number of launches.
  bool needs_copies(const tile_shape& shape, index_t rounds) const;

 private:
  // How far wrong values have crept in from either end of a tile.
  using reach = std::array<std::pair<index_t, index_t>, grid_rank>;
  struct patch_needs;

  void follow_wrong_values(index_t rounds);
  patch_needs needs_of(const tile_shape& shape) const;
  tile_spacing segments(const tile_shape& shape, index_t margin, index_t tiles_across) const;
  index_t lag_of(const tile_shape& shape) const;
  cost::demand demand_of(const tile_shape& shape, const patch_needs& needs, index_t launches) const;
  void try_launches(choice& best, const tile_shape& shape, const patch_needs& needs,
                    index_t rounds) const;
  void try_teams(choice& best, tile_shape shape) const;

  const fusion::sweep_term& term_;
  const cost::machine& target_;
  index_t most_rounds_;
  std::vector<reach> reaches_;  // after each number of rounds, as far as that can matter
  std::array<bool, grid_rank> is_periodic_{};
};

}  // namespace gx::detail::ops
