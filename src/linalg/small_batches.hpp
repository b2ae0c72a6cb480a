// Decompositions of many small matrices. Each takes less time in the host's LAPACK than a launch or
// a plan would, so the whole batch goes there at once.
#pragma once

#include "linalg/factorisations.hpp"

namespace gx::detail::linalg::small_batch {

// These take and give one batch axis.

// Not if a matrix might need scaling, or an error that names it.
bool suits(const window& matrices);

windows qr(const window& matrices, factor_size size);
windows eigh(const window& matrices, triangle_part part, bool wants_vectors);
windows svd(const window& matrices, std::optional<factor_size> size);

}  // namespace gx::detail::linalg::small_batch
