#include "fusion/graph/short_reductions.hpp"

#include <algorithm>

#include "fusion/rewrite/rules.hpp"

namespace gx::detail::fusion {
namespace {

std::optional<operation> combining_operation(reduction kind) {
  switch (kind) {
    case reduction::sum:
    case reduction::norm: return operation::add;
    case reduction::prod: return operation::mul;
    case reduction::min: return operation::minimum;
    case reduction::max: return operation::maximum;
    default: return std::nullopt;
  }
}

index_t distinct_elements(const layout& where) {
  index_t count = 1;
  for (int axis = 0; axis < where.extents.rank; ++axis)
    count *= where.strides[axis] == 0 ? 1 : where.extents[axis];
  return count;
}

// An array that fills the domain is better read by whole rows, which slices of it would not be.
bool is_small_and_broadcast(const graph& values, node_id value, const shape& domain,
                            index_t length) {
  constexpr index_t max_reads = 36;
  constexpr index_t max_values = 320;
  const std::vector<node_id> all = values.values_under({value});
  index_t reads = 0;
  for (const node_id id : all) {
    if (!values[id].is<read_value>()) continue;
    if (values.is_costly_read(id) || 2 * distinct_elements(values[id].where) > domain.size())
      return false;
    ++reads;
  }
  return reads * length <= max_reads && std::ssize(all) * length <= max_values;
}

node_id folded(graph& values, operation code, const std::vector<node_id>& terms) {
  node_id result = terms[0];
  for (std::size_t i = 1; i < terms.size(); ++i)
    result = values.apply(code, values[result].type, {result, terms[i]});
  return result;
}

// A power of two brings the largest term to where no square overflows or matters in underflowing.
node_id length_of(graph& values, std::vector<node_id> terms, const shape& extents) {
  const dtype type = values[terms[0]].type;
  const bool is_float = type == dtype::float32;
  const auto of = [&](operation code, std::vector<node_id> operands) {
    return values.apply(code, result_type(code, type), std::move(operands));
  };
  const auto power = [&](int exponent) {
    return of(operation::exp2, {values.convert(values.count({extents, {}, exponent}), type)});
  };
  for (node_id& term : terms) term = of(operation::abs, {term});
  const node_id largest = folded(values, operation::maximum, terms);
  const int limit = is_float ? 40 : 300;
  const auto scale = [&](int exponent) {
    return of(operation::where,
              {of(operation::greater, {largest, power(limit)}), power(-exponent),
               of(operation::where,
                  {of(operation::less, {largest, power(-limit)}), power(exponent), power(0)})});
  };
  const int shift = is_float ? 90 : 600;
  for (node_id& term : terms)
    term = of(operation::square, {of(operation::mul, {term, scale(shift)})});
  return of(operation::mul,
            {of(operation::sqrt, {folded(values, operation::add, terms)}), scale(-shift)});
}

}  // namespace

std::vector<bool> feeds_a_reduction(const ir::dag& source) {
  std::vector<bool> feeds(source.nodes.size());
  for (std::size_t id = feeds.size(); id-- > 0;) {
    const ir::node& item = source.nodes[id];
    if (item.does.is<ir::reduce>() ||
        (feeds[id] && item.does.is<ir::elementwise, ir::call, ir::view>())) {
      for (const ir::value operand : item.operands) feeds[operand] = true;
    }
  }
  return feeds;
}

std::optional<node_id> unrolled(graph& values, const ir::node& item, node_id value,
                                const shape& domain, bool is_nested) {
  // The length is compiled in, which only a large step repays. A longer reduction is faster in
  // tiles, unless its results would then have to be stored.
  constexpr index_t min_elements = 1 << 18, min_elements_to_spare_a_launch = 1 << 12;
  constexpr index_t max_nested_length = 16;
  const ir::reduce& reducing = *item.does.get<ir::reduce>();
  const std::optional<operation> code = combining_operation(reducing.kind);
  if (!code || item.type == dtype::boolean || domain.size() < min_elements_to_spare_a_launch)
    return std::nullopt;
  const index_t length = domain.size() / item.extents.size();
  if (domain.size() < min_elements && !(is_nested && length <= always_unrolled))
    return std::nullopt;
  int axis = 0;
  while (axis < domain.rank && (!contains(reducing.axes, axis) || domain[axis] != length)) ++axis;
  if (axis == domain.rank || length > (is_nested ? max_nested_length : always_unrolled) ||
      !is_small_and_broadcast(values, value, domain, length))
    return std::nullopt;

  std::vector<node_id> terms;
  for (index_t place = 0; place < length; ++place) {
    terms.push_back(*values.moved(value, [&](layout where) {
      where.offset += place * where.strides[axis];
      where.extents[axis] = 1;
      return reshaped_layout(where, item.extents);
    }));
  }
  return reducing.kind == reduction::norm ? length_of(values, terms, item.extents)
                                          : folded(values, *code, terms);
}

}  // namespace gx::detail::fusion
