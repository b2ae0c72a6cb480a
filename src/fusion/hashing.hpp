// Hashes of the planner's plain values.
#pragma once

#include <gx/core/shape.hpp>

#include <boost/container_hash/hash.hpp>

namespace gx::detail::fusion {

template <class... Values>
std::size_t hash_of(const Values&... values) {
  std::size_t seed = 0;
  (boost::hash_combine(seed, values), ...);
  return seed;
}

}  // namespace gx::detail::fusion
