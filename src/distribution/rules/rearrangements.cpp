// The same elements in other places: each rule only works out which of them a box comes from.
#include "distribution/distributor.hpp"

namespace gx::detail::distribution {

piece distributor::view(const ir::node& item, const index_map& map, const region& wanted) {
  const shape& source = source_[item.operands[0]].extents;
  const int last = map.extents.rank - 1;
  // The source's index for the box's first element.
  const auto start_of = [&](const box& result, int axis) {
    const auto [follows, start, step] = map.sources[axis];
    return start + step * result.begin[follows] +
           (axis == map.sliding_axis ? result.begin[last] : 0);
  };
  const region needed = changed(wanted, [&](const box& result) {
    box hull{source};
    for (int axis = 0; axis < source.rank; ++axis) {
      const index_t start = start_of(result, axis);
      const index_t reach =
          map.sources[axis].step * (result.extents[map.sources[axis].follows] - 1);
      const index_t length = axis == map.sliding_axis ? result.extents[last] : 1;
      hull = hull.with(axis, {start + std::min<index_t>(reach, 0),
                              start + std::max<index_t>(reach, 0) + length});
    }
    return hull;
  });
  const piece operand = part(item.operands[0], needed);
  if (!own(wanted)) return operand;
  index_map own_map = map;
  own_map.extents = own_extents(wanted);
  for (int axis = 0; axis < source.rank; ++axis)
    own_map.sources[axis].start = start_of(*own(wanted), axis) - own(needed)->begin[axis];
  return local_.mapped(operand, own_map);
}

// Within each group of axes, whole slices of the source's first axis cover those of the result's.
piece distributor::reshape(const ir::node& item, const region& wanted) {
  const shape& source = source_[item.operands[0]].extents;
  const auto groups = groups_of(source, item.extents);
  const auto slice_size = [](const shape& extents, interval axes) {
    return size_of_axes(extents, {axes.begin + 1, axes.end});
  };
  const auto elements = [&](const box& part, const shape& extents, interval axes) {
    const interval slices = part.along(int(axes.begin));
    return interval{slices.begin * slice_size(extents, axes),
                    slices.end * slice_size(extents, axes)};
  };
  const region needed = changed(wanted, [&](const box& result) {
    box covering{source};
    for (const auto& [from, to] : groups) {
      const interval flat = elements(result, item.extents, to);
      const index_t size = slice_size(source, from);
      covering = covering.with(int(from.begin), {flat.begin / size, divide_up(flat.end, size)});
    }
    return covering;
  });
  piece result = part(item.operands[0], needed);
  if (!own(wanted)) return result;
  box has, wants, slices{item.extents};
  for (const auto& [from, to] : groups) {
    const int axis = has.extents.rank++;
    ++wants.extents.rank;
    has = has.with(axis, elements(*own(needed), source, from));
    wants = wants.with(axis, elements(*own(wanted), item.extents, to));
    slices = slices.with(int(to.begin), own(wanted)->along(int(to.begin)));
  }
  if (has != wants) result = local_.mapped(local_.reshape(result, has.extents), map_of(wants, has));
  return local_.mapped(local_.reshape(result, slices.extents), map_of(*own(wanted), slices));
}

// What is wanted of an operand whose first element along the axis lands at `start`.
piece distributor::shifted_part(ir::value id, int axis, index_t start, const region& wanted) {
  return part(id, changed(wanted, [&](const box& result) {
                return narrowed(result.with(axis, result.along(axis) + -start), axis,
                                {0, source_[id].extents[axis]});
              }));
}

piece distributor::roll(ir::value id, int axis, const region& wanted) {
  const ir::node& item = source_[id];
  const index_t shift = shift_of(given_, source_.dag, item);
  const piece wrapped = shifted_part(item.operands[0], axis, shift - item.extents[axis], wanted);
  return local_.concat(item.type, wrapped, shifted_part(item.operands[0], axis, shift, wanted),
                       axis);
}

piece distributor::concat(const ir::node& item, int axis, const region& wanted) {
  const piece first = shifted_part(item.operands[0], axis, 0, wanted);
  const index_t middle = source_[item.operands[0]].extents[axis];
  return local_.concat(item.type, first, shifted_part(item.operands[1], axis, middle, wanted),
                       axis);
}

}  // namespace gx::detail::distribution
