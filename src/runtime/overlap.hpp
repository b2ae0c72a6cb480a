// Whether two windows can share a byte.
#pragma once

#include <gx/detail/window.hpp>

#include "fusion/tape.hpp"

namespace gx::detail {

// Errs only toward `possible`. It goes by addresses, so it sees through separate wraps.
fusion::overlap overlap_of(const window& a, const window& b);

}  // namespace gx::detail
