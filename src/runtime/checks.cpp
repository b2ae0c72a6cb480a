// The messages of checks that the headers make.
#include <gx/compound_assignment.hpp>
#include <gx/core/error.hpp>

#include <fmt/format.h>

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

}  // namespace gx::detail
