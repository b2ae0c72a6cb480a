// The launches for a step with a sparse product.
#pragma once

#include "ops/reduce/reduction.hpp"

namespace gx::detail::ops {

// A new temporary of `whole`, if any row is long enough to have pieces.
std::optional<fusion::access> allocate_piece_sums(fusion::plan& whole, const fusion::step& work);
launch sparse_pieces_launch(const fusion::plan& whole, const fusion::step& work,
                            const fusion::access& piece_sums);

// If the step reduces, this allocates `partials`.
launch sparse_launch(fusion::plan& whole, const fusion::step& work, const architecture& target,
                     const std::optional<fusion::access>& piece_sums, partial_states& partials);

}  // namespace gx::detail::ops
