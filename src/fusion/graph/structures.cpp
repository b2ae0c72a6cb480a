#include "fusion/graph/structures.hpp"

namespace gx::detail::fusion {

layout distance_layout(const shape& extents, triangle_part part) {
  return {extents, part == lower ? per_axis{1, -1} : per_axis{-1, 1}};
}

node_id structured_value(graph& values, node_id source, const shape& extents, structure form) {
  const dtype type = compute_type(values[source].type);
  const node_id own = values.convert(source, type);
  const node_id zero = values.count({extents});
  const auto compare = [&](operation code) {
    return values.apply(code, dtype::boolean,
                        {values.count(distance_layout(extents, form.part)), zero});
  };
  const auto choose = [&](operation comparison, node_id chosen, node_id other) {
    return values.apply(operation::where, type, {compare(comparison), chosen, other});
  };
  if (form.kind == structure_kind::hermitian && !is_complex(type))
    form.kind = structure_kind::symmetric;

  node_id outside = form.kind == structure_kind::triangular
                        ? values.convert(zero, type)
                        : values.mapped(own, transpose_map(extents));
  if (form.kind == structure_kind::hermitian)
    outside = values.apply(operation::conj, type, {outside});
  node_id whole = choose(operation::greater_equal, own, outside);
  if (form.kind == structure_kind::hermitian) {
    const node_id real = values.apply(operation::real, real_type(type), {own});
    whole = choose(operation::equal, values.convert(real, type), whole);
  } else if (form.diagonal == unit_diagonal) {
    whole = choose(operation::equal, values.convert(values.count({extents, {}, 1}), type), whole);
  }

  const node_id stored = values.unconjugated(source);
  if (values.is_in_memory(stored) && extents[0] == extents[1] && extents[0] > 1)
    values.structures[whole] = {form, stored, stored != source};
  return whole;
}

}  // namespace gx::detail::fusion
