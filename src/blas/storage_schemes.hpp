// Banded and packed matrices, as formulas that compute where each element lies.
#pragma once

#include "runtime/recording/term.hpp"

namespace gx::detail::blas {

using namespace terms;

// A(i, j) is element (above + i - j, j) of an array with a row for each diagonal.
class banded_matrix {
 public:
  banded_matrix(const blas_argument& diagonals, index_t below, index_t above);

  banded_matrix with(op transposes) const;

  // A vector of `rows` elements, in time proportional to the band. With a structure, the band is
  // one triangle of the matrix.
  term times(const term& x, index_t rows, std::optional<structure> form = {}) const;
  // Of a triangular band.
  term solve(structure form, const term& right_side) const;

 private:
  window stored_;
  bool is_conjugated_;
  index_t below_, above_;
  layout whole_;  // The extents mean nothing. Only indices within the band lead to an element.
};

// The symmetric matrix of which `packed` holds the columns of one triangle.
term unpacked(const term& packed, triangle_part part, index_t order);

// For each element of such a vector.
struct packed_places {
  term rows;
  term columns;
};
packed_places places_in_packed(triangle_part part, index_t order);

constexpr index_t packed_size(index_t order) { return order * (order + 1) / 2; }

}  // namespace gx::detail::blas
