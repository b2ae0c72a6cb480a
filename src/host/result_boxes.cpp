#include "host/result_boxes.hpp"

#include <algorithm>

#include "fusion/parts/pieces.hpp"
#include "fusion/plan/axes.hpp"

namespace gx::detail::host {
namespace {

constexpr index_t results_in_a_box = 1 << 14;
constexpr index_t min_boxes = 32;  // Each has one thread.

}  // namespace

std::optional<result_boxes> result_boxes::of(const fusion::step& work) {
  if (!work.kind.is<fusion::reduce_term>() || work.kept_count() < min_boxes * results_in_a_box)
    return std::nullopt;
  return result_boxes(work);
}

result_boxes::result_boxes(const fusion::step& work) : whole_(work) {
  index_t room = results_in_a_box;
  for (int axis = work.column_axis(); axis >= 0; --axis) {
    lengths_[axis] = work.extents[axis];
    if (work.is_reduced(axis)) continue;
    lengths_[axis] = std::min(lengths_[axis], room);
    room /= lengths_[axis];
  }
}

index_t result_boxes::count() const {
  index_t boxes = 1;
  for (int axis = 0; axis < whole_.extents.rank; ++axis)
    boxes *= divide_up(whole_.extents[axis], lengths_[axis]);
  return boxes;
}

fusion::step result_boxes::box(index_t number) const {
  fusion::step work = whole_;
  for (int axis = work.column_axis(); axis >= 0; --axis) {
    const index_t extent = work.extents[axis];
    const index_t boxes = divide_up(extent, lengths_[axis]);
    const index_t first = number % boxes * lengths_[axis];
    work = fusion::box_of(std::move(work), axis, first, std::min(first + lengths_[axis], extent));
    number /= boxes;
  }
  renumber_results(work);
  return work;
}

}  // namespace gx::detail::host
