// From the arguments of a pointer form to views. They are given in their order, so that an error
// knows its parameter's position.
#pragma once

#include <gx/blas/parameters.hpp>
#include <gx/core/error.hpp>

namespace gx::detail::blas {

// What the reference would report through xerbla.
class bad_parameter : public argument_error {
 public:
  bad_parameter(const std::string& message, int cblas_position)
      : argument_error(message), position(cblas_position) {}

  int position;  // counting from 1
};

// An array whose arguments have been checked. It is wrapped only when it is converted, so that all
// of the reference's checks come before those of the memory.
struct pending_array {
  std::string_view routine;
  std::string_view name;
  const_pointer first;
  layout where;
  bool is_conjugated = false;

  window wrapped() const;
  pending_array with(op transposes) const;
  pending_array conjugated(bool conjugates) const;

  template <int Rank>
  operator input<Rank>() const {
    blas_argument argument(wrapped());
    argument.is_conjugated = is_conjugated;
    return input<Rank>(std::move(argument));
  }
  template <int Rank>
  operator output<Rank>() const {
    return output<Rank>(wrapped());
  }
};

// Any increment, as in level 1. A negative one walks backwards to the pointer.
pending_array strided_vector(std::string_view routine, std::string_view name, const_pointer first,
                             index_t size, index_t increment);

// Whether the drop-in wants no more than the checks, before it calls the system's BLAS.
bool only_checks();

template <class... Parameters>
void run_views(void (*views)(Parameters...), const auto&... arguments) {
  if (!only_checks()) views(arguments...);
}

class pointer_call {
 public:
  pointer_call(std::string_view name, storage_order order);

  bool is_row_major() const { return order_ == row_major; }

  pointer_call& option(triangle_part part);
  pointer_call& option(diagonal_kind diagonal);
  pointer_call& option(matrix_side side);
  pointer_call& option(op transposes, std::optional<op> refused = {});
  pointer_call& size(std::string_view name, index_t value);
  pointer_call& coefficient();

  pending_array vector(std::string_view name, const_pointer first, index_t size, index_t increment);
  // The extents are those after the operation.
  pending_array matrix(std::string_view name, const_pointer first, op transposes, index_t rows,
                       index_t columns, index_t leading);
  pending_array matrix(std::string_view name, const_pointer first, index_t rows, index_t columns,
                       index_t leading) {
    return matrix(name, first, op::none, rows, columns, leading);
  }
  // In row-major order, these two are the arrays of the transposed matrix.
  pending_array band(const_pointer first, index_t diagonals, index_t lines, index_t leading);
  pending_array packed(const_pointer first, index_t order);

 private:
  void next(bool is_valid, std::string_view name, index_t value, std::string_view rule,
            index_t bound = 0);

  std::string_view name_;
  storage_order order_;
  int position_ = 0;
};

}  // namespace gx::detail::blas
