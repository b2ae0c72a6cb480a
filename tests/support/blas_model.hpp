// Arrays in the BLAS's storage schemes, and plain dense arithmetic to check routines against.
#pragma once

#include "support/support.hpp"

namespace gx::testing {

using wide = std::complex<double>;

struct dense {
  index_t rows = 0;
  index_t cols = 0;
  std::vector<wide> elements;

  dense(index_t m, index_t n, const std::function<wide(index_t, index_t)>& element);
  const wide& operator()(index_t i, index_t j) const { return elements[i * cols + j]; }

  dense with(op transposes) const;
  dense mirrored(triangle_part part, bool is_hermitian) const;
  dense with_diagonal(diagonal_kind diagonal) const;
  dense magnitudes() const;
};

dense operator*(const dense& a, const dense& b);
dense operator*(wide factor, const dense& a);
dense operator+(const dense& a, const dense& b);

// Where each element of a matrix lies in its array, if anywhere.
struct scheme {
  index_t rows, cols;
  index_t step;  // the leading dimension or the increment
  std::function<std::optional<index_t>(index_t, index_t)> place;
  index_t least_length = 0;  // of the array

  static scheme strided(index_t size, index_t increment);
  static scheme whole(storage_order order, index_t rows, index_t cols, index_t padding);
  static scheme banded(storage_order order, index_t rows, index_t cols, index_t below,
                       index_t above);
  static scheme packed(storage_order order, index_t size, triangle_part part);
  // A unit diagonal is left out.
  scheme only(triangle_part part, diagonal_kind diagonal = non_unit_diagonal) const;
};

enum class role {
  read,      // NaN lies wherever no element does
  written,   // 77 lies there
  triangle,  // as read, with small elements beside a diagonal of 1s and 2s, so that it can be
             // solved
};

// Holds small integers, so that products are exact in any order. The array ends with its last
// element.
class blas_array {
 public:
  blas_array(detail::dtype type, scheme where, role use);

  operator detail::pointer() const;
  operator detail::const_pointer() const { return operator detail::pointer(); }
  index_t step() const { return where_.step; }
  // With zeros where nothing is stored: as it was made, and as it is now.
  const dense& original() const { return original_; }
  dense current() const;

  // Each stored element is as expected, and nothing else has changed.
  ::testing::AssertionResult holds(const dense& expected) const;
  bool guards_are_intact() const;

 private:
  std::vector<wide> read_back() const;

  scheme where_;
  dense original_;
  std::vector<bool> is_guard_;
  detail::window memory_;
};

}  // namespace gx::testing
