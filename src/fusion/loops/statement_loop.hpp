// Elementwise statements that repeat, and the plan that runs many rounds of them for each pass over
// memory.
#pragma once

#include "fusion/planner.hpp"

namespace gx::detail::fusion {

// Where an input or a store starts, in elements of one of the loop's arrays.
struct array_place {
  int array = 0;
  index_t offset = 0;
  index_t round_stride = 0;
};

struct loop_statement {
  ir::dag dag;  // with the shifts of its rolls as constants
  std::vector<array_place> inputs, stores;
  int first_scalar = 0;  // among those of a round
};

struct loop_array {
  index_t size = 0;
  bool is_result = false;  // written, and read after the loop
  bool has_memory = true;  // If not, each round must make all that it reads of it.
};

struct statement_loop {
  static constexpr std::size_t max_statements = 24;

  std::vector<loop_statement> statements;
  std::vector<loop_array> arrays;  // No two overlap.
  int scalars_per_round = 0;       // 0 if every round has the same
};

// Whether a loop could have this statement, as far as its operations tell.
bool may_be_swept(const ir::dag& source);

// Its inputs are the loop's arrays, and its outputs those that are results. Nothing unless every
// statement reads the written arrays only near the points that it writes.
std::optional<plan> make_sweep_plan(const statement_loop& loop, index_t rounds,
                                    const options& chosen);

}  // namespace gx::detail::fusion
