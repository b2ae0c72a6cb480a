#include "runtime/overlap.hpp"

#include <cstdlib>

#include "runtime/storage.hpp"

namespace gx::detail {

byte_range bytes_of(const window& elements, index_t period) {
  const index_t size = size_of(elements.type);
  layout where = elements.where;
  for (index_t& stride : where.strides) {
    if (period != 0 && stride * size % period == 0) stride = 0;
  }
  const auto [first, last] = span_of(where);
  return {reinterpret_cast<std::intptr_t>(elements.base) + first * size, (last - first + 1) * size};
}

namespace {

// Columns of a matrix, and blocks side by side, are apart modulo the length of a row.
bool interleave(const window& a, const window& b) {
  for (int axis = 0; axis < a.where.extents.rank; ++axis) {
    const index_t period = std::abs(a.where.strides[axis]) * size_of(a.type);
    if (period == 0) continue;
    const byte_range first = bytes_of(a, period);
    const byte_range second = bytes_of(b, period);
    const index_t distance = ((second.begin - first.begin) % period + period) % period;
    if (distance >= first.length && distance + second.length <= period) return true;
  }
  return false;
}

}  // namespace

fusion::overlap overlap_of(const window& a, const window& b) {
  const auto is_allocated = [](const window& elements) {
    return elements.owner && elements.owner->memory() != nullptr;
  };
  if (a.owner != b.owner && is_allocated(a) && is_allocated(b)) return fusion::overlap::none;
  const byte_range first = bytes_of(a);
  const byte_range second = bytes_of(b);
  if (first.begin + first.length <= second.begin || second.begin + second.length <= first.begin ||
      a.where.extents.size() == 0 || b.where.extents.size() == 0) {
    return fusion::overlap::none;
  }
  if (a.data() == b.data() && size_of(a.type) == size_of(b.type))
    return fusion::overlap::same_start;
  return interleave(a, b) || interleave(b, a) ? fusion::overlap::none : fusion::overlap::possible;
}

bool may_overlap(const window& a, const window& b) {
  return overlap_of(a, b) != fusion::overlap::none;
}

}  // namespace gx::detail
