#include "fusion/graph/product_operands.hpp"

#include <algorithm>

#include <range/v3/algorithm/all_of.hpp>

namespace gx::detail::fusion {
namespace {

using layout_test = std::function<bool(const layout&)>;

bool is_factor(const graph& values, node_id value, const layout_test& is_constant) {
  constexpr std::size_t max_factor_values = 5;
  const std::vector<node_id> all = values.values_under({value});
  return all.size() <= max_factor_values && ranges::all_of(all, [&](node_id id) {
           return !values[id].is<read_value>() || is_constant(values[id].where);
         });
}

product_operand without_scalings(const graph& values, node_id value, dtype type,
                                 const layout_test& is_constant) {
  constexpr std::size_t max_scalings = 4;
  product_operand rest{value};
  while (is_floating(type) && rest.scalings.size() < max_scalings) {
    const node& top = values[rest.value];
    if (!top.is<applied_value>() || top.type != compute_type(type)) break;
    const auto take = [&](int kept, std::optional<node_id> factor) {
      rest.scalings.insert(rest.scalings.begin(), {top.does.get<applied_value>()->code, factor});
      rest.value = top.operands[kept];
    };
    const bool multiplies = top.applies(operation::mul);
    if (top.applies(operation::negate)) {
      take(0, std::nullopt);
    } else if ((multiplies || top.applies(operation::divide)) &&
               is_factor(values, top.operands[1], is_constant)) {
      take(0, top.operands[1]);
    } else if (multiplies && is_factor(values, top.operands[0], is_constant)) {
      take(1, top.operands[0]);
    } else {
      break;
    }
  }
  return rest;
}

// Scales may differ from row to row of the left operand, and from column to column of the right.
product_operand narrowed(const graph& values, node_id value, dtype type, int side) {
  product_operand rest = without_scalings(values, value, type, [side](const layout& where) {
    return where.strides[where.extents.rank - 1 - side] == 0;
  });
  const node& top = values[rest.value];
  if (top.applies(operation::cast) && top.type == type) rest.value = top.operands[0];
  return rest;
}

bool tensor_cores_take(dtype left, dtype right) {
  return size_of(left) <= (is_floating(left) ? 2 : 1) && kind_of(left) == kind_of(right) &&
         (left == right || size_of(left) + size_of(right) == 2);
}

product_operand in_place_if_possible(graph& values, node_id value, dtype type) {
  product_operand rest = without_scalings(
      values, value, type, [](const layout& where) { return where.strides == per_axis{}; });
  if (values.structures.contains(rest.value)) {
    rest.structured = rest.value;
    rest.value = values.convert(rest.value, type);
    return rest;
  }
  rest.is_conjugated = values.unconjugated(rest.value) != rest.value;
  rest.value = values.unconjugated(rest.value);
  rest.value = values.convert(rest.value, type);
  return values.is_in_memory(rest.value) ? rest : product_operand{values.convert(value, type)};
}

}  // namespace

node_id product_operand::scaled(graph& values, node_id product, const shape& extents) const {
  const auto spread = [&](const layout& where) {
    layout wide{extents, {}, where.offset};
    std::copy_n(where.strides.begin(), where.extents.rank,
                wide.strides.begin() + extents.rank - where.extents.rank);
    return wide;
  };
  for (const auto& [code, factor] : scalings) {
    std::vector<node_id> operands{product};
    if (factor) operands.push_back(*values.moved(*factor, spread));
    product = values.apply(code, values[product].type, operands);
  }
  return product;
}

std::array<product_operand, 2> peel_operands(graph& values, std::array<node_id, 2> operands,
                                             dtype type, bool may_narrow) {
  if (may_narrow && size_of(type) == 4) {
    const std::array narrow{narrowed(values, operands[0], type, 0),
                            narrowed(values, operands[1], type, 1)};
    const dtype left = values[narrow[0].value].type;
    if (tensor_cores_take(left, values[narrow[1].value].type) && kind_of(left) == kind_of(type))
      return narrow;
  }
  return {in_place_if_possible(values, operands[0], type),
          in_place_if_possible(values, operands[1], type)};
}

}  // namespace gx::detail::fusion
