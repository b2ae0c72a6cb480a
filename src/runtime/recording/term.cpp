#include "runtime/recording/term.hpp"

#include "runtime/recording/recording.hpp"

namespace gx::detail::terms {

struct term::node {
  // A leaf, a view, or any other node of the IR without its operands.
  choice<window, host_value, std::shared_ptr<const recording>, index_map, ir::node> what;
  std::vector<term> operands;
};

namespace {

term made_of(dtype type, const ir::node& item, std::vector<term> operands) {
  return {type, item.extents, {item, std::move(operands)}};
}

term without_conjugation(const blas_argument& source) {
  if (!source.formula) return source.elements;
  return {source.elements.type, source.elements.where.extents, {source.formula}};
}

}  // namespace

term::term(dtype type, const shape& extents, node top)
    : type_(type), extents_(extents), top_(std::make_shared<const node>(std::move(top))) {}
term::term(const window& elements) : term(elements.type, elements.where.extents, {elements}) {}
term::term(const host_value& number) : term(number.type, {}, {number}) {}
term::term(const blas_argument& source)
    : term(source.is_conjugated ? conj(without_conjugation(source)) : without_conjugation(source)) {
}

value_id term::record(recording& out) const {
  ir::operand_list operands;
  for (const term& operand : top_->operands) operands.push_back(operand.record(out));
  return top_->what.visit(
      [&](const window& elements) { return out.add_input(elements, version_of(elements)); },
      [&](const host_value& number) { return out.add_scalar(number); },
      [&](const std::shared_ptr<const recording>& part) { return out.add_part(part, false); },
      [&](const index_map& map) { return out.dag.add_view(map, operands[0]); },
      [&](ir::node item) {
        item.operands = operands;
        // A formula of small floats has not been rounded, and taking from it does not round.
        if (item.does.is<ir::take>()) item.type = out.dag[operands[0]].type;
        return out.dag.add(item);
      });
}

typed_formula term::as_formula(dtype destination) const {
  const auto record_self = [](const void* self, recording& out) {
    return static_cast<const term*>(self)->record(out);
  };
  return {{this, record_self}, destination};
}

term term::mapped(const index_map& map) const { return {type_, map.extents, {map, {*this}}}; }

term apply(operation code, std::vector<term> operands) {
  dtype promoted = operands.back().type();
  shape extents;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (!is_condition(code, int(i))) promoted = promote(promoted, operands[i].type());
    extents = broadcast_shapes(properties_of(code).name, extents, operands[i].extents());
  }
  const dtype operand = operand_type(code, promoted);
  const dtype computed = compute_type(operand);
  return made_of(result_type(code, operand),
                 {ir::elementwise{code, computed}, result_type(code, computed), extents},
                 std::move(operands));
}

term cast(dtype type, const term& value) {
  if (type == value.type()) return value;
  return made_of(type, {ir::elementwise{operation::cast, type}, type, value.extents()}, {value});
}

term iota(const shape& extents) {
  return made_of(dtype::int64, {ir::iota{}, dtype::int64, extents}, {});
}

term take(const term& source, const term& indices, int axis) {
  shape extents = source.extents();
  extents[axis] = indices.extents().size();
  return made_of(source.type(),
                 {ir::take{axis}, {}, extents.rank == 1 ? indices.extents() : extents},
                 {source, indices, fault_address});
}

term scatter(const term& slices, const term& indices, int axis, const shape& extents) {
  return made_of(dtype::int64, {ir::scatter{axis, false}, dtype::int64, extents},
                 {slices, indices, fault_address});
}

term scatter(const term& slices, const term& indices, int axis, const window& start,
             bool is_binned) {
  return made_of(start.type, {ir::scatter{axis, is_binned}, start.type, start.where.extents},
                 {slices, indices, fault_address, start});
}

term reduce(reduction kind, const term& value, int axis) {
  shape kept;
  for (int other = 0; other < value.extents().rank; ++other) {
    if (other != axis) kept.append(value.extent(other));
  }
  const dtype type = properties_of(kind).finds_index ? dtype::int64 : value.type();
  return made_of(
      type, {ir::reduce{kind, 1U << axis, compute_type(value.type())}, compute_type(type), kept},
      {value});
}

term matmul(const term& a, const term& b) {
  const dtype operand = promote(a.type(), b.type());
  return made_of(product_type(operand),
                 {ir::product{operand}, ir::product_result_type(operand),
                  product_shape(a.extents(), b.extents())},
                 {a, b});
}

term structured(const term& matrix, structure form) {
  return made_of(matrix.type(),
                 {ir::structured{form}, compute_type(matrix.type()), matrix.extents()}, {matrix});
}

term solve(const term& matrix, structure form, const term& right_side,
           std::optional<index_t> bandwidth) {
  const dtype type = floating_type(promote(matrix.type(), right_side.type()));
  return made_of(type, {ir::solve{form, bandwidth}, compute_type(type), right_side.extents()},
                 {matrix, right_side});
}

window evaluate(const term& value, dtype type) {
  return detail::evaluate(value.as_formula(type).source, type);
}

}  // namespace gx::detail::terms
