// Sums and products on the host, where it is faster to merge rows than to sort all the terms.
#pragma once

#include "sparse/pattern.hpp"

namespace gx::detail {

// The format is a CSR one, and the operands are on one host.
sparse_matrix merged_sum(const sparse_format& format, const sparse_matrix& a,
                         const sparse_matrix& b, bool subtracts);
sparse_matrix merged_product(const sparse_format& format, const sparse_matrix& a,
                             const sparse_matrix& b);

}  // namespace gx::detail
