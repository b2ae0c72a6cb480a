// The Matrix Market format. Errors give the line and the cause: the caller knows the file's name.
#pragma once

#include <gx/detail/sparse_matrix.hpp>

#include "io/file_contents.hpp"

namespace gx::detail::matrix_market {

// A vector is read from a single row or column.
window read_dense(std::string_view whole, dtype type, int rank);
sparse_matrix read_sparse(std::string_view whole, const sparse_format& format);

file_contents format(const window& source);
file_contents format(const sparse_matrix& source);

}  // namespace gx::detail::matrix_market
