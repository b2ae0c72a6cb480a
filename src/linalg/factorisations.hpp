// The factorisations of one matrix, by the library for its device. See linalg.hpp for their
// results.
#pragma once

#include <gx/linalg.hpp>

#include "linalg/scaling.hpp"

namespace gx::detail::linalg {

class lu_factors {
 public:
  lu_factors(std::string_view name, dtype type, const terms::term& a);

  window solve(const terms::term& b) const;

 private:
  window factors_, pivots_;
  scaling equations_, unknowns_;
};

[[noreturn]] void throw_singular(std::string_view name, int pivot);
[[noreturn]] void throw_indefinite(int pivot);

terms::term identity(index_t rows, index_t columns);

namespace single {

using terms::term;

window cholesky(dtype type, const term& given);
windows lu(dtype type, const term& given);
// The diagonal of U, negated wherever rows were swapped.
window signed_pivots(dtype type, const term& given);
windows qr(dtype type, const term& given, factor_size size);
windows eigh(dtype type, const term& given, triangle_part part, bool wants_vectors);
windows eig(dtype type, const term& given, bool wants_vectors);
windows svd(dtype type, const term& a, std::optional<factor_size> size);

}  // namespace single
}  // namespace gx::detail::linalg
