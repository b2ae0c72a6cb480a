// Files that gx does not read, which people pass to gx::load all the same.
#pragma once

#include <string_view>

namespace gx::detail {

// Enough of a file's start to tell what it is.
inline constexpr std::size_t telling_bytes = 4096;

// Throws io_error, with the format's name and what to do, if it knows the format by the file's
// start or else by its ending, such as ".json". Whatever starts as a .mtx file does is left alone.
void refuse_foreign_format(std::string_view start, std::string_view ending);

bool starts_as_matrix_market(std::string_view start);

}  // namespace gx::detail
