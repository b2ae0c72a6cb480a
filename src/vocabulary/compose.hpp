// What the vocabulary's functions share. Each is a formula of terms, for any type and rank.
#pragma once

#include <gx/core/error.hpp>
#include <gx/indexing.hpp>

#include <fmt/format.h>

#include "runtime/recording/term.hpp"

namespace gx::detail::terms {

inline composed finished(const term& value) { return {value.shared(), value.extents()}; }

// For a product of extents that a user has chosen, which checked_extents refuses if too large.
inline index_t saturated_product(index_t a, index_t b) {
  index_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? std::numeric_limits<index_t>::max() : product;
}

// With axes of extent 1 in front.
inline term of_rank(term value, int rank) {
  while (value.rank() < rank) value = value.expanded(0);
  return value;
}

// How many elements of an ascending vector come before each value, or with `right`, not after it.
term rank_among(const term& sorted, const term& values, matrix_side side);

}  // namespace gx::detail::terms
