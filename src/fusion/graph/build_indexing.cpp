// The graph of take, roll, concat and scatter.
#include "fusion/graph/graph_builder.hpp"

namespace gx::detail::fusion {

node_id graph_builder::spread_indices(const ir::node& item, int axis, const shape& extents) {
  const node_id indices = graph_.convert(value_of_[item.operands[1]], dtype::int64);
  if (dag_[item.operands[1]].extents.rank == extents.rank) return indices;
  const index_map spread = along_axis_map(extents[axis], extents.rank, axis);
  return broadcast(graph_.mapped(indices, spread), spread.extents, extents);
}

node_id graph_builder::lower(const ir::take& taking, const ir::node& item) {
  if (item.extents.size() == 0) return constant(0, item.extents, item.type);
  separate_operands(item);
  // Kernels also evaluate their formula with placeholders for products and reductions.
  if (graph_.has_costly_read(value_of_[item.operands[1]])) cut(item.operands[1], reasons::index);
  const int source = item.operands[0];
  const auto wanted = [&] {
    return gather{value_of_[source], dag_[source].extents, taking.axis,
                  spread_indices(item, taking.axis, item.extents), item.extents};
  };
  const auto is_worth_copying = [&] {
    const gather taken = wanted();
    return is_worth_packing(graph_, taken) ||
           std::ranges::any_of(dag_.stores, [&](const ir::store& result) {
             return is_worth_transposing(graph_, taken, result.array.where);
           });
  };
  if (graph_.is_in_memory(value_of_[source])
          ? is_worth_copying()
          : !is_worth_gathering_in_parts(graph_, wanted(), options_.target))
    cut(source, reasons::taken);
  return fitting(item, [&] {
    return gathered(graph_, wanted(),
                    taking.is_in_range ? std::nullopt : std::optional(value_of_[item.operands[2]]));
  });
}

void graph_builder::prepare_to_move(int operand, int axis) {
  const node_id value = value_of_[operand];
  if (graph_.has_costly_read(value) ||
      (graph_.work_of(value).arrays == 0 && !is_constant_along(graph_, value, axis)))
    cut(operand, reasons::taken);
}

node_id graph_builder::lower(const ir::roll& rolling, const ir::node& item) {
  const int source = item.operands[0];
  if (item.extents.size() == 0 || is_constant_along(graph_, value_of_[source], rolling.axis))
    return value_of_[source];
  if (!options_.fuse && !graph_.is_in_memory(value_of_[source])) cut(source, reasons::unfused);
  prepare_to_move(source, rolling.axis);
  const node_id indices =
      rolled_indices(graph_, item.extents, rolling.axis, value_of_[item.operands[1]]);
  return fitting(item, [&] {
    return gathered(graph_, {value_of_[source], item.extents, rolling.axis, indices, item.extents},
                    std::nullopt);
  });
}

// A part that is itself joined along the same axis stands for its own parts.
node_id graph_builder::lower(const ir::concat& joining, const ir::node& item) {
  if (item.extents.size() == 0) return constant(0, item.extents, item.type);
  separate_operands(item);
  for (const int operand : item.operands) prepare_to_move(operand, joining.axis);
  std::vector<part> parts;
  const node_id whole = fitting(item, [&] {
    parts.clear();
    for (const int operand : item.operands) {
      const auto inner = parts_of_.find({value_of_[operand], joining.axis});
      if (inner != parts_of_.end() && dag_[operand].type == item.type) {
        parts.insert(parts.end(), inner->second.begin(), inner->second.end());
      } else {
        parts.push_back({graph_.convert(value_of_[operand], item.type), dag_[operand].extents});
      }
    }
    return joined(graph_, parts, joining.axis, item.extents);
  });
  parts_of_[{whole, joining.axis}] = parts;
  return whole;
}

// Each term goes a distance along the axis, which is negative if its index is out of range.
node_id graph_builder::lower(const ir::scatter& scattering, const ir::node& item) {
  const shape& extents = dag_[item.operands[0]].extents;
  if (extents.size() == 0) return constant(0, item.extents, item.type);
  separate_operands(item);
  layout starts{extents, packed_layout(item.extents).strides};
  const scatter_array array{scattering.axis, item.extents[scattering.axis],
                            std::exchange(starts.strides[scattering.axis], 0), item.extents.size(),
                            scattering.rule};
  const node_id stride = constant(array.stride, extents);
  std::vector<node_id> operands = all_fitting(item, [&]() -> std::vector<node_id> {
    const node_id wanted = spread_indices(item, scattering.axis, extents);
    // Here an index only says whether its term is kept.
    if (scattering.rule == ir::scatter_rule::append)
      return {graph_.convert(value_of_[item.operands[0]], item.type), wanted};
    const node_id index = on_integers(
        operation::checked_index,
        {wanted, constant(item.extents[scattering.axis], extents), value_of_[item.operands[2]]});
    const bool replaces = scattering.rule == ir::scatter_rule::replace;
    return {
        graph_.convert(value_of_[item.operands[0]], replaces ? item.type : compute_type(item.type)),
        on_integers(operation::where,
                    {on_integers(operation::equal, {index, wanted}),
                     array.stride == 1 ? index : on_integers(operation::mul, {index, stride}),
                     constant(-1, extents)})};
  });
  if (item.operands.size() > 3) operands.push_back(value_of_[item.operands[3]]);
  return graph_.read(graph_.add({array, item.type, operands, normalized(starts)}),
                     packed_layout(item.extents));
}

}  // namespace gx::detail::fusion
