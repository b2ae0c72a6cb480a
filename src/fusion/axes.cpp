#include "fusion/axes.hpp"

#include "fusion/passes.hpp"

#include <range/v3/algorithm/count_if.hpp>
#include <range/v3/algorithm/stable_sort.hpp>

#include <cstdlib>
#include <numeric>

namespace gx::detail::fusion {
namespace {

std::vector<int> axes_below(int count) {
  std::vector<int> axes(count);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

index_t written_stride(const step& work, int axis) { return work.stores[0].to.strides[axis]; }

void write_forwards(step& work) {
  for (int axis = 0; axis < work.extents.rank; ++axis) {
    if (written_stride(work, axis) >= 0) continue;
    for_each_access(work, [&](access& elements) {
      elements.offset += (work.extents[axis] - 1) * elements.strides[axis];
      elements.strides[axis] = -elements.strides[axis];
    });
  }
}

// Folds axis `outer` into the next one, if every access continues evenly from one to the other.
bool try_merge(step& work, int outer) {
  const int inner = outer + 1;
  bool even = true;
  for_each_access(work, [&](const access& elements) {
    even &= elements.strides[outer] == elements.strides[inner] * work.extents[inner];
  });
  if (!even && work.extents[outer] != 1) return false;
  work.extents[inner] *= work.extents[outer];
  std::vector<int> order = axes_below(work.extents.rank);
  order.erase(order.begin() + outer);
  select_axes(work, order);
  return true;
}

// Sorts and merges the first `count` axes. Returns how many of them are left.
int simplify_leading_axes(step& work, int count) {
  std::vector<int> order = axes_below(count);
  std::erase_if(order, [&](int axis) { return work.extents[axis] == 1; });
  ranges::stable_sort(order, std::greater{}, [&](int axis) { return written_stride(work, axis); });
  int left = int(order.size());
  for (int axis = count; axis < work.extents.rank; ++axis) order.push_back(axis);
  select_axes(work, order);
  for (int outer = left - 2; outer >= 0; --outer) left -= int(try_merge(work, outer));
  return left;
}

// Makes the axis along which most of the transposed inputs are contiguous the rows.
void choose_row_axis(step& work) {
  const auto contiguous_along = [&](int axis) {
    return ranges::count_if(work.loads, [&](const access& load) {
      return load.strides[axis] == 1 && std::abs(load.strides[work.column_axis()]) > 1;
    });
  };
  int best = work.row_axis();
  for (int axis = 0; axis < work.row_axis(); ++axis) {
    if (contiguous_along(axis) > contiguous_along(best)) best = axis;
  }
  std::vector<int> order = axes_below(work.extents.rank);
  std::swap(order[best], order[work.row_axis()]);
  select_axes(work, order);
}

void order_elementwise_axes(step& work) {
  std::vector<int> order = axes_below(simplify_leading_axes(work, work.extents.rank));
  while (order.size() < 2) order.insert(order.begin(), new_axis);
  select_axes(work, order);
  choose_row_axis(work);
}

void order_product_axes(step& work) {
  // A column-major result is the row-major result of the transposed product.
  if (work.rows() > 1 && work.columns() > 1 &&
      written_stride(work, work.row_axis()) < written_stride(work, work.column_axis())) {
    std::vector<int> order = axes_below(work.extents.rank);
    std::swap(order[work.row_axis()], order[work.column_axis()]);
    select_axes(work, order);
    std::swap(work.product->left, work.product->right);
    std::swap(work.product->left_stride, work.product->right_stride);
  }
  // Batches that share their right operand may be further rows of one product.
  const int batch_axes = simplify_leading_axes(work, work.row_axis());
  if (batch_axes > 0) try_merge(work, batch_axes - 1);
}

}  // namespace

void select_axes(step& work, const std::vector<int>& order) {
  shape extents;
  for (const int axis : order) extents.append(axis == new_axis ? 1 : work.extents[axis]);
  for_each_access(work, [&](access& elements) {
    per_axis strides{};
    for (int axis = 0; axis < extents.rank; ++axis) {
      if (extents[axis] > 1) strides[axis] = elements.strides[order[axis]];
    }
    elements.strides = strides;
  });
  work.extents = extents;
}

void order_axes(step& work) {
  write_forwards(work);
  if (work.product) {
    order_product_axes(work);
  } else {
    order_elementwise_axes(work);
  }
}

}  // namespace gx::detail::fusion
