// The tiles of dealing.cuh, for maps and reductions.
#pragma once

#include "ops/map/map.hpp"

namespace gx::detail::ops {

// As in dealing.cuh, with the step's axes in its order.
struct dealing_shape {
  fusion::step work;
  int layers = 1;
  bool reads_layers_first = false;
  bool writes_layers_first = false;
  std::uint64_t dealt = 0;
  bool deals_results = false;
  int bytes = 0;  // of the widest element that is dealt
  int tile_rows = 0;
  int tile_columns = 0;
  int threads_in_layer = 0;

  int threads() const { return threads_in_layer * layers; }
  index_t tiles() const { return tile_count(work, tile_rows, tile_columns) / layers; }
  int pitch() const;
  int shared_bytes() const { return tile_rows * pitch() * bytes; }
  // Such as "32x64x1 elements a block".
  std::string summary() const;
  // What dealt_tiles wants in the config.
  std::string config() const;
  // With the work of dealing, and threads past the edges that load nothing.
  cost::demand demand(const request& wanted) const;
};

// Tiles in which neighbouring threads compute neighbouring elements of `lead`, if some large input
// lies otherwise.
std::optional<dealing_shape> dealing_for(const fusion::step& work, const fusion::access& lead);

}  // namespace gx::detail::ops
