#include "ir/shifts.hpp"

#include <algorithm>
#include <cmath>

namespace gx::detail::ir {

std::optional<per_axis> small_shift(index_t distance, const per_axis& strides) {
  constexpr index_t max_places = 32;
  per_axis shift{};
  for (per_axis left = strides; distance != 0;) {
    index_t& longest = *std::max_element(left.begin(), left.end());
    if (longest <= 0) return std::nullopt;
    const index_t places = std::llround(double(distance) / double(longest));
    if (std::abs(places) > max_places) return std::nullopt;
    shift[&longest - left.data()] = places;
    distance -= places * longest;
    longest = 0;
  }
  return shift;
}

}  // namespace gx::detail::ir
