// How a sweep is divided among launches, blocks and threads, and how long that takes.
#pragma once

#include <map>

#include "ops/family.hpp"

namespace gx::detail::ops {

using fusion::grid_point, fusion::grid_rank;

// What is compiled in.
struct tile_shape {
  grid_point team{};   // of threads
  grid_point patch{};  // of the points of each
  bool holds_operands = false;
  int resident = 1;  // blocks on a multiprocessor
  // If the tile marches: along this axis, with so many rounds in its pipeline.
  int axis = -1;
  index_t depth = 0;

  bool marches() const { return axis >= 0; }
  int threads() const { return int(team[0] * team[1] * team[2]); }
  int points() const { return int(patch[0] * patch[1] * patch[2]); }
  // Whether the operand stays in registers.
  bool holds(const fusion::grid_operand& operand) const {
    return holds_operands && operand.round_stride == 0 && operand.where.elements.touches_memory();
  }
};

// Along one axis, for one launch.
struct tile_spacing {
  index_t count = 1;
  index_t margin = 0;  // before the points that a tile stores
  index_t useful = 0;  // so many
  index_t first = 0;   // of those, in the first tile. The outer tiles also store all that is left.
};

// The points that a thread has for one stage, among which its patch starts at `centre`.
struct stage_window {
  grid_point extents{}, centre{};

  index_t size() const { return extents[0] * extents[1] * extents[2]; }
};

stage_window window_of(const fusion::sweep_stage& stage, const tile_shape& shape);

// What the threads show each other before one stage.
struct stage_exchange {
  std::map<int, std::uint64_t> borders;  // by field, with a bit for each point of the window
  int bytes = 0;                         // of each thread
  int moved_words = 0;                   // to and from shared memory, by each thread
};

stage_exchange exchange_of(const fusion::sweep_term& term, const fusion::sweep_stage& stage,
                           const tile_shape& shape);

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
