// What the candidates for maps share.
#pragma once

#include "ops/codegen/functor.hpp"
#include "ops/family.hpp"

namespace gx::detail::ops {

// Whether it is contiguous along the rows, and not along the columns.
bool is_transposed(const fusion::step& work, const fusion::access& load);

// Launches the linear kernel, with so many rows and runs of packs for each thread.
command linear_command(const fusion::buffer_table& memory, const fusion::step& work, int rows,
                       int runs, const pack_widths& widths);

// Threads past the edges of a tile load nothing.
cost::demand in_tiles(cost::demand asked, const cost::machine& target, index_t tiles, int threads,
                      double threads_on_a_multiprocessor = 2048);

// Copies small operands into a better layout first.
std::optional<candidate> after_tidying(const request& wanted);
std::optional<candidate> dealt_map(const request& wanted);
std::optional<candidate> joined_rows(const request& wanted);
std::optional<candidate> transposing_map(const request& wanted);
std::optional<candidate> shifted_windows(const request& wanted);

}  // namespace gx::detail::ops
