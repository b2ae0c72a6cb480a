// Restates a statement so that the rules have less to know: views of arrays become arrays,
// triangles become masks, and a transform along a split axis becomes several.
#include "distribution/homes.hpp"
#include "fusion/rewrite/rules.hpp"

namespace gx::detail::distribution {
namespace {

// The algebra that a rank could no longer see in its own parts. All ranks plan for one machine.
ir::dag after_algebra(const ir::dag& source) {
  ir::dag result = fusion::merge_equal_nodes(source, cost::host_machine());
  for (const auto rule :
       {fusion::scale_by_diagonal, fusion::sum_diagonal_of_product, fusion::order_product_chain})
    result = fusion::rewrite(result, cost::host_machine(), rule);
  return result;
}

operation comparison_for(triangle_part part) {
  return part == lower ? operation::greater_equal : operation::less_equal;
}

}  // namespace

homed_statement::homed_statement(const problem& given) : given_(given) {
  affordable_bytes = double(given.large_bytes);
  for (const given_array& array : given.arrays) {
    if (array.parts.empty() || array.where.extents.size() == 0) continue;
    const index_t size = std::min(array.where.extents.size(), offsets_of(array.where).length());
    affordable_bytes = std::max(affordable_bytes, double(size) * size_of(array.type) / given.ranks);
  }
  const ir::dag source = after_algebra(given.source);
  dag.maps = source.maps;
  dag.functions = source.functions;
  const auto whole = [&](std::size_t array) {
    return place{int(array), given.arrays[array].type, given.arrays[array].where};
  };
  std::vector<ir::value> renumbered;
  for (ir::node item : source.nodes) {
    // Where no rank has whole lines, the best of them have no quicker way than their formula.
    const bool is_further = item.does.is<ir::result>();
    if (const ir::node& finding = is_further ? source[item.operands[0]] : item;
        finding.does.is<ir::best>() &&
        strongest_pull(renumbered[finding.operands[2]], 1U << (finding.extents.rank - 1)) !=
            nullptr) {
      renumbered.push_back(renumbered[finding.operands[int(is_further)]]);
      continue;
    }
    for (ir::value& operand : item.operands) operand = renumbered[operand];
    const auto* const leaf = item.does.get<ir::input>();
    renumbered.push_back(leaf != nullptr ? add_input(whole(leaf->array)) : add_simplified(item));
  }
  for (const ir::store& effect : source.stores) {
    ir::value value = renumbered[effect.source];
    if (const shape& extents = effect.array.where.extents; effect.part) {
      value = add_elementwise(operation::where, compute_type(effect.array.type), extents,
                              {add_comparison_of_places(comparison_for(*effect.part), extents),
                               value, add_input(whole(source.inputs.size() + dag.stores.size()))});
    }
    dag.stores.push_back({.source = value});
  }
}

ir::value homed_statement::add_simplified(const ir::node& item) {
  if (const auto* const viewing = item.does.get<ir::view>())
    return add_view(index_map(dag.maps[viewing->map]), item.operands[0]);
  if (item.operands.empty()) return add(item);
  if (const auto* const leaf = dag[item.operands[0]].does.get<ir::input>();
      leaf != nullptr && item.does.is<ir::reshape>()) {
    const place whole = inputs[leaf->array];
    if (const std::optional<layout> where = reshaped_layout(whole.where, item.extents))
      return add_input({whole.array, whole.type, *where});
  }
  if (homes[item.operands[0]].pulls.empty()) return add(item);
  if (const auto* const filling = item.does.get<ir::structured>())
    return add_structured(filling->form, item);
  return item.does.is<ir::fourier>() ? add_fourier(item) : add(item);
}

ir::value homed_statement::add_input(const place& elements) {
  inputs.push_back(elements);
  return add({ir::input{int(inputs.size()) - 1}, elements.type, elements.where.extents});
}

ir::value homed_statement::add_view(const index_map& map, ir::value source) {
  if (const auto* const leaf = dag[source].does.get<ir::input>()) {
    const place whole = inputs[leaf->array];
    return add_input({whole.array, whole.type, apply(map, whole.where)});
  }
  dag.maps.push_back(map);
  return add({ir::view{int(dag.maps.size()) - 1}, dag[source].type, map.extents, {source}});
}

ir::value homed_statement::add_elementwise(operation code, dtype type, const shape& extents,
                                           const ir::operand_list& operands) {
  return add({ir::elementwise{code, type}, result_type(code, type), extents, operands});
}

// Of each element's row with its column.
ir::value homed_statement::add_comparison_of_places(operation code, const shape& extents) {
  const ir::value rows = add({ir::iota{}, dtype::int64, {2, {extents[0], 1}}});
  const ir::value columns = add({ir::iota{}, dtype::int64, {2, {1, extents[1]}}});
  return add_elementwise(code, dtype::int64, extents, {rows, columns});
}

ir::value homed_statement::add_structured(structure form, const ir::node& item) {
  const ir::value stored = item.operands[0];
  const auto apply = [&](operation code, const ir::operand_list& operands) {
    return add_elementwise(code, item.type, item.extents, operands);
  };
  const auto constant = [&](index_t number) { return add({ir::constant{number}, dtype::int64}); };
  const bool conjugates = form.kind == structure_kind::hermitian && is_complex(item.type);
  ir::value other = form.kind == structure_kind::triangular
                        ? constant(0)
                        : add_view(transpose_map(item.extents), stored);
  if (conjugates) other = apply(operation::conj, {other});
  const ir::value whole =
      apply(operation::where,
            {add_comparison_of_places(comparison_for(form.part), item.extents), stored, other});
  if (!conjugates && form.diagonal != unit_diagonal) return whole;
  const ir::value diagonal = conjugates ? apply(operation::real, {stored}) : constant(1);
  return apply(operation::where,
               {add_comparison_of_places(operation::equal, item.extents), diagonal, whole});
}

// Its first axis is transformed apart from the others, and where there is a choice, the part whose
// lines are whole on each rank goes first.
ir::value homed_statement::add_fourier(const ir::node& item) {
  const ir::fourier whole = *item.does.get<ir::fourier>();
  const int first = item.extents.rank - whole.rank, last = item.extents.rank - 1;
  const int split = homes[item.operands[0]].pulls[0].axis;
  if (whole.rank == 1 || split < first || size_of_axes(item.extents, {0, first}) >= given_.ranks)
    return add(item);
  const auto others = [&](ir::value source) {
    return add_simplified(
        {ir::fourier{whole.kind, whole.rank - 1}, item.type, item.extents, {source}});
  };
  const auto along_first = [&](ir::value source) {
    const bool is_forward =
        whole.kind == fourier_kind::forward || whole.kind == fourier_kind::from_real;
    const index_map there = move_map(dag[source].extents, first, last);
    const ir::value lines =
        add({ir::fourier{is_forward ? fourier_kind::forward : fourier_kind::backward, 1},
             promote(item.type, dtype::complex64),
             there.extents,
             {add_view(there, source)}});
    return add_view(move_map(there.extents, last, first), lines);
  };
  const bool others_lead = whole.kind == fourier_kind::from_real ||
                           (whole.kind != fourier_kind::to_real && split == first);
  return others_lead ? along_first(others(item.operands[0]))
                     : others(along_first(item.operands[0]));
}

}  // namespace gx::detail::distribution
