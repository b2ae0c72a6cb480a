#include <limits>

#include "cost/estimate.hpp"
#include "fusion/graph/chains.hpp"
#include "fusion/graph/graph_builder.hpp"
#include "fusion/graph/short_reductions.hpp"

namespace gx::detail::fusion {
namespace {

// The packed layout in which the last axis is the outermost, if the value reads an array that lies
// so.
std::optional<layout> interleaved_lines(const graph& values, node_id value, const shape& extents) {
  constexpr index_t min_lines = 32;
  const int last = extents.rank - 1;
  const index_t lines = extents.size() / extents[last];
  layout where = packed_layout(extents);
  for (int axis = 0; axis < last; ++axis) where.strides[axis] /= extents[last];
  where.strides[last] = lines;
  const bool is_read = std::ranges::any_of(values.values_under({value}), [&](node_id id) {
    return values.is_in_memory(id) && values[id].where.strides == normalized(where).strides;
  });
  return lines >= min_lines && is_read ? std::optional(where) : std::nullopt;
}

}  // namespace

graph_builder::graph_builder(const ir::dag& source, const options& chosen, bool may_chain)
    : dag_(source),
      options_(chosen),
      may_chain_(may_chain),
      stays_a_product_(single_rows_to_chain(source, chosen.target)),
      is_nested_(feeds_a_reduction(source)) {}

graph graph_builder::build() && {
  for (const ir::node& item : dag_.nodes) {
    is_widened_.push_back(is_widened(item));
    value_of_.push_back(item.does.visit([&](const auto& does) { return lower(does, item); }));
  }
  for (const ir::store& effect : dag_.stores)
    graph_.outputs.push_back(graph_.convert(value_of_[effect.source], effect.array.type));
  return std::move(graph_);
}

node_id graph_builder::lower(const ir::input& leaf, const ir::node& item) {
  const ir::array_facts& own = dag_.inputs[leaf.array];
  if (!is_read_through_neighbour(leaf.array))
    return graph_.read(graph_.add({leaf, item.type}), own.where);
  return graph_.read(graph_.add({ir::input{own.first_neighbour}, item.type}),
                     {own.where.extents, own.where.strides, own.distance});
}

node_id graph_builder::lower(const ir::scalar& leaf, const ir::node& item) {
  return graph_.add({leaf, item.type});
}

node_id graph_builder::lower(const ir::constant& leaf, const ir::node& item) {
  return constant(leaf.number, item.extents);
}

node_id graph_builder::lower(const ir::iota& /*leaf*/, const ir::node& item) {
  return graph_.count(packed_layout(item.extents));
}

node_id graph_builder::lower(const ir::view& viewing, const ir::node& item) {
  if (dag_.maps[viewing.map].sliding_axis >= 0 &&
      !is_worth_recomputing(value_of_[item.operands[0]], dag_[item.operands[0]].extents.size(),
                            item.extents.size(), item.type, false))
    cut(item.operands[0], reasons::sliding);
  return graph_.mapped(value_of_[item.operands[0]], dag_.maps[viewing.map]);
}

bool graph_builder::is_read_through_neighbour(int input) const {
  const ir::array_facts& own = dag_.inputs[input];
  for (std::size_t store = 0; own.distance != 0 && store < dag_.stores.size(); ++store) {
    const ir::overlap relation = dag_.overlap_of(input, store);
    if (relation == ir::overlap::same_start ||
        relation != dag_.overlap_of(own.first_neighbour, store))
      return false;
  }
  return own.distance != 0;
}

node_id graph_builder::constant(index_t number, const shape& extents, dtype type) {
  return graph_.convert(graph_.count({extents, {}, number}), type);
}

node_id graph_builder::on_integers(operation code, std::vector<node_id> operands) {
  return graph_.apply(code, result_type(code, dtype::int64), std::move(operands));
}

node_id graph_builder::broadcast(node_id value, const shape& from, const shape& to) {
  return from == to ? value : graph_.mapped(value, broadcast_map(from, to));
}

void graph_builder::cut(int operand, std::string_view reason) {
  node_id& value = value_of_[operand];
  value = graph_.store(value, packed_layout(dag_[operand].extents), reason);
}

node_id graph_builder::lower(const ir::reshape& /*reshaping*/, const ir::node& item) {
  const auto reshape = [&](const layout& where) { return reshaped_layout(where, item.extents); };
  if (const auto value = graph_.moved(value_of_[item.operands[0]], reshape)) return *value;
  cut(item.operands[0], reasons::reshape);
  return *graph_.moved(value_of_[item.operands[0]], reshape);
}

node_id graph_builder::lower(const ir::elementwise& applying, const ir::node& item) {
  separate_operands(item);
  return fitting(item, [&] {
    std::vector<node_id> operands;
    for (const int operand : item.operands) {
      const dtype type = is_condition(applying.code, int(operands.size())) ? dtype::boolean
                                                                           : applying.operand_type;
      const node_id value = graph_.convert(value_of_[operand], type);
      operands.push_back(broadcast(value, dag_[operand].extents, item.extents));
    }
    if (applying.code == operation::cast) return operands[0];
    return graph_.apply(applying.code, item.type, operands);
  });
}

node_id graph_builder::lower(const ir::call& calling, const ir::node& item) {
  separate_operands(item);
  return fitting(item, [&] {
    node call{calling, item.type};
    for (const int operand : item.operands) {
      const dtype type = dag_.functions[calling.function]->parameter_types[call.operands.size()];
      call.operands.push_back(
          broadcast(graph_.convert(value_of_[operand], type), dag_[operand].extents, item.extents));
    }
    return graph_.add(call);
  });
}

void graph_builder::separate_operands(const ir::node& item) {
  if (options_.fuse) return;
  for (const int operand : item.operands) {
    const node_id value = value_of_[operand];
    const bool is_leaf = graph_[value].is<ir::scalar>() || graph_.is_in_memory(value);
    if (!is_leaf) cut(operand, reasons::unfused);
  }
}

template <ir::line_operation Operation>
node_id graph_builder::lower(const Operation& along, const ir::node& item) {
  separate_operands(item);
  const std::vector<node_id> operands = all_fitting(item, [&] {
    std::vector<node_id> values;
    for (const int operand : item.operands) values.push_back(value_of_[operand]);
    values[0] = graph_.convert(values[0], item.type);
    return values;
  });
  if (item.extents[along.axis] == 1) return operands[0];
  const layout where = packed_layout(item.extents);
  return graph_.read(graph_.add({along, item.type, operands, where}), where);
}

node_id graph_builder::lower(const ir::result& further, const ir::node& item) {
  const ir::node& source = dag_[item.operands[0]];
  if (const auto* const finding = source.does.get<ir::best>())
    return best(*finding, source, further.number);
  const node_id first = source.does.visit([&](const auto& does) -> node_id {
    using kind = std::remove_cvref_t<decltype(does)>;
    if constexpr (std::is_same_v<kind, ir::eliminate>) return lower(does, source);
    if constexpr (ir::line_operation<kind>) {
      if (item.extents[does.axis] > 1) return lower(does, source);
    }
    return -1;
  });
  if (first < 0) return value_of_[source.operands[further.number]];
  return graph_.read(graph_[first].operands[0], packed_layout(item.extents), further.number);
}

node_id graph_builder::lower(const ir::fourier& transforming, const ir::node& item) {
  if (item.extents.size() == 0) return constant(0, item.extents, item.type);
  const auto [kind, rank] = transforming;
  const dtype type =
      kind == fourier_kind::from_real ? real_type(item.type) : promote(item.type, dtype::complex64);
  const node_id source = graph_.convert(value_of_[item.operands[0]], type);
  const std::optional<layout> interleaved =
      options_.target.is_gpu() && rank == 1 && kind < fourier_kind::from_real
          ? interleaved_lines(graph_, source, item.extents)
          : std::nullopt;
  const node array{
      fourier_array{kind, rank, item.extents[item.extents.rank - 1], interleaved.has_value()},
      item.type,
      {source},
      interleaved.value_or(packed_layout(dag_[item.operands[0]].extents))};
  return graph_.read(graph_.add(array), interleaved.value_or(packed_layout(item.extents)));
}

node_id graph_builder::reduce(reduction kind, node_id value, const shape& domain, axis_set axes,
                              const shape& extents) {
  const bool finds_index = properties_of(kind).finds_index;
  if (domain.size() == 0) {
    const bool is_one = kind == reduction::prod || kind == reduction::min;  // the latter is all_of
    return constant(index_t(is_one), extents, finds_index ? dtype::int64 : graph_[value].type);
  }
  node array{reduction_array{kind}, graph_[value].type, {value}, kept_layout(domain, axes)};
  if (finds_index) {
    const bool is_short = domain.size() / extents.size() < std::numeric_limits<std::int32_t>::max();
    array.type = is_short ? dtype::int32 : dtype::int64;
    array.operands.push_back(graph_.convert(graph_.count(kept_layout(domain, ~axes)), array.type));
  }
  const node_id results = graph_.read(graph_.add(array), packed_layout(extents));
  return finds_index ? graph_.convert(results, dtype::int64) : results;
}

node_id graph_builder::lower(const ir::reduce& reducing, const ir::node& item) {
  separate_operands(item);
  const int operand = item.operands[0];
  const node_id value = graph_.convert(value_of_[operand], reducing.operand_type);
  const shape& domain = dag_[operand].extents;
  if (const auto written_out = unrolled(graph_, item, value, domain, is_nested_[value_of_.size()]))
    return *written_out;
  return reduce(reducing.kind, value, domain, reducing.axes, item.extents);
}

bool graph_builder::is_worth_recomputing(node_id value, index_t length, index_t elements,
                                         dtype type, bool meets_a_matrix) const {
  if (graph_.has_costly_read(value)) return graph_.is_costly_read(value);
  const auto [instructions, arrays, bytes] = graph_.work_of(value);
  // The vector's loads hit the nearest cache, so they cost only their instructions.
  const auto multiplying = [&](double for_the_vector) {
    constexpr double for_the_matrix = 3;
    return time_for(
        cost::pass_over(double(meets_a_matrix ? elements : length) * size_of(type),
                        double(elements) * (for_the_vector + for_the_matrix), options_.target),
        options_.target);
  };
  const cost::demand storing = cost::pass_over(double(length) * (bytes + size_of(type)),
                                               double(length) * instructions, options_.target);
  return multiplying(instructions) < time_for(storing, options_.target) + multiplying(1);
}

graph build_graph(const ir::dag& source, const options& chosen) {
  graph values = graph_builder(source, chosen, chosen.fuse).build();
  return shares_scores(values) ? graph_builder(source, chosen, false).build() : std::move(values);
}

}  // namespace gx::detail::fusion
