// What the families share whose steps may reduce.
#pragma once

#include "ops/codegen/packs.hpp"
#include "ops/family.hpp"

namespace gx::detail::ops {

inline constexpr int block_threads = 256;

// The bytes in one pack of the widest input that moves in packs, or 0 if none does.
int packed_input_bytes(const fusion::buffer_table& memory, const fusion::step& work, int width);

// What streaming asks of the caches if all inputs are broadcast. Each is then read again at each
// index, mostly from the nearest cache.
double repeated_bytes(const fusion::step& work);

// How many neighbours in a row a thread of a reduction takes in one access.
int pack_width(const fusion::buffer_table& memory, const fusion::step& work);

// The same or better, for a skeleton that can skew its packs.
pack_widths packs_along_rows(const fusion::buffer_table& memory, const fusion::step& work);

// Whether a load reads memory, and at least a byte for each index of the step.
bool is_whole(const fusion::step& work, const fusion::access& load);

// Whether they are, and also follow each other closely in memory.
bool has_rows_shorter_than(int bytes, const fusion::step& work);

// How many threads hold a row between them: a power of two.
index_t team_for_row(index_t packs, int packs_per_thread);

// The smallest team that holds a row, and how many packs each member then has.
struct row_share {
  index_t team;
  int runs;
};
row_share tightest_share(index_t packs, int least_team, int most_runs);

// While one wave of threads can do a step, it takes no longer with some of them idle. Teams then
// come in a few sizes, so that lengths that change from call to call need few kernels. This is the
// largest such team, of at most `limit`, or 0.
int roomy_team(index_t teams, int limit, const cost::machine& target);

// How many rounds of reductions the step has.
int rounds_of(const fusion::step& work);

// In registers.
int bytes_in_states(const fusion::step& work);
// At least the size of the tuple of states, whose empty end takes a word of its own.
int state_bytes(const fusion::step& work);

// The states that a kernel leaves for finish() when several of its blocks share a result.
struct partial_states {
  fusion::access buffer;
  index_t per_result = 0;  // 0 if the kernel finishes its results itself

  // A new temporary.
  static partial_states allocate(fusion::buffer_table& memory, const fusion::step& work,
                                 index_t per_result);
  void add_to(argument_block& arguments, use how = use::write) const;
};

// Adds the kernel that combines the states, if there are any.
void finish(emitter& out, const fusion::step& work, const partial_states& partials);
// Of writing the states, and of that kernel.
cost::estimate finishing_time(const fusion::step& work, index_t per_result,
                              const cost::machine& target);

candidates streaming_reductions(const request& wanted);
candidate resident_reduction(const request& wanted);
std::optional<candidate> dealt_reduction(const request& wanted);
candidates tiled_reductions(const request& wanted);
candidates sliding_reductions(const request& wanted);

// Candidates that cover the next step too. It reduces the columns of the same matrix, or uses the
// results on their own long rows.
std::optional<candidate> chained_reduction(const request& wanted);
candidates trailing_passes(const request& wanted);
// The same for a step that reduces the other axis of the same matrix, and does not use the results.
std::optional<candidate> crossed_reductions(const request& wanted);

}  // namespace gx::detail::ops
