// A sweep's tile, and what each of its threads needs of the others in a stage.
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

// The points that a thread has for one stage, among which its patch starts at `centre`.
struct stage_window {
  grid_point extents{}, centre{};

  index_t ahead(int axis) const { return extents[axis] - 1 - centre[axis]; }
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

// For each point of a marching patch, what a stage keeps from one step to the next.
int words_in_window(const fusion::sweep_term& term, const fusion::sweep_stage& stage,
                    const tile_shape& shape);

// In registers.
inline int words_of(dtype type) { return std::max(size_of(type) / 4, 1); }

}  // namespace gx::detail::ops
