#include "blas/pointers/pointer_call.hpp"

#include <gx/detail/offload.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace gx::detail::blas {

window pending_array::wrapped() const {
  checked_extents(routine, where.extents);
  const std::optional<window> buffer = rest_of_tensor(first.address, first.type);
  if (!buffer || where.extents.size() == 0) return wrap_memory(first.address, first.type, where);
  // In floating point, because a huge increment could overflow.
  double needed = 1;
  for (int axis = 0; axis < where.extents.rank; ++axis)
    needed += double(where.extents[axis] - 1) * std::abs(double(where.strides[axis]));
  if (needed > double(buffer->where.extents[0])) {
    throw argument_error(
        fmt::format("{}: {} needs {:.0f} elements, and its tensor has {} from there on; check the "
                    "sizes and strides",
                    routine, name, needed, buffer->where.extents[0]));
  }
  return {buffer->owner, buffer->base, first.type, where};
}

pending_array pending_array::with(op transposes) const {
  pending_array result = conjugated(transposes == op::conjugate_transpose);
  if (transposes != op::none) result.where = apply(transpose_map(where.extents), where);
  return result;
}

pending_array pending_array::conjugated(bool conjugates) const {
  return {routine, name, first, where, is_conjugated != conjugates};
}

pending_array strided_vector(std::string_view routine, std::string_view name, const_pointer first,
                             index_t size, index_t increment) {
  size = std::max<index_t>(size, 0);
  index_t offset = 0;
  if (increment < 0 && size > 0 && __builtin_mul_overflow(1 - size, increment, &offset))
    throw argument_error(fmt::format("{}: {} elements with the increment {} lie beyond any address",
                                     routine, size, increment));
  return {routine, name, first, {{1, {size}}, {increment}, offset}};
}

bool only_checks() {
  const offload_policy* const policy = offload_scope::current();
  return policy != nullptr && policy->only_checks;
}

pointer_call::pointer_call(std::string_view name, storage_order order)
    : name_(name), order_(order) {
  next(order <= col_major, "the order", index_t(order), "row_major or col_major");
}

void pointer_call::next(bool is_valid, std::string_view name, index_t value, std::string_view rule,
                        index_t bound) {
  ++position_;
  if (is_valid) return;
  throw bad_parameter(fmt::format("{}: {} (parameter {}) is {}; it must be {}", name_, name,
                                  position_, value, fmt::format(fmt::runtime(rule), bound)),
                      position_);
}

pointer_call& pointer_call::option(triangle_part part) {
  next(part <= upper, "the triangle", index_t(part), "lower or upper");
  return *this;
}

pointer_call& pointer_call::option(diagonal_kind diagonal) {
  next(diagonal <= unit_diagonal, "the diagonal", index_t(diagonal),
       "unit_diagonal or non_unit_diagonal");
  return *this;
}

pointer_call& pointer_call::option(matrix_side side) {
  next(side <= right, "the side", index_t(side), "left or right");
  return *this;
}

pointer_call& pointer_call::option(op transposes, std::optional<op> refused) {
  next(transposes <= op::conjugate_transpose && transposes != refused, "the operation",
       index_t(transposes),
       !refused                   ? "op::none, op::transpose or op::conjugate_transpose"
       : refused == op::transpose ? "op::none or op::conjugate_transpose"
                                  : "op::none or op::transpose");
  return *this;
}

pointer_call& pointer_call::size(std::string_view name, index_t value) {
  next(value >= 0, name, value, "at least 0");
  return *this;
}

pointer_call& pointer_call::coefficient() {
  ++position_;
  return *this;
}

pending_array pointer_call::vector(std::string_view name, const_pointer first, index_t size,
                                   index_t increment) {
  ++position_;
  next(increment != 0, name == "x" ? "incx" : "incy", increment, "positive or negative");
  return strided_vector(name_, name, first, size, increment);
}

pending_array pointer_call::matrix(std::string_view name, const_pointer first, op transposes,
                                   index_t rows, index_t columns, index_t leading) {
  if (transposes != op::none) std::swap(rows, columns);
  const index_t least = std::max<index_t>(is_row_major() ? columns : rows, 1);
  ++position_;
  next(leading >= least, "the leading dimension", leading, "at least {}", least);
  const per_axis strides = is_row_major() ? per_axis{leading, 1} : per_axis{1, leading};
  return pending_array{name_, name, first, {{2, {rows, columns}}, strides}}.with(transposes);
}

pending_array pointer_call::band(const_pointer first, index_t diagonals, index_t lines,
                                 index_t leading) {
  ++position_;
  next(leading >= diagonals, "the leading dimension", leading, "at least {}", diagonals);
  return {name_, "A", first, {{2, {diagonals, lines}}, {1, leading}}};
}

pending_array pointer_call::packed(const_pointer first, index_t order) {
  ++position_;
  const index_t twice = make_shape(name_, std::array{order, order}).size() + order;
  return {name_, "A", first, {{1, {twice / 2}}, {1}}};
}

}  // namespace gx::detail::blas
