#include <gx/scatter.hpp>

#include "vocabulary/compose.hpp"

namespace gx::detail::vocabulary {
namespace {

using namespace terms;
using ir::scatter_rule;

term added(const window& destination, const term& indices, const term& slices, int axis,
           bool in_any_order) {
  const dtype type = destination.type;
  const bool has_atomics = !is_complex(type) && size_of(type) >= 4;
  if (is_floating(type) && !(has_atomics && in_any_order))
    return terms::scatter(slices, indices, axis, destination, scatter_rule::binned_add);
  if (has_atomics) return terms::scatter(slices, indices, axis, destination, scatter_rule::add);
  return term(destination) + terms::scatter(cast(dtype::int64, slices), indices, axis,
                                            destination.where.extents, scatter_rule::add);
}

// Atomics take whole words, so narrower elements go through a copy.
term extremes(const window& destination, const term& indices, const term& slices, int axis,
              scatter_rule rule) {
  const window start =
      size_of(destination.type) >= 4
          ? destination
          : evaluate(destination, is_floating(destination.type) ? dtype::float32 : dtype::int32);
  return terms::scatter(slices, indices, axis, start, rule);
}

// Equal indices all write the last of their slices, so the order of the writes does not matter.
term replaced(const window& destination, const term& indices, const term& source,
              const term& slices, int axis) {
  const int own_axis = axis - (slices.rank() - source.rank());
  if (own_axis < 0 || source.extent(own_axis) == 1)
    return terms::scatter(slices, indices, axis, destination, scatter_rule::replace);
  const term last =
      terms::scatter(arange(indices.size()), indices, 0,
                     shape{1, {destination.where.extents[axis]}}, scatter_rule::maximum);
  const term chosen = terms::take(source, terms::take(last, indices), own_axis);
  return terms::scatter(chosen.broadcast(slices.extents()), indices, axis, destination,
                        scatter_rule::replace);
}

// Each round doubles the number of maps that an element has composed.
term by_doubling(term factors, term sums, int axis) {
  const index_t length = sums.extent(axis);
  for (index_t reach = 1; reach < length; reach *= 2) {
    const auto earlier = [&](const term& all) { return all.slice(axis, 0, length - reach); };
    const auto later = [&](const term& all) { return all.slice(axis, reach, length); };
    // A product of factors may overflow, and must then leave a zero alone.
    const term carried =
        where(earlier(sums) == index_t{0}, earlier(sums), mul(later(factors), earlier(sums)));
    sums = concat(sums.slice(axis, 0, reach), carried + later(sums), axis);
    factors = concat(factors.slice(axis, 0, reach), mul(later(factors), earlier(factors)), axis);
  }
  return sums;
}

}  // namespace

composed take(operand given_source, operand given_indices, index_t along) {
  term source = given_source, indices = given_indices;
  const int axis = axis_number("take", along, source.rank());
  taken_shape("take", source.extents(), axis, indices.size());
  if (indices.rank() == 0 || source.rank() == 1)
    return finished(terms::take(source, indices, axis));
  for (int later = source.rank() - axis - 1; later > 0; --later) indices = indices.expanded(-1);
  for (int added = 1; added < given_indices.elements.where.extents.rank; ++added)
    source = source.expanded(axis + 1);
  shape others = source.extents();
  others[axis] = 1;
  return finished(terms::take(
      source, indices.broadcast(broadcast_shapes("take", others, indices.extents())), axis));
}

composed take_along_axis(operand given_source, operand given_indices, index_t along) {
  const term source = given_source, indices = given_indices;
  const int axis = axis_number("take_along_axis", along, source.rank());
  shape others = source.extents();
  others[axis] = 1;
  const term spread =
      indices.broadcast(broadcast_shapes("take_along_axis", others, indices.extents()));
  if (spread.size() > 0) taken_shape("take_along_axis", source.extents(), axis, 1);
  return finished(terms::take(source, spread, axis));
}

void scatter(update how, const window& destination, operand given_indices, operand given_source,
             index_t along) {
  constexpr std::array names{"scatter_add", "scatter_add", "scatter_max", "scatter_min", "put"};
  const std::string_view name = names[int(how)];
  const term indices = given_indices;
  const term source = cast(compute_type(destination.type), term(given_source));
  const int axis = axis_number(name, along, destination.where.extents.rank);
  const term slices =
      source.broadcast(taken_shape(name, destination.where.extents, axis, indices.size()));
  if (slices.size() == 0) return;
  if (how == update::put)
    return write(destination, replaced(destination, indices, source, slices, axis));
  if (how == update::add || how == update::add_in_any_order)
    return write(destination, added(destination, indices, slices, axis, how != update::add));
  write(destination,
        extremes(destination, indices, slices, axis,
                 how == update::maximum ? scatter_rule::maximum : scatter_rule::minimum));
}

composed recurrence(dtype type, operand given_factors, operand given_addends, index_t along) {
  const dtype computed = compute_type(type);
  const term factors = cast(computed, term(given_factors));
  const shape extents =
      broadcast_shapes("recurrence", factors.extents(), given_addends.elements.where.extents);
  // A NaN among the factors would otherwise be lost on a zero.
  const term addends = where(isnan(factors), factors, cast(computed, term(given_addends)));
  const int axis = axis_number("recurrence", along, extents.rank);
  if (is_complex(type)) return finished(by_doubling(factors.broadcast(extents), addends, axis));
  const dtype pair = promote(computed, dtype::complex64);
  const term maps = of(operation::with_imag, cast(pair, factors), addends);
  return finished(of(operation::imag, scan(reduction::recurrence, maps, axis)));
}

}  // namespace gx::detail::vocabulary
