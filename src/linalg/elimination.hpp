// Many small matrices at once, where a library call for each would cost far more than its work.
// Each step of an elimination is a few formulas over the whole batch, which is the last axis.
#pragma once

#include "runtime/recording/term.hpp"

namespace gx::detail::linalg {

// With partial pivoting. Columns past the square are right sides.
class elimination {
 public:
  elimination(const terms::term& augmented, dtype type);

  // Each is negated if its row was swapped.
  const window& signed_pivots() const { return pivots_; }
  window solutions() const;

 private:
  std::vector<window> rows_;  // of U and the right sides, each from its pivot on
  window pivots_;
};

// Where a matrix is not positive definite, the diagonal is not positive or not finite.
window cholesky_factors(const terms::term& matrices, dtype type);

}  // namespace gx::detail::linalg
