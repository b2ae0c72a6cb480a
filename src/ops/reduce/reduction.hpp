// The launches for a step with reductions.
#pragma once

#include "cost/machine.hpp"
#include "ops/codegen/command.hpp"

namespace gx::detail::ops {

inline constexpr int block_threads = 256;

// How many neighbours in a row a thread of a reduction takes in one access.
int pack_width(const fusion::plan& whole, const fusion::step& work);

// How many threads hold a row between them: a power of two.
index_t team_for_row(index_t packs, int packs_per_thread);

// At least the size of the tuple of states, whose empty end takes a word of its own.
int state_bytes(const fusion::step& work);

// The states that a kernel leaves for finishing_launch when several of its blocks share a result.
struct partial_states {
  fusion::access buffer;
  index_t per_result = 0;  // 0 if the kernel finishes its results itself

  // A new temporary of `whole`.
  static partial_states allocate(fusion::plan& whole, const fusion::step& work, index_t per_result);
  void add_to(argument_block& arguments) const;
};

// How many blocks should share each result of a step without a product.
index_t reduction_splits(const fusion::plan& whole, const fusion::step& work,
                         const architecture& target);

launch reduction_launch(const fusion::plan& whole, const fusion::step& work,
                        const partial_states& partials);
launch finishing_launch(const fusion::plan& whole, const fusion::step& work,
                        const partial_states& partials);

}  // namespace gx::detail::ops
