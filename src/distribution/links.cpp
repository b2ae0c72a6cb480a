// Which axes of an operation's operands run along which axes of its result.
#include <cstring>

#include "distribution/homes.hpp"

namespace gx::detail::distribution {

int depth_axis(const ir::dag& source, const ir::node& product, std::size_t operand) {
  return std::max(source[product.operands[operand]].extents.rank - 1 - int(operand), 0);
}

axis_links links_of(const ir::dag& source, const ir::node& item, std::size_t operand) {
  const shape& extents = source[item.operands[operand]].extents;
  const int rank = item.extents.rank;
  axis_links links;
  links.fill(-1);
  // The operand's first `count` axes go to those that end at `end`.
  const auto align = [&](int count, int end, int except = -1) {
    for (int axis = 0; axis < count; ++axis) {
      if (const int linked = axis + end - count; linked != except) links[axis] = linked;
    }
  };
  const auto all_but = [&](int axis) { align(extents.rank, rank, axis); };
  const auto leading = [&](int count) { align(count, count); };
  item.does.visit(
      [](one_of<ir::input, ir::scalar, ir::constant, ir::iota, ir::view, ir::reshape,
                ir::structured> auto /*unlinked*/) {},
      [&](one_of<ir::elementwise, ir::call> auto /*applying*/) { all_but(-1); },
      [&](one_of<ir::roll, ir::concat, ir::scan, ir::sort> auto along) { all_but(along.axis); },
      [&](ir::take taking) {
        if (operand == 1 && extents.rank == 1) links[0] = taking.axis;
        if (extents.rank > 1) all_but(operand == 0 ? taking.axis : -1);
      },
      [&](ir::scatter scattering) {
        if (operand != 1) all_but(scattering.axis);
      },
      [&](ir::product /*multiplying*/) {
        const bool has_rows = source[item.operands[0]].extents.rank > 1;
        const bool has_columns = source[item.operands[1]].extents.rank > 1;
        const int batches = rank - int(has_rows) - int(has_columns);
        if (extents.rank == 1) return;
        align(extents.rank - 2, batches);
        links[extents.rank - 2 + operand] = operand == 0 ? batches : rank - 1;
      },
      [&](one_of<ir::sparse_product, ir::solve> auto /*by_columns*/) {
        if (operand + 1 == item.operands.size()) all_but(0);
      },
      [&](ir::reduce reducing) {
        for (int axis = 0, kept = 0; axis < extents.rank; ++axis) {
          if (detail::contains(reducing.axes, axis) || extents[axis] == 1) continue;
          while (item.extents[kept] == 1) ++kept;
          links[axis] = kept++;
        }
      },
      [&](ir::eliminate /*eliminating*/) { leading(1); },
      [&](ir::best /*finding*/) { leading(rank - 1); },
      [&](ir::fourier transforming) { leading(rank - transforming.rank); },
      [&](ir::result /*further*/) {
        const axis_set free = free_axes(source, source[item.operands[0]]);
        for (int axis = 0; axis < rank; ++axis) {
          if (detail::contains(free, axis)) links[axis] = axis;
        }
      });
  for (int axis = 0; axis < extents.rank; ++axis) {
    if (links[axis] >= 0 && extents[axis] != item.extents[links[axis]]) links[axis] = -1;
  }
  return links;
}

axis_set free_axes(const ir::dag& source, const ir::node& item) {
  axis_set free = 0;
  for (std::size_t operand = 0; operand < item.operands.size(); ++operand) {
    for (const int linked : links_of(source, item, operand)) {
      if (linked >= 0) free |= 1U << linked;
    }
  }
  return free;
}

index_t shift_of(const problem& given, const ir::dag& source, const ir::node& roll) {
  const ir::any_operation& distance = source[roll.operands[1]].does;
  if (const auto* const known = distance.get<ir::constant>()) return known->number;
  index_t shift = 0;
  std::memcpy(&shift, given.scalars[distance.get<ir::scalar>()->number].bytes.data(), sizeof shift);
  return shift;
}

index_t size_of_axes(const shape& extents, interval axes) {
  index_t size = 1;
  for (auto axis = int(axes.begin); axis < axes.end; ++axis) size *= extents[axis];
  return size;
}

// Axes of extent 1 between the groups belong to none.
boost::container::small_vector<axis_group, max_rank> groups_of(const shape& first,
                                                               const shape& second) {
  boost::container::small_vector<axis_group, max_rank> groups;
  for (int a = 0, b = 0;;) {
    while (a < first.rank && first[a] == 1) ++a;
    while (b < second.rank && second[b] == 1) ++b;
    if (a == first.rank) return groups;
    axis_group next{{a, a + 1}, {b, b + 1}};
    while (const index_t excess =
               size_of_axes(first, next.first) - size_of_axes(second, next.second))
      ++(excess > 0 ? next.second : next.first).end;
    groups.push_back(next);
    a = int(next.first.end);
    b = int(next.second.end);
  }
}

}  // namespace gx::detail::distribution
