// The graph of products, triangular solves and eliminations.
#include <range/v3/algorithm/any_of.hpp>

#include "fusion/graph/chains.hpp"
#include "fusion/graph/graph_builder.hpp"
#include "fusion/graph/structures.hpp"

namespace gx::detail::fusion {

node_id graph_builder::lower(const ir::structured& filling, const ir::node& item) {
  separate_operands(item);
  return fitting(item, [&] {
    return structured_value(graph_, value_of_[item.operands[0]], item.extents, filling.form);
  });
}

node_id graph_builder::lower(const ir::solve& solving, const ir::node& item) {
  separate_operands(item);
  const node_id given = graph_.convert(value_of_[item.operands[0]], item.type);
  node_id matrix = graph_.unconjugated(given);
  const solved_array solved{solving.form, solving.bandwidth, matrix != given};
  if (!graph_.is_in_memory(matrix))
    matrix = graph_.store(matrix, packed_layout(dag_[item.operands[0]].extents), reasons::solved);
  const node_id right_side = graph_.convert(value_of_[item.operands[1]], item.type);
  const layout where = packed_layout(item.extents);
  return graph_.read(graph_.add({solved, item.type, {right_side, matrix}, where}), where);
}

node_id graph_builder::lower(const ir::eliminate& eliminating, const ir::node& item) {
  separate_operands(item);
  node array{eliminated_array{eliminating.goal, item.extents[2]},
             item.type,
             {graph_.convert(value_of_[item.operands[0]], item.type)},
             packed_layout(dag_[item.operands[0]].extents)};
  if (item.operands.size() > 1) {
    node_id sides = graph_.convert(value_of_[item.operands[1]], item.type);
    if (!graph_.is_in_memory(sides))
      sides = graph_.store(sides, packed_layout(item.extents), reasons::right_sides);
    array.operands.push_back(sides);
  }
  return graph_.read(graph_.add(array), packed_layout(item.extents));
}

node_id graph_builder::lower(const ir::sparse_product& multiplying, const ir::node& item) {
  std::vector<node_id> arrays;
  for (const int operand : item.operands) arrays.push_back(value_of_[operand]);
  arrays.pop_back();  // the dense operand
  if (graph_[arrays.back()].where.extents.size() == 0 || item.extents.size() == 0)
    return constant(0, item.extents, item.type);

  shape extents = dag_[item.operands.back()].extents;
  node_id dense = graph_.convert(value_of_[item.operands.back()], item.type);
  if (extents.rank == 1) {
    dense = graph_.mapped(dense, expand_map(extents, 1));
    extents.append(1);
  }
  // Neighbouring threads take neighbouring columns.
  const per_axis strides = graph_[dense].where.strides;
  if (!graph_.is_in_memory(dense) || std::abs(strides[1]) > std::abs(strides[0]))
    dense = graph_.store(dense, packed_layout(extents), reasons::gathered);
  arrays.push_back(dense);
  const layout where = packed_layout({2, {item.extents[0], extents[1]}});
  return graph_.read(
      graph_.add({sparse_product_array{multiplying.is_conjugated}, item.type, arrays, where}),
      packed_layout(item.extents));
}

node_id graph_builder::matrix_vector(const ir::node& item, dtype type, const shape& left,
                                     const shape& right) {
  separate_operands(item);
  const dtype sum_type = ir::accumulator_type(type);
  const shape whole = product_shape(left, right);
  const bool has_one_column = whole[whole.rank - 1] == 1;
  // The matrix's own index space, with the batches.
  shape domain = whole;
  domain[whole.rank - (has_one_column ? 1 : 2)] = left[left.rank - 1];
  const auto factor = [&](int side) {
    const int operand = item.operands[side];
    const shape& extents = side == 0 ? left : right;
    const shape& written = dag_[operand].extents;
    const bool is_vector = has_one_column == (side == 1);
    if (is_vector && extents.size() < domain.size() &&
        !is_worth_recomputing(value_of_[operand], extents.size(), domain.size(), type, true))
      cut(operand, reasons::vector);
    node_id value = graph_.convert(graph_.convert(value_of_[operand], type), sum_type);
    if (written.rank == 1) value = graph_.mapped(value, expand_map(written, side));
    if (!is_vector) return broadcast(value, extents, domain);
    return broadcast(graph_.mapped(value, transpose_map(extents)), transpose_map(extents).extents,
                     domain);
  };
  const node_id terms = fitting(item, [&] {
    return graph_.apply(operation::mul, sum_type, {factor(0), factor(1)});
  });
  return reduce(reduction::sum, terms, domain, 1U << (whole.rank - (has_one_column ? 1 : 2)),
                item.extents);
}

node_id graph_builder::lower(const ir::product& multiplying, const ir::node& item) {
  const dtype sum_type = ir::accumulator_type(multiplying.operand_type);
  const shape& left_extents = dag_[item.operands[0]].extents;
  const shape& right_extents = dag_[item.operands[1]].extents;
  const index_t depth = left_extents[left_extents.rank - 1];
  if (depth == 0) return constant(0, item.extents, item.type);

  // A vector becomes a row on the left and a column on the right. The extra axis has extent 1,
  // so it changes no element's offset.
  const shape left_matrix =
      left_extents.rank == 1 ? expand_map(left_extents, 0).extents : left_extents;
  const shape right_matrix =
      right_extents.rank == 1 ? expand_map(right_extents, 1).extents : right_extents;
  const shape whole = product_shape(left_matrix, right_matrix);
  const std::array<product_operand, 2> operands = product_operands(item, multiplying.operand_type);
  // A structured matrix has a kernel of its own for a vector.
  const bool is_structured = whole.rank == 2 && (operands[0].structured || operands[1].structured);
  const bool stays = is_structured || (may_chain_ && stays_a_product_[&item - dag_.nodes.data()]);
  if ((whole[whole.rank - 2] == 1 || whole[whole.rank - 1] == 1) && !stays)
    return graph_.convert(matrix_vector(item, multiplying.operand_type, left_matrix, right_matrix),
                          item.type);

  if (!operands[0].structured && !operands[1].structured) {
    if (const std::optional<node_id> value = chain(multiplying, item, whole)) return *value;
  }

  std::vector<node_id> arrays;
  for (const int side : {0, 1}) {
    node_id value = operands[side].value;
    const shape& written = side == 0 ? left_matrix : right_matrix;
    if (!graph_.is_in_memory(value)) {
      // Aligned rows are what the fastest main loops ask for.
      const index_t multiple = ir::max_alignment / size_of(graph_[value].type);
      value = graph_.store(value, padded_layout(written, multiple), reasons::operand);
    }
    if (const std::optional<node_id>& formula = operands[side].structured)
      graph_.structures[graph_[value].operands[0]] = graph_.structures.at(*formula);
    shape extents = whole;
    extents[whole.rank - 1 - side] = depth;
    arrays.push_back(broadcast(value, written, extents));
  }
  const product_array array{*multiplying.allowed, operands[0].is_conjugated,
                            operands[1].is_conjugated};
  const node_id product = graph_.add({array, sum_type, arrays, packed_layout(whole)});
  node_id value = graph_.convert(graph_.read(product, packed_layout(whole)), item.type);
  for (const product_operand& operand : operands) value = operand.scaled(graph_, value, whole);
  return *graph_.moved(value,
                       [&](const layout& where) { return reshaped_layout(where, item.extents); });
}

std::optional<node_id> graph_builder::chain(const ir::product& multiplying, const ir::node& item,
                                            const shape& whole) {
  const dtype type = multiplying.operand_type;
  const shape& left = dag_[item.operands[0]].extents;
  const shape& right = dag_[item.operands[1]].extents;
  shape weighed = whole, multiplied = whole;
  weighed[whole.rank - 1] = multiplied[whole.rank - 2] = left[left.rank - 1];
  // Weights that several batches share would be computed for each.
  if (!may_chain_ || graph_.is_in_memory(value_of_[item.operands[0]]) || whole != item.extents ||
      weighed.size() != left.size() || whole.size() == 0)
    return std::nullopt;
  node_id values = graph_.convert(value_of_[item.operands[1]], type);
  if (!graph_.is_in_memory(values))
    values = graph_.store(values, padded_layout(right, ir::max_alignment / size_of(type)),
                          reasons::operand);
  return chained(
      graph_,
      {broadcast(value_of_[item.operands[0]], left, weighed), broadcast(values, right, multiplied),
       weighed, type, *multiplying.allowed, graph_[value_of_[item.operands[1]]].type},
      options_.target);
}

node_id graph_builder::best(const ir::best& finding, const ir::node& item, int result) {
  const int lines = item.operands[2];
  const std::optional<node_id> found =
      may_chain_
          ? best_of_scores(graph_, value_of_[lines], dag_[lines].extents,
                           item.extents[item.extents.rank - 1], finding.descends, options_.target)
          : std::nullopt;
  if (!found) return value_of_[item.operands[result]];
  node_id part =
      graph_.apply(result == 0 ? operation::real : operation::imag, dtype::float64, {*found});
  if (result == 0 && finding.descends)
    part = graph_.apply(operation::subtract, dtype::float64,
                        {constant(0, item.extents, dtype::float64), part});
  return graph_.convert(part, result == 0 ? item.type : dtype::int64);
}

std::array<product_operand, 2> graph_builder::product_operands(const ir::node& item, dtype type) {
  std::array values{value_of_[item.operands[0]], value_of_[item.operands[1]]};
  for (const int side : {0, 1}) {
    const shape& written = dag_[item.operands[side]].extents;
    if (written.rank == 1) values[side] = graph_.mapped(values[side], expand_map(written, side));
  }
  if (!options_.fuse)
    return {{{graph_.convert(values[0], type)}, {graph_.convert(values[1], type)}}};
  const bool may_narrow = !is_widened_[item.operands[0]] && !is_widened_[item.operands[1]];
  return peel_operands(graph_, values, type, may_narrow);
}

bool graph_builder::is_widened(const ir::node& item) const {
  const auto* const applying = item.does.get<ir::elementwise>();
  if (applying != nullptr && applying->code == operation::cast) return size_of(item.type) > 2;
  return ranges::any_of(item.operands, [&](int operand) {
    return is_widened_[operand] && dag_[operand].extents.size() == item.extents.size();
  });
}

}  // namespace gx::detail::fusion
