#include "blas/storage_schemes.hpp"

#include <algorithm>
#include <limits>

namespace gx::detail::blas {
namespace {

// n (n + 1) / 2. The upper half of a product with 2^63 is a halving.
term triangle_number(const term& n) {
  return apply(operation::multiply_high, {mul(n, n + 1), std::numeric_limits<index_t>::min()});
}

}  // namespace

banded_matrix::banded_matrix(const blas_argument& diagonals, index_t below, index_t above)
    : stored_(diagonals.formula ? evaluate(diagonals, diagonals.elements.type)
                                : diagonals.elements),
      is_conjugated_(diagonals.is_conjugated && !diagonals.formula),
      below_(below),
      above_(above) {
  const per_axis& strides = stored_.where.strides;
  whole_ = {{}, {strides[0], strides[1] - strides[0]}, stored_.where.offset + above * strides[0]};
}

banded_matrix banded_matrix::with(op transposes) const {
  banded_matrix result = *this;
  if (transposes == op::none) return result;
  std::swap(result.below_, result.above_);
  std::swap(result.whole_.strides[0], result.whole_.strides[1]);
  result.is_conjugated_ ^= transposes == op::conjugate_transpose;
  return result;
}

// A sum over the diagonals, for each row.
term banded_matrix::times(const term& x, index_t rows, std::optional<structure> form) const {
  const bool mirrors = form && form->kind != structure_kind::triangular;
  const index_t before = std::min(mirrors ? below_ + above_ : below_, rows - 1);
  const index_t after = std::min(mirrors ? below_ + above_ : above_, x.extent(0) - 1);
  const term row = arange(rows).as_col();
  const term distance = arange(before + after + 1) - before;
  const term column = minimum(maximum(row + distance, 0), x.extent(0) - 1);
  const term is_inside = column == row + distance;

  term stored_row = row;
  term stored_column = column;
  if (mirrors) {
    stored_row = form->part == lower ? maximum(row, column) : minimum(row, column);
    stored_column = row + column - stored_row;
  }
  const auto [first, last] = span_of(stored_.where);
  window flat = stored_;
  flat.where = {{1, {last - first + 1}}, {1}, first};
  const term offset = mul(stored_row, whole_.strides[0]) + mul(stored_column, whole_.strides[1]);
  term element = take(flat, where(is_inside, offset, 0) + (whole_.offset - first));
  if (is_conjugated_) element = conj(element);
  if (form && form->kind == structure_kind::hermitian)
    element = where(distance == 0, real(element), where(stored_row == row, element, conj(element)));

  const dtype type = compute_type(product_type(promote(element.type(), x.type())));
  const term factor = cast(type, take(x, column));
  term terms = mul(element, factor);
  if (form && form->diagonal == unit_diagonal) terms = where(distance == 0, factor, terms);
  return reduce(reduction::sum, where(is_inside, terms, cast(type, 0)), 1);
}

// The square with the band's strides stays within the array, so it can stand for the matrix.
term banded_matrix::solve(structure form, const term& right_side) const {
  const index_t order = right_side.extent(0);
  // No unknown depends on another, so one that is infinite must not reach the rest.
  if (below_ + above_ == 0) {
    if (form.diagonal == unit_diagonal) return right_side;
    window diagonal = stored_;
    diagonal.where = {{1, {order}}, {stored_.where.strides[1]}, stored_.where.offset};
    return apply(operation::divide, {right_side, is_conjugated_ ? conj(diagonal) : diagonal});
  }
  window square = stored_;
  const dtype type = compute_type(floating_type(promote(square.type, right_side.type())));
  // Converting the square itself would take the memory of a dense matrix.
  if (square.type != type) {
    const auto [first, last] = span_of(stored_.where);
    square.where = {{1, {last - first + 1}}, {1}, first};
    square = evaluate(square, type);
    square.where = {{2, {order, order}}, whole_.strides, whole_.offset - first};
  } else {
    square.where = {{2, {order, order}}, whole_.strides, whole_.offset};
  }
  return blas::solve(is_conjugated_ ? conj(square) : square, form, right_side,
                     std::min(below_ + above_, order - 1));
}

// A lower triangle is an upper one read backwards, with both indices counted from the end.
term unpacked(const term& packed, triangle_part part, index_t order) {
  const term places = part == upper ? arange(order) : term(order - 1) - arange(order);
  const term index =
      minimum(places.as_col(), places) + triangle_number(maximum(places.as_col(), places));
  return take(packed, part == upper ? index : term(packed_size(order) - 1) - index);
}

packed_places places_in_packed(triangle_part part, index_t order) {
  const index_t size = packed_size(order);
  const term index = part == upper ? arange(size) : term(size - 1) - arange(size);
  // Exact while the index is below 2^49.
  const term root = apply(operation::sqrt, {mul(index, 8) + 1});
  const term column = cast(dtype::int64, apply(operation::divide, {root - 1, 2}));
  const term row = index - triangle_number(column);
  if (part == upper) return {row, column};
  return {term(order - 1) - row, term(order - 1) - column};
}

}  // namespace gx::detail::blas
