#include "linalg/elimination.hpp"

namespace gx::detail::linalg {
namespace {

using namespace terms;

term after_first(const term& value, int axis) { return value.slice(axis, 1, value.extent(axis)); }

// The part of an array from some place along its first axis, at one place along its second.
window column_of(const window& array, index_t first, index_t column) {
  return array.mapped(slice_map(
      array.where.extents,
      std::array{to_subscript(range(first, end)), to_subscript(column), to_subscript(all)}));
}

window slice_of(const window& array, index_t place) {
  return array.mapped(slice_map(
      array.where.extents, std::array{to_subscript(place), to_subscript(all), to_subscript(all)}));
}

}  // namespace

elimination::elimination(const term& augmented, dtype type) {
  window remaining = evaluate(augmented, type);
  pivots_ = allocate_beside(remaining, type, {2, {augmented.extent(0), augmented.extent(2)}});
  for (index_t step = 0; step < augmented.extent(0); ++step) {
    const term all_rows = remaining;
    const term best = evaluate(reduce(reduction::argmax, abs(all_rows.at(1, 0)), 0));
    shape one_row = all_rows.extents();
    one_row[0] = 1;
    const term row =
        rows_.emplace_back(evaluate(take(all_rows, best.broadcast(one_row), 0).at(0, 0)));
    const term pivot = row.at(0, 0);
    write(slice_of(pivots_, step), where(best == 0, pivot, of(operation::negate, pivot)));
    // The first row takes the place of the pivot's.
    const term others = where(places(all_rows.extent(0) - 1, 3, 0) + 1 == best,
                              all_rows.slice(0, 0, 1), after_first(all_rows, 0));
    const term first = others.slice(1, 0, 1);
    const term multipliers = evaluate(where(pivot == 0, first, first / pivot));
    remaining = evaluate(after_first(others, 1) - mul(multipliers, after_first(row, 0)));
  }
}

window elimination::solutions() const {
  const index_t order = std::ssize(rows_);
  const shape& first = rows_[0].where.extents;
  window x = allocate_beside(pivots_, pivots_.type, {3, {order, first[0] - order, first[1]}});
  for (index_t step = order - 1; step >= 0; --step) {
    const term row = rows_[step];
    const term known = reduce(
        reduction::sum,
        mul(row.slice(0, 1, order - step).expanded(1), term(x).slice(0, step + 1, order)), 0);
    write(slice_of(x, step), (row.slice(0, order - step, row.extent(0)) - known) / row.at(0, 0));
  }
  return x;
}

window cholesky_factors(const term& matrices, dtype type) {
  window remaining = evaluate(matrices, type);
  window factors = allocate_beside(remaining, type, matrices.extents());
  write(factors, index_t{0});
  for (index_t step = 0; step < matrices.extent(0); ++step) {
    const term first = term(remaining).at(1, 0);
    const term root = of(operation::sqrt, real(first.at(0, 0)));
    const window column = column_of(factors, step, step);
    write(column, where(places(first.extent(0), 2, 0) == 0, root, first / root));
    const term below = after_first(column, 0);
    remaining =
        evaluate(after_first(after_first(remaining, 0), 1) - mul(below.expanded(1), conj(below)));
  }
  return factors;
}

}  // namespace gx::detail::linalg
