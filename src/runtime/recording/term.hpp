// Expressions whose types and ranks are run-time values, so that the library's own routines (the
// BLAS, the factorisations, the sources and scatter_add) are each compiled once.
#pragma once

#include <gx/blas/parameters.hpp>

namespace gx::detail::terms {

// Follows the rules of the public expressions.
class term {
 public:
  struct node;

  term(dtype type, const shape& extents, node top);
  term(const window& elements);
  term(const host_value& number);
  term(const blas_argument& source);
  term(index_t number) : term(make_host_value(dtype::int64, &number)) {}
  template <int Rank>
  term(const input<Rank>& source) : term(source.value) {}
  template <int Rank>
  term(const output<Rank>& array) : term(array.value) {}

  dtype type() const { return type_; }
  const shape& extents() const { return extents_; }
  index_t extent(int axis) const { return extents_[axis]; }
  value_id record(recording& out) const;
  typed_formula as_formula(dtype destination) const;

  term mapped(const index_map& map) const;
  term t() const { return mapped(transpose_map(extents_)); }
  term as_row() const { return mapped(expand_map(extents_, 0)); }
  term as_col() const { return mapped(expand_map(extents_, 1)); }

 private:
  dtype type_;
  shape extents_;
  std::shared_ptr<const node> top_;
};

template <element T>
term number_of(T value) {
  return make_host_value(dtype_of<T>, &value);
}

term apply(operation code, std::vector<term> operands);
template <class... Operands>
term of(operation code, const Operands&... operands) {
  return apply(code, {term(operands)...});
}
term cast(dtype type, const term& value);

#define GX_DEFINE(function, code) \
  inline term function(const term& a, const term& b) { return apply(operation::code, {a, b}); }
GX_DEFINE(operator+, add)
GX_DEFINE(operator-, subtract)
GX_DEFINE(operator==, equal)
GX_DEFINE(mul, mul)
GX_DEFINE(minimum, minimum)
GX_DEFINE(maximum, maximum)
#undef GX_DEFINE

inline term conj(const term& value) {
  return is_complex(value.type()) ? apply(operation::conj, {value}) : value;
}
inline term real(const term& value) { return apply(operation::real, {value}); }
inline term where(const term& condition, const term& a, const term& b) {
  return apply(operation::where, {condition, a, b});
}

// Each element's position in row-major order.
term iota(const shape& extents);
inline term arange(index_t count) { return iota({1, {count}}); }
// The slices at the indices. A vector takes indices of any rank.
term take(const term& source, const term& indices, int axis = 0);
// Zeros of the given extents, each plus the slices of integers whose indices name it.
term scatter(const term& slices, const term& indices, int axis, const shape& extents);
// The same for the elements of an array.
term scatter(const term& slices, const term& indices, int axis, const window& start,
             bool is_binned);
term reduce(reduction kind, const term& value, int axis);
term matmul(const term& a, const term& b);
term structured(const term& matrix, structure form);
term solve(const term& matrix, structure form, const term& right_side,
           std::optional<index_t> bandwidth = {});

// Into new storage.
window evaluate(const term& value, dtype type);

}  // namespace gx::detail::terms
