#include "blas/term.hpp"

namespace gx::detail::blas {

term::term(dtype type, const shape& extents, recorder record)
    : type_(type),
      extents_(extents),
      record_(std::make_shared<const recorder>(std::move(record))) {}

term::term(const input& source)
    : term(source.type, source.extents,
           [from = source.source](recording& out) { return from.record(from.expression, out); }) {}

term::term(const window& elements)
    : term(elements.type, elements.where.extents, [elements](recording& out) {
        return record_input(out, elements, version_of(elements));
      }) {}

term::term(const coefficient& factor)
    : term(factor.is_on_device()
               ? term(factor.on_device)
               : term(factor.value.type, {}, [value = factor.value](recording& out) {
                   return record_scalar(out, value);
                 })) {}

formula term::as_formula() const {
  return {this, [](const void* self, recording& out) {
            return static_cast<const term*>(self)->record(out);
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

term matmul(const term& a, const term& b) {
  const dtype operand = promote(a.type(), b.type());
  const shape extents = product_shape(a.extents(), b.extents());
  return {product_type(operand), extents, [=](recording& out) {
            const value_id left = a.record(out);
            return record_product(out, operand, std::nullopt, extents, left, b.record(out));
          }};
}

term scaled(const coefficient& factor, const term& value) {
  if (factor.is_on_device()) return apply(operation::where, {factor, mul(factor, value), factor});
  return factor.is_zero ? term(factor) : mul(factor, value);
}

void scale(const window& destination, const coefficient& beta) {
  assign(destination, scaled(beta, destination));
}

void update(const window& destination, const coefficient& alpha, const term& value,
            const coefficient& beta) {
  if (alpha.is_zero) return scale(destination, beta);
  const term added = scaled(alpha, value);
  assign(destination, beta.is_zero ? added : added + scaled(beta, destination));
}

}  // namespace gx::detail::blas
