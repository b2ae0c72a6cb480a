// The banner and the size line of a Matrix Market file.
#pragma once

#include "io/matrix_market/text_lines.hpp"

namespace gx::detail::matrix_market {

enum class field : std::uint8_t { real, complex, integer, pattern };
enum class symmetry : std::uint8_t { general, symmetric, skew, hermitian };

struct header {
  bool is_vector = false;  // whose lines have no column
  bool is_array = false;   // whose lines have no indices at all
  field values{};
  symmetry mirror{};
  index_t rows = 0;
  index_t columns = 1;
  index_t entries = 0;  // lines, for a coordinate file
};

header read_header(text_lines& text);

}  // namespace gx::detail::matrix_market
