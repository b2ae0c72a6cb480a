// The sum of a product of arrays, over every label that its result lacks.
#pragma once

#include <string>

#include "runtime/recording/term.hpp"

namespace gx::detail::terms {

// Each axis has a character. Equal ones have equal extents, unless one of those is 1.
struct labelled {
  blas_argument array;
  std::string labels;
};

// Multiplies two arrays at a time, in the cheapest order.
term contract(std::span<const labelled> operands, const std::string& result);

}  // namespace gx::detail::terms
