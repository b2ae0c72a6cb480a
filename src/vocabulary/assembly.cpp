#include <gx/vocabulary/assembly.hpp>

#include "vocabulary/compose.hpp"

namespace gx::detail::vocabulary {
namespace {

using namespace terms;

// By halves, so that parts too many for one kernel are copied only a few times each.
term joined(std::span<const term> parts, int axis) {
  if (parts.size() == 1) return parts[0];
  const std::size_t half = parts.size() / 2;
  return concat(joined(parts.first(half), axis), joined(parts.subspan(half), axis), axis);
}

// For so many parts that planning one formula of them would take longer than copying each.
term written_one_by_one(std::span<const term> parts, int axis) {
  const context_scope scope(context_of(evaluate(parts[0])));
  shape extents = parts[0].extents();
  for (const term& part : parts.subspan(1)) extents = joined_shape(extents, part.extents(), axis);
  const window whole = allocate(parts[0].type(), extents, row_major);
  window place = whole;
  for (const term& part : parts) {
    place.where.extents = part.extents();
    write(place, part);
    place.where.offset += part.extent(axis) * place.where.strides[axis];
  }
  return whole;
}

// Copies of the whole of an axis, or of each of its elements.
term copied(std::string_view name, const term& source, int axis, index_t count, bool of_each) {
  if (count < 0)
    throw argument_error(
        fmt::format("{}: the count {} is negative; counts start at 0", name, count));
  if (count == 1) return source;
  shape extents = source.extents();
  extents[axis] = saturated_product(extents[axis], count);
  checked_extents(name, extents);
  if (source.extent(axis) == 1) return source.broadcast(extents);
  if (source.rank() == max_rank) {
    return terms::take(source,
                       of_each ? of(operation::floor_divide, arange(extents[axis]), count)
                               : of(operation::mod, arange(extents[axis]), source.extent(axis)),
                       axis);
  }
  index_map spread = expand_map(source.extents(), axis + int(of_each));
  spread.extents[axis + int(of_each)] = count;
  return reshape(source.mapped(spread), extents);
}

}  // namespace

composed join(dtype type, const std::vector<blas_argument>& given_parts, index_t along,
              bool adds_an_axis) {
  const std::string_view name = adds_an_axis ? "stack" : "concat";
  if (given_parts.empty())
    throw argument_error(fmt::format("{}: there are no parts; give one or more", name));
  const shape& first = given_parts[0].elements.where.extents;
  const int axis = axis_number(name, along, first.rank + int(adds_an_axis));
  std::vector<term> parts;
  for (const term part : given_parts) {
    if (adds_an_axis && part.extents() != first) {
      throw shape_error(fmt::format("stack: the parts are {} and {}; they must have one shape",
                                    to_string(first), to_string(part.extents())));
    }
    if (!adds_an_axis) joined_shape(first, part.extents(), axis);
    parts.push_back(cast(type, adds_an_axis ? part.expanded(axis) : part));
  }
  constexpr std::size_t max_lazy_parts = 1024;
  return finished(parts.size() > max_lazy_parts ? written_one_by_one(parts, axis)
                                                : joined(parts, axis));
}

composed tile(operand source, std::span<const index_t> counts) {
  term tiled = of_rank(source, int(counts.size()));
  for (int back = 1; back <= std::ssize(counts); ++back)
    tiled = copied("tile", tiled, tiled.rank() - back, counts[counts.size() - back], false);
  return finished(tiled);
}

composed repeat(operand given_source, index_t count, index_t along) {
  const term source = given_source;
  return finished(
      copied("repeat", source, axis_number("repeat", along, source.rank()), count, true));
}

composed repeat(operand given_source, operand given_counts, index_t along) {
  const term source = given_source;
  const int axis = axis_number("repeat", along, source.rank());
  term counts = cast(dtype::int64, term(given_counts));
  if (counts.size() != 1 && counts.size() != source.extent(axis)) {
    throw shape_error(
        fmt::format("repeat: there are {} counts for axis {} of {}; give one for each",
                    counts.size(), axis, to_string(source.extents())));
  }
  if (source.extent(axis) == 0) return finished(source);
  counts = counts.broadcast({1, {source.extent(axis)}});
  // The sum could overflow only if one of these is refused.
  for (const reduction kind : {reduction::min, reduction::max})
    copied("repeat", counts, 0, read_integer(reduce(kind, counts, 0)), true);
  const term ends = evaluate(scan(reduction::sum, counts, 0));
  const index_t length = read_integer(ends.at(0, ends.size() - 1));
  taken_shape("repeat", source.extents(), axis, length);
  return finished(terms::take(source, rank_among(ends, arange(length), right), axis));
}

composed kron(operand given_a, operand given_b) {
  const term a = given_a, b = given_b;
  // Each axis of `a` is followed by the axis of `b` that it pairs with, counting from the last.
  index_map outer, inner;
  shape spread, extents;
  for (int back = std::max(a.rank(), b.rank()); back > 0; --back) {
    index_t extent = 1;
    for (const auto& [factor, map] : {std::pair(&a, &outer), std::pair(&b, &inner)}) {
      if (back > factor->rank()) continue;
      map->sources[factor->rank() - back] = {spread.rank, 0, 1};
      spread.append(factor->extent(factor->rank() - back));
      extent = saturated_product(extent, spread[spread.rank - 1]);
    }
    extents.append(extent);
  }
  outer.extents = inner.extents = checked_extents("kron", spread);
  return finished(reshape(mul(a.mapped(outer), b.mapped(inner)), extents));
}

composed cross(operand given_a, operand given_b, index_t along) {
  const int rank = std::max(term(given_a).rank(), term(given_b).rank());
  const term a = of_rank(given_a, rank), b = of_rank(given_b, rank);
  const int axis = axis_number("cross", along, rank);
  if (a.extent(axis) != 3 || b.extent(axis) != 3) {
    throw shape_error(fmt::format("cross: along axis {}, {} and {} must both have 3 elements",
                                  along, to_string(a.extents()), to_string(b.extents())));
  }
  // Both products are rounded, so that parallel vectors give exactly zero.
  const auto product = [&](int i, int j) {
    return rounded_product(a.slice(axis, i, i + 1), b.slice(axis, j, j + 1));
  };
  return finished(joined(std::array{product(1, 2) - product(2, 1), product(2, 0) - product(0, 2),
                                    product(0, 1) - product(1, 0)},
                         axis));
}

}  // namespace gx::detail::vocabulary
