// Expressions whose types and ranks are run-time values, so that the library's own routines (the
// BLAS, the factorisations, the sources and the vocabulary) are each compiled once.
#pragma once

#include <gx/blas/parameters.hpp>

#include "ir/attributes.hpp"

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
  int rank() const { return extents_.rank; }
  index_t size() const { return extents_.size(); }
  value_id record(recording& out) const;
  typed_formula as_formula(dtype destination) const;
  // For a gx::expr.
  std::shared_ptr<const recording> shared() const { return share(as_formula(type_).source); }

  term mapped(const index_map& map) const;
  term t() const { return mapped(transpose_map(extents_)); }
  term as_row() const { return expanded(0); }
  term as_col() const { return expanded(1); }
  term expanded(int axis) const { return mapped(expand_map(extents_, axis)); }
  term broadcast(const shape& to) const { return mapped(broadcast_map(extents_, to)); }
  term slice(int axis, index_t begin, index_t stop) const;
  // Without that axis.
  term at(int axis, index_t index) const;

 private:
  class recorder;

  dtype type_;
  shape extents_;
  std::shared_ptr<const node> top_;
};

template <element T>
term number_of(T value) {
  return make_host_value(dtype_of<T>, &value);
}

// Rounded to the type in which `type` is computed, or to that of its parts.
term number_in(dtype type, double value);

term apply(operation code, std::vector<term> operands);
template <class... Operands>
term of(operation code, const Operands&... operands) {
  return apply(code, {term(operands)...});
}
term cast(dtype type, const term& value);
// To its own type, which a formula of small floats has not been.
term rounded(const term& value);

#define GX_DEFINE(function, code) \
  inline term function(const term& a, const term& b) { return apply(operation::code, {a, b}); }
GX_DEFINE(operator+, add)
GX_DEFINE(operator-, subtract)
GX_DEFINE(operator==, equal)
GX_DEFINE(operator!=, not_equal)
GX_DEFINE(operator<, less)
GX_DEFINE(operator<=, less_equal)
GX_DEFINE(operator>, greater)
GX_DEFINE(operator>=, greater_equal)
GX_DEFINE(operator&&, logical_and)
GX_DEFINE(operator||, logical_or)
GX_DEFINE(operator/, divide)
GX_DEFINE(mul, mul)
GX_DEFINE(minimum, minimum)
GX_DEFINE(maximum, maximum)
#undef GX_DEFINE

inline term conj(const term& value) {
  return is_complex(value.type()) ? apply(operation::conj, {value}) : value;
}
inline term real(const term& value) { return apply(operation::real, {value}); }
inline term abs(const term& value) { return apply(operation::abs, {value}); }
inline term isnan(const term& value) { return apply(operation::isnan, {value}); }
// Rounded on its own, where a `mul` would be contracted with a sum that follows.
term rounded_product(const term& a, const term& b);
inline term where(const term& condition, const term& a, const term& b) {
  return apply(operation::where, {condition, a, b});
}

// Each element's position in row-major order.
term iota(const shape& extents);
inline term arange(index_t count) { return iota({1, {count}}); }
// Each element's place along an axis, with extent 1 along the others.
term places(index_t count, int rank, int axis);
term reshape(const term& source, const shape& extents);
inline term flattened(const term& source) { return reshape(source, {1, {source.size()}}); }
term concat(const term& a, const term& b, int axis);
// See ir::take. A single index removes the axis.
term take(const term& source, const term& indices, int axis = 0);
// From a vector, by an array of indices that are known to be good.
term take_in_range(const term& source, const term& indices);

enum class bad_index : std::uint8_t { is_reported, is_passed_over };

// Zeros of the given extents, each combined with the slices whose indices name it.
term scatter(const term& slices, const term& indices, int axis, const shape& extents,
             ir::scatter_rule rule, bad_index bad = bad_index::is_reported);
// The same for the elements of an array. There must be slices.
term scatter(const term& slices, const term& indices, int axis, const window& start,
             ir::scatter_rule rule);
term reduce_over(reduction kind, const term& value, axis_set axes);
inline term reduce(reduction kind, const term& value, int axis) {
  return reduce_over(kind, value, 1U << axis);
}
term scan(reduction kind, const term& value, int axis);

struct sorted_terms {
  term values, indices;
};

// Where the indices are not wanted, sorted_values is cheaper.
sorted_terms sort(const term& keys, int axis, bool descends = false);
// See ir::best.
sorted_terms known_best(const sorted_terms& found, const term& lines, bool descends);
term sorted_values(const term& keys, int axis);
// See ir::fourier. `length` is the last extent of the result.
term fourier(fourier_kind kind, const term& source, int rank, index_t length);
term matmul(const term& a, const term& b);
term structured(const term& matrix, structure form);
term solve(const term& matrix, structure form, const term& right_side,
           std::optional<index_t> bandwidth = {});

struct eliminated_terms {
  term result, failures;
};

// See ir::eliminate. The operands are the matrices, and perhaps their right sides.
eliminated_terms eliminate(ir::elimination_goal goal, dtype type, std::vector<term> operands);

// Into new storage.
window evaluate(const term& value, dtype type);
inline window evaluate(const term& value) { return evaluate(value, value.type()); }
// For a routine that needs an address: each rank gets all of it, as its own.
window evaluate_whole(const term& value, dtype type);
// As one plan.
std::array<window, 2> evaluate_both(const term& first, const term& second);
void write(const window& destination, const term& value);
// The only element, for which this waits.
index_t read_integer(const term& value);

}  // namespace gx::detail::terms
