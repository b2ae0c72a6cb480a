#include "fusion/graph/gathers.hpp"

#include <algorithm>

#include "cost/estimate.hpp"

namespace gx::detail::fusion {
namespace {

// Each index's place along the axis, counted from `start`.
node_id places(graph& values, const shape& extents, int axis, index_t start = 0) {
  layout counting{extents, {}, -start};
  counting.strides[axis] = 1;
  return values.count(counting);
}

node_id choice_by_sign(graph& values, const shape& extents, node_id number, node_id if_negative,
                       node_id otherwise) {
  const node_id is_negative =
      values.apply(operation::less, dtype::boolean, {number, values.count({extents})});
  return values.apply(operation::where, values[otherwise].type,
                      {is_negative, if_negative, otherwise});
}

}  // namespace

bool is_worth_gathering_in_parts(const graph& values, const gather& wanted,
                                 const cost::machine& target) {
  constexpr double instructions_to_gather = 20;  // its arithmetic is in 64 bits
  const formula_work parts = values.work_of(wanted.source);
  if (parts.arrays == 0 || values.has_costly_read(wanted.source)) return false;
  const auto whole = double(wanted.source_extents.size());
  const auto taken = double(wanted.extents.size());
  // Indices that are computed from counters keep neighbours together.
  const bool is_regular = values.work_of(wanted.indices).arrays == 0;
  const bool wastes_sectors = !is_regular && wanted.axis == wanted.source_extents.rank - 1;
  const auto gathering = [&](double arrays, double bytes, double instructions) {
    return time_for(
        cost::pass_over((is_regular ? std::min(whole, taken) : taken) *
                            (wastes_sectors ? arrays * cost::sector_bytes : bytes),
                        taken * (instructions + arrays * instructions_to_gather), target),
        target);
  };
  const double size = size_of(values[wanted.source].type);
  return gathering(parts.arrays, parts.bytes, parts.instructions) <
         gathering(1, size, 0) + time_for(cost::pass_over(whole * (parts.bytes + size),
                                                          whole * parts.instructions, target),
                                          target);
}

bool is_worth_packing(const graph& values, const gather& wanted) {
  constexpr index_t min_taken = 1 << 20;
  const node& source = values[wanted.source];
  return wanted.source_extents.rank == 1 &&
         std::abs(source.where.strides[0]) * size_of(source.type) >= cost::sector_bytes &&
         wanted.extents.size() >= std::max(2 * wanted.source_extents[0], min_taken);
}

bool is_worth_transposing(const graph& values, const gather& wanted, const layout& result) {
  constexpr index_t min_taken = 1 << 22, most_left_out = 4;
  const node& source = values[wanted.source];
  const int last = wanted.extents.rank - 1;
  const auto fills_sectors = [&](index_t count) {
    return std::abs(count) * size_of(source.type) >= cost::sector_bytes;
  };
  return result.extents == wanted.extents && wanted.extents.size() >= min_taken &&
         wanted.source_extents.size() <= most_left_out * wanted.extents.size() &&
         result.strides[last] == 1 && fills_sectors(result.strides[wanted.axis]) &&
         is_constant_along(values, wanted.indices, last) &&
         std::abs(source.where.strides[wanted.axis]) == 1 &&
         fills_sectors(source.where.strides[last]);
}

node_id gathered(graph& values, const gather& wanted, std::optional<node_id> fault) {
  const auto on_integers = [&](operation code, std::vector<node_id> operands) {
    return values.apply(code, dtype::int64, std::move(operands));
  };
  const auto constant = [&](index_t number) { return values.count({wanted.extents, {}, number}); };
  // The same read of the first slice, at each index of the result.
  const auto first_slice = [&](node read) {
    read.where.extents = wanted.extents;
    read.where.strides[wanted.axis] = 0;
    read.where = normalized(read.where);
    return read;
  };
  const auto address_of = [&](node read) {
    read.where.offset *= size_of(read.type);
    for (index_t& stride : read.where.strides) stride *= size_of(read.type);
    read.does.get<read_value>()->is_address = true;
    read.type = dtype::int64;
    return values.add(first_slice(read));
  };
  // Threads outside the step have no address, and their indices are nobody's fault.
  const auto inside_only = [&](node_id address, node_id value) {
    return on_integers(operation::where, {values.convert(address, dtype::boolean), value, address});
  };
  const auto is_address = [&](node_id id) { return values[id].does.get<read_value>()->is_address; };

  const std::vector<node_id> all = values.values_under({wanted.source});
  const node_id any =
      *std::find_if(all.begin(), all.end(), [&](node_id id) { return values.is_in_memory(id); });
  const node_id start =
      is_address(any) ? values.add(first_slice(values[any])) : address_of(values[any]);
  const node_id extent = constant(wanted.source_extents[wanted.axis]);
  const node_id index = fault ? on_integers(operation::checked_index,
                                            {wanted.indices, extent, inside_only(start, *fault)})
                              : wanted.indices;

  return values.replaced(wanted.source, [&](node_id id) {
    const node read = values[id];
    if (!read.is<read_value>()) return id;
    const index_t stride = read.where.strides[wanted.axis];
    const node_id distance = on_integers(operation::mul, {index, constant(stride)});
    if (values.is_in_memory(id) && !is_address(id) && (stride != 0 || id == any))
      return values.apply(operation::fetch, read.type, {address_of(read), distance});
    const node_id first = values.add(first_slice(read));
    if (stride == 0 && id != any) return first;
    const node_id moved = on_integers(operation::add, {first, distance});
    return is_address(id) ? inside_only(first, moved) : moved;
  });
}

node_id rolled_indices(graph& values, const shape& extents, int axis, node_id shift) {
  shift = values.mapped(shift, broadcast_map({}, extents));
  const auto from = [&](index_t start) {
    return values.apply(operation::subtract, dtype::int64,
                        {places(values, extents, axis, start), shift});
  };
  return choice_by_sign(values, extents, from(0), from(-extents[axis]), from(0));
}

bool is_constant_along(const graph& values, node_id value, int axis) {
  const std::vector<node_id> all = values.values_under({value});
  return std::all_of(all.begin(), all.end(),
                     [&](node_id id) { return values[id].where.strides[axis] == 0; });
}

node_id joined(graph& values, std::span<const part> parts, int axis, const shape& extents) {
  const auto limited = [&](operation code, node_id number, index_t limit) {
    return values.apply(code, dtype::int64, {number, values.count({extents, {}, limit})});
  };
  node_id whole = 0;
  index_t start = 0;
  for (const part& next : parts) {
    const node_id place = places(values, extents, axis, start);
    const index_t length = next.extents[axis];
    node_id own = 0;
    if (is_constant_along(values, next.value, axis)) {
      own = *values.moved(next.value, [&](const layout& where) {
        return layout{extents, where.strides, where.offset};
      });
    } else {
      // Every index reads every part, so those outside one read its nearest slice.
      node_id index = start > 0 ? limited(operation::maximum, place, 0) : place;
      if (start + length < extents[axis]) index = limited(operation::minimum, index, length - 1);
      own = gathered(values, {next.value, next.extents, axis, index, extents}, std::nullopt);
    }
    whole = start > 0 ? choice_by_sign(values, extents, place, whole, own) : own;
    start += length;
  }
  return whole;
}

}  // namespace gx::detail::fusion
