// The messages of checks that the headers make.
#include <gx/compound_assignment.hpp>
#include <gx/core/error.hpp>
#include <gx/indexing.hpp>
#include <gx/structure.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace gx::detail {

void throw_scalar_out_of_range(const std::string& value, dtype type) {
  throw argument_error(fmt::format(
      "the scalar {} does not fit {}; widen the tensor with gx::cast<T>(e)", value, name_of(type)));
}

void throw_ragged_literal(int axis, index_t expected, index_t found) {
  throw shape_error(fmt::format(
      "tensor: the lists along axis {} have {} and {} elements; they must be equally long", axis,
      expected, found));
}

void check_product_keeps_shape(const shape& destination, const shape& product) {
  if (destination == product) return;
  throw shape_error(fmt::format(
      "*=: the product is {}, and the destination is {}; write A = A * B to change the shape",
      to_string(product), to_string(destination)));
}

axis_set to_axis_set(std::string_view operation, std::span<const index_t> named, int rank) {
  axis_set axes = 0;
  for (const index_t each : named) {
    const int axis = axis_number(operation, each, rank);
    if (contains(axes, axis)) {
      throw argument_error(fmt::format("{}: ({}) names axis {} twice; name each axis once",
                                       operation, fmt::join(named, ", "), axis));
    }
    axes |= 1U << axis;
  }
  return axes;
}

reduction_request make_request(const shape& source, axis_set axes, bool keeps_axes) {
  reduction_request request{axes};
  for (int axis = 0; axis < source.rank; ++axis) {
    const bool is_reduced = contains(request.axes, axis);
    if (is_reduced) request.count *= source[axis];
    if (!is_reduced || keeps_axes) request.result.append(is_reduced ? 1 : source[axis]);
  }
  return request;
}

void check_not_empty(std::string_view name, const reduction_request& request, const shape& source) {
  if (request.count > 0) return;
  throw shape_error(fmt::format("{}: {} has no elements to choose from; check size() first", name,
                                to_string(source)));
}

void check_dot(const shape& x, const shape& y) {
  if (x == y) return;
  throw shape_error(fmt::format(
      "dot: the vectors have {} and {} elements; they must be equally long", x[0], y[0]));
}

void check_square(std::string_view operation, const shape& extents) {
  if (extents[extents.rank - 2] == extents[extents.rank - 1]) return;
  throw shape_error(
      fmt::format("{}: the matrix is {}; it must be square", operation, to_string(extents)));
}

void check_solve(const shape& matrix, const shape& right_side) {
  if (matrix[0] != matrix[1]) {
    throw shape_error(
        fmt::format("solve: the matrix is {}; it must be square, but lstsq takes any matrix",
                    to_string(matrix)));
  }
  if (matrix[0] == right_side[0]) return;
  throw shape_error(
      fmt::format("solve: the matrix is {}, and the right side is {}; they must have as many rows",
                  to_string(matrix), to_string(right_side)));
}

shape taken_shape(std::string_view name, const shape& source, index_t along, index_t count) {
  along = axis_number(name, along, source.rank);
  if (source[int(along)] == 0 && count > 0) {
    throw shape_error(fmt::format("{}: axis {} of {} is empty, so no index is in range", name,
                                  along, to_string(source)));
  }
  shape result = source;
  result[int(along)] = count;
  return checked_extents(name, result);
}

shape joined_shape(const shape& a, const shape& b, index_t along) {
  along = axis_number("concat", along, a.rank);
  shape other = b;
  other[int(along)] = a[int(along)];
  if (a == other) {
    other[int(along)] += b[int(along)];
    return checked_extents("concat", other);
  }
  throw shape_error(fmt::format("concat: {} and {} may differ only along axis {}", to_string(a),
                                to_string(b), along));
}

}  // namespace gx::detail
