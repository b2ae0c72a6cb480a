#include "runtime/memory/overlap.hpp"

#include <boost/container/static_vector.hpp>

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "runtime/memory/storage.hpp"

namespace gx::detail {
namespace {

// The sums that have from 0 to some number of each of several strides.
class stride_sums {
 public:
  void add_axes_of(const window& elements) {
    for (int axis = 0; axis < elements.where.extents.rank; ++axis) {
      const index_t stride = std::abs(elements.where.strides[axis]) * size_of(elements.type);
      const index_t count = elements.where.extents[axis] - 1;
      if (stride == 0 || count == 0) continue;
      auto place = std::find_if(terms_.begin(), terms_.end(),
                                [&](const term& each) { return each.stride >= stride; });
      if (place == terms_.end() || place->stride != stride) place = terms_.insert(place, {stride});
      place->count += count;
    }
  }

  // Whether a sum may lie in [low, high].
  bool may_reach(index_t low, index_t high, search_effort effort) {
    index_t reach = 0;
    index_t divisor = 0;
    for (term& each : terms_) {
      each.reach_below = std::exchange(reach, reach + each.stride * each.count);
      each.divisor = divisor = std::gcd(divisor, each.stride);
    }
    tries_left_ = index_t(effort);
    return search(terms_.size(), low, high);
  }

 private:
  struct term {
    index_t stride = 0;
    index_t count = 0;
    index_t reach_below = 0;  // the largest sum of the smaller strides
    index_t divisor = 0;      // of this stride and the smaller ones
  };

  // With only the first `used` terms. The largest stride goes first: it leaves the fewest choices.
  bool search(std::size_t used, index_t low, index_t high) {
    if (used == 0) return low <= 0 && high >= 0;
    const auto& [stride, count, reach_below, divisor] = terms_[used - 1];
    if (high / divisor * divisor < low) return false;
    const index_t fewest = divide_up(std::max<index_t>(low - reach_below, 0), stride);
    for (index_t taken = fewest; taken <= std::min(count, high / stride); ++taken) {
      if (--tries_left_ < 0 || search(used - 1, low - taken * stride, high - taken * stride))
        return true;
    }
    return false;
  }

  boost::container::static_vector<term, 2 * max_rank> terms_;  // by rising stride
  index_t tries_left_ = 0;
};

}  // namespace

byte_range bytes_of(const window& elements) {
  const index_t size = size_of(elements.type);
  const auto [first, last] = span_of(elements.where);
  return {reinterpret_cast<std::intptr_t>(elements.base) + first * size, (last - first + 1) * size};
}

ir::overlap overlap_of(const window& a, const window& b, search_effort effort) {
  const auto is_allocated = [](const window& elements) {
    return elements.owner && elements.owner->memory() != nullptr;
  };
  if (a.owner != b.owner && is_allocated(a) && is_allocated(b)) return ir::overlap::none;
  const byte_range first = bytes_of(a);
  const byte_range second = bytes_of(b);
  if (first.begin + first.length <= second.begin || second.begin + second.length <= first.begin ||
      a.where.extents.size() == 0 || b.where.extents.size() == 0) {
    return ir::overlap::none;
  }
  if (a.data() == b.data() && size_of(a.type) == size_of(b.type)) return ir::overlap::same_start;
  // They share a byte if steps up from a's lowest byte and steps down from b's highest meet.
  stride_sums steps;
  steps.add_axes_of(a);
  steps.add_axes_of(b);
  const index_t distance = second.begin + second.length - 1 - first.begin;
  const index_t within_elements = size_of(a.type) - 1 + size_of(b.type) - 1;
  return steps.may_reach(distance - within_elements, distance, effort) ? ir::overlap::possible
                                                                       : ir::overlap::none;
}

bool may_overlap(const window& a, const window& b) {
  return overlap_of(a, b, search_effort::to_refuse) != ir::overlap::none;
}

}  // namespace gx::detail
