#include "runtime/recording/term.hpp"

namespace gx::detail::blas {
namespace {

term without_conjugation(const blas_argument& source) {
  if (!source.formula) return source.elements;
  return {source.elements.type, source.elements.where.extents,
          [part = source.formula](recording& out) { return record_shared(out, part, false); }};
}

}  // namespace

term::term(dtype type, const shape& extents, recorder record)
    : type_(type),
      extents_(extents),
      record_(std::make_shared<const recorder>(std::move(record))) {}

term::term(const window& elements)
    : term(elements.type, elements.where.extents, [elements](recording& out) {
        return record_input(out, elements, version_of(elements));
      }) {}

term::term(const host_value& number)
    : term(number.type, {}, [number](recording& out) { return record_scalar(out, number); }) {}

term::term(const blas_argument& source)
    : term(source.is_conjugated ? conj(without_conjugation(source)) : without_conjugation(source)) {
}

typed_formula term::as_formula(dtype destination) const {
  const auto record_self = [](const void* self, recording& out) {
    return static_cast<const term*>(self)->record(out);
  };
  return {{this, record_self}, destination};
}

term term::mapped(const index_map& map) const {
  return {type_, map.extents, [map, source = *this](recording& out) {
            return record_view(out, map, source.record(out));
          }};
}

term apply(operation code, std::vector<term> operands) {
  dtype promoted = operands.back().type();
  shape extents;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (!is_condition(code, int(i))) promoted = promote(promoted, operands[i].type());
    extents = broadcast_shapes(properties_of(code).name, extents, operands[i].extents());
  }
  const dtype operand = operand_type(code, promoted);
  return {result_type(code, operand), extents, [=, all = std::move(operands)](recording& out) {
            const auto record = [&](std::initializer_list<value_id> values) {
              return record_elementwise(out, code, compute_type(operand), extents, values);
            };
            if (all.size() == 1) return record({all[0].record(out)});
            if (all.size() == 2) return record({all[0].record(out), all[1].record(out)});
            return record({all[0].record(out), all[1].record(out), all[2].record(out)});
          }};
}

term cast(dtype type, const term& value) {
  if (type == value.type()) return value;
  return {type, value.extents(), [=](recording& out) {
            return record_elementwise(out, operation::cast, type, value.extents(),
                                      {value.record(out)});
          }};
}

term arange(index_t count) {
  const shape extents{1, {count}};
  return {dtype::int64, extents, [=](recording& out) { return record_counter(out, extents); }};
}

term take(const term& vector, const term& indices) {
  return {vector.type(), indices.extents(), [=](recording& out) {
            const value_id source = vector.record(out);
            return record_take(out, 0, false, indices.extents(), source, indices.record(out));
          }};
}

term reduce(reduction kind, const term& value, int axis) {
  shape kept;
  for (int other = 0; other < value.extents().rank; ++other) {
    if (other != axis) kept.append(value.extent(other));
  }
  return {properties_of(kind).finds_index ? dtype::int64 : value.type(), kept, [=](recording& out) {
            return record_reduction(out, kind, compute_type(value.type()), 1U << axis, kept,
                                    value.record(out));
          }};
}

term matmul(const term& a, const term& b) {
  const dtype operand = promote(a.type(), b.type());
  const shape extents = product_shape(a.extents(), b.extents());
  return {product_type(operand), extents, [=](recording& out) {
            const value_id first = a.record(out);
            return record_product(out, operand, std::nullopt, extents, first, b.record(out));
          }};
}

term structured(const term& matrix, structure form) {
  return {matrix.type(), matrix.extents(), [=](recording& out) {
            return record_structure(out, form, matrix.type(), matrix.record(out));
          }};
}

term solve(const term& matrix, structure form, const term& right_side,
           std::optional<index_t> bandwidth) {
  const dtype type = floating_type(promote(matrix.type(), right_side.type()));
  return {type, right_side.extents(), [=](recording& out) {
            const value_id first = matrix.record(out);
            return record_solve(out, form, bandwidth, type, first, right_side.record(out));
          }};
}

window evaluate(const term& value, dtype type) {
  return detail::evaluate(value.as_formula(type).source, type);
}

}  // namespace gx::detail::blas
