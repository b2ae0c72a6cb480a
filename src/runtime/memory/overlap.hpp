// Whether two windows can share a byte.
#pragma once

#include <gx/detail/window.hpp>

#include "ir/dag.hpp"

namespace gx::detail {

struct byte_range {
  index_t begin;
  index_t length;
};

// From the lowest address of a window to its highest.
byte_range bytes_of(const window& elements);

// How many cases a search may try before it gives up. The slices of one matrix take a handful,
// unless one is a diagonal.
enum class search_effort : index_t {
  to_plan = 1 << 10,    // where giving up costs a copy
  to_refuse = 1 << 24,  // where it is an error
};

// Exact, unless the search gives up, and then `possible`. It goes by addresses, so it sees through
// separate wraps.
ir::overlap overlap_of(const window& a, const window& b,
                       search_effort effort = search_effort::to_plan);

}  // namespace gx::detail
