// Whether two windows can share a byte.
#pragma once

#include <gx/detail/window.hpp>

#include "fusion/tape.hpp"

namespace gx::detail {

struct byte_range {
  index_t begin;
  index_t length;
};

// The addresses that a window covers, leaving out the axes whose strides are multiples of `period`.
byte_range bytes_of(const window& elements, index_t period = 0);

// Errs only toward `possible`. It goes by addresses, so it sees through separate wraps.
fusion::overlap overlap_of(const window& a, const window& b);

}  // namespace gx::detail
