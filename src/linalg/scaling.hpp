// Powers of two that bring extreme matrices into the range where the libraries neither overflow nor
// underflow on the way. They round nothing, and ordinary matrices are left alone.
#pragma once

#include <optional>

#include "runtime/recording/term.hpp"

namespace gx::detail::linalg {

class scaling {
 public:
  // One factor for all of a matrix, for algorithms whose errors are relative to its norm.
  static scaling of_whole(const window& matrix);
  // A factor for each column, which never takes an element below the normal numbers.
  static scaling of_columns(const window& matrix);
  // A factor for each row. None is below 1, which might cut the same row of a right side.
  static scaling of_tiny_rows(const window& matrix);

  // Whether any of those could differ from 1, as a formula.
  static terms::term may_change(const terms::term& elements);

  // Elements above this are scaled down.
  static terms::term largest_safe(dtype type);

  // Multiplies in place.
  void apply(const window& matrix) const;
  void undo(const window& array) const;
  // Turns the solution of a scaled system into that of the given one. This scaling is that of the
  // matrix's columns, or of all of it.
  void restore_solution(const window& x, const scaling& of_right_sides) const;

 private:
  std::optional<terms::term> factors_;  // which broadcast to the matrix
};

}  // namespace gx::detail::linalg
