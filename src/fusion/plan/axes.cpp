#include "fusion/plan/axes.hpp"

#include "cost/machine.hpp"
#include "fusion/plan/layouts.hpp"

#include <range/v3/algorithm/count_if.hpp>
#include <range/v3/algorithm/stable_sort.hpp>

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <numeric>
#include <span>

namespace gx::detail::fusion {
namespace {

std::vector<int> axes_below(int count) {
  std::vector<int> axes(count);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

index_t written_stride(const step& work, int axis) {
  return std::abs(work.stores[0].to.strides[axis]);
}

void write_forwards(step& work) {
  for (int axis = 0; axis < work.extents.rank; ++axis) {
    if (work.stores[0].to.strides[axis] >= 0) continue;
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
  for_each_access(work,
                  [&](const access& elements) { even &= continues_along(work, elements, outer); });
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
    return ranges::count_if(work.loads,
                            [&](const access& load) { return work.crosses_along(load, axis); });
  };
  int best = work.row_axis();
  for (int axis = 0; axis < work.row_axis(); ++axis) {
    if (contiguous_along(axis) > contiguous_along(best)) best = axis;
  }
  std::vector<int> order = axes_below(work.extents.rank);
  std::swap(order[best], order[work.row_axis()]);
  // Sectors that two tiles share stay in the cache if those tiles run close together, whether they
  // are neighbours in what is read or in what is written.
  const auto shortest_stride = [&](int axis) {
    index_t shortest = written_stride(work, axis);
    for (const access& load : work.loads) {
      if (load.touches_memory() && load.strides[axis] != 0)
        shortest = std::min(shortest, std::abs(load.strides[axis]));
    }
    return shortest;
  };
  ranges::stable_sort(order.begin(), order.end() - 2, std::greater{}, shortest_stride);
  select_axes(work, order);
}

axis_set reduced_axes(const step& work) {
  axis_set axes = 0;
  for (int axis = 0; axis < work.extents.rank; ++axis)
    axes |= axis_set(work.is_reduced(axis)) << axis;
  return axes;
}

// Short rows share their sectors with their neighbours along some kept axis. If operands disagree
// on which, those axes all go inside the others, so that a sector is finished while the cache has
// it.
void keep_neighbours_close(step& work) {
  constexpr index_t long_row = 256, min_elements = 1 << 22;
  constexpr index_t max_distance_bytes = 16 << 20;
  std::vector<int> order = axes_below(work.extents.rank);
  const std::span kept(
      order.begin(), std::ranges::find_if(order, [&](int axis) { return work.is_reduced(axis); }));
  if (work.extents.size() < min_elements || !work.is_reduced(work.column_axis()) ||
      work.columns() >= long_row || kept.size() < 2)
    return;
  std::array<int, max_rank> votes{};
  index_t bytes_for_a_row = cost::sector_bytes;
  const auto vote = [&](const access& elements, int weight) {
    const auto stride = [&](int axis) { return std::abs(elements.strides[axis]); };
    const int nearest = std::ranges::min(kept, {}, stride);
    if (!elements.touches_memory() || stride(nearest) == 0) return;
    votes[nearest] += weight;
    bytes_for_a_row += work.columns() * size_of(elements.type);
  };
  for (const access& load : work.loads) vote(load, 2);
  // Part of a sector costs more to write than to read. Results are few, and can be moved later.
  for (const store& result : work.stores) {
    if (!result.is_reduced)
      vote(result.to, work.columns() * size_of(result.to.type) < 4 * cost::sector_bytes ? 3 : 1);
  }
  ranges::stable_sort(kept, {}, [&](int axis) {
    const bool is_short = work.extents[axis] * bytes_for_a_row <= max_distance_bytes;
    return std::tuple(votes[axis] > 0, votes[axis] > 0 && is_short, votes[axis]);
  });
  select_axes(work, order);
}

// Here the reads matter instead of the writes: the columns are where the main input is contiguous.
void order_reduction_axes(step& work) {
  const per_axis strides = dominant_strides(work);
  std::vector<int> order = axes_below(work.extents.rank);
  std::erase_if(order, [&](int axis) { return work.extents[axis] == 1; });
  ranges::stable_sort(order, std::greater{}, [&](int axis) {
    const bool can_go_down =
        runs_across(strides, axis) && work.extents[axis] <= max_resident_across;
    if (work.reducing()->is_resident && work.is_reduced(axis) && !can_go_down) return index_t{0};
    return strides[axis] == 0 ? std::numeric_limits<index_t>::max() : std::abs(strides[axis]);
  });
  select_axes(work, order);
  renumber_results(work);
  for (int outer = work.extents.rank - 2; outer >= 0; --outer) try_merge(work, outer);

  order = axes_below(std::max(work.column_axis(), 0));
  ranges::stable_sort(order, {}, [&](int axis) { return work.is_reduced(axis); });
  const int column = work.extents.rank > 0 ? work.column_axis() : new_axis;
  // Kept columns need reduced rows to run along, if only one.
  if (order.empty() || (!work.is_reduced(column) && !work.is_reduced(order.back())))
    order.push_back(new_axis);
  order.push_back(column);
  select_axes(work, order);
  keep_neighbours_close(work);
}

bool should_transpose_product(const step& work) {
  // Epilogues reduce along the columns.
  if (work.reducing()) return !work.is_reduced(work.column_axis());
  // A column-major result is the row-major result of the transposed product.
  return work.rows() > 1 && work.columns() > 1 &&
         written_stride(work, work.row_axis()) < written_stride(work, work.column_axis());
}

void order_product_axes(step& work) {
  if (should_transpose_product(work)) transpose_product(work);
  // Batches that share their right operand may be further rows of one product.
  const int batch_axes = simplify_leading_axes(work, work.row_axis());
  if (batch_axes > 0) try_merge(work, batch_axes - 1);
}

}  // namespace

per_axis dominant_strides(const step& work) {
  const auto bytes_in = [&](const access& elements) {
    double bytes = elements.touches_memory() ? size_of(elements.type) : 0;
    for (int axis = 0; axis < work.extents.rank; ++axis)
      bytes *= elements.strides[axis] == 0 ? 1 : double(work.extents[axis]);
    return bytes;
  };
  const auto contiguous_axis = [](const access& elements) {
    return std::find(elements.strides.begin(), elements.strides.end(), 1) -
           elements.strides.begin();
  };
  // Of equally large operands, the one wins whose contiguous axis most bytes share. If that leaves
  // it open, threads that go along a reduced axis suffer less from the operands that cross.
  std::array<double, max_rank + 1> major_votes{}, votes{};
  for_each_access(work, [&](const access& elements) {
    const double bytes = bytes_in(elements);
    votes[contiguous_axis(elements)] += bytes;
    if (2 * bytes >= double(work.extents.size())) major_votes[contiguous_axis(elements)] += bytes;
  });
  per_axis best{};
  std::tuple most{0.0, 0.0, false, 0.0};
  for_each_access(work, [&](const access& elements) {
    const auto axis = int(contiguous_axis(elements));
    const std::tuple own{bytes_in(elements), major_votes[axis],
                         axis < max_rank && work.is_reduced(axis), votes[axis]};
    if (bytes_in(elements) > 0 && own > most) best = elements.strides;
    most = std::max(most, own);
  });
  return best;
}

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

void transpose_product(step& work) {
  const int rows = work.row_axis();
  std::swap(work.extents[rows], work.extents[rows + 1]);
  for_each_access(work, [&](access& elements) {
    std::swap(elements.strides[rows], elements.strides[rows + 1]);
  });
  std::swap(work.product()->left, work.product()->right);
}

void move_to_columns(step& work, int axis) {
  std::vector<int> order = axes_below(work.extents.rank);
  std::erase(order, axis);
  if (order.empty()) order.push_back(new_axis);
  order.push_back(axis);
  select_axes(work, order);
}

void move_to_rows(step& work, int axis) {
  std::vector<int> order = axes_below(work.extents.rank);
  std::erase(order, axis);
  if (order.empty()) order.push_back(new_axis);
  order.insert(order.end() - 1, axis);
  select_axes(work, order);
}

void renumber_results(step& work) {
  if (work.reducing())
    work.reducing()->kept.strides = kept_layout(work.extents, reduced_axes(work)).strides;
}

bool continues_along(const step& work, const access& elements, int outer) {
  return elements.strides[outer] == elements.strides[outer + 1] * work.extents[outer + 1];
}

void merge_lines(step& work) {
  std::vector<int> order = axes_below(simplify_leading_axes(work, work.column_axis()) + 1);
  if (order.size() == 1) order.insert(order.begin(), new_axis);
  select_axes(work, order);
}

void merge_axes(step& work) {
  std::vector<int> order = axes_below(simplify_leading_axes(work, work.extents.rank));
  while (order.size() < 2) order.insert(order.begin(), new_axis);
  select_axes(work, order);
}

void swap_axes(step& work, int first, int second) {
  std::vector<int> order = axes_below(work.extents.rank);
  std::swap(order[first], order[second]);
  select_axes(work, order);
}

void order_axes(step& work) {
  if (work.kind.is<map_term>()) {
    write_forwards(work);
    merge_axes(work);
    choose_row_axis(work);
  } else if (work.kind.is<reduce_term>()) {
    order_reduction_axes(work);
  } else if (const product_term* term = work.product()) {
    // Formulas for operands have indices of their own, which would not turn round with the step.
    if (!term->reducing && !term->has_formula()) write_forwards(work);
    order_product_axes(work);
  } else {
    return;  // The axes of the other kinds have meanings.
  }
  renumber_results(work);
}

}  // namespace gx::detail::fusion
