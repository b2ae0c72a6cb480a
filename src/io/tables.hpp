// Tables of numbers in text, such as CSV. Errors give only the cause.
#pragma once

#include <gx/io.hpp>

#include "io/file_contents.hpp"

namespace gx::detail::table {

// A space stands for any run of blanks.
window read(std::string_view text, char separator, index_t skip_lines, dtype type, int rank);
file_contents format(const window& source, char separator);

}  // namespace gx::detail::table
