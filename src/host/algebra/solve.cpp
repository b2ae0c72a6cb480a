#include "host/algebra/solve.hpp"

#include <algorithm>

#include "fusion/parts/solve_steps.hpp"
#include "host/loops/loop_template.hpp"

namespace gx::detail::host {
namespace {

// The unknowns are contiguous along their rows.
template <class T>
void substitute(const fusion::solve_term& term, const strided_matrix& matrix,
                const strided_matrix& unknowns, index_t rows, index_t columns) {
  const auto element = [&](index_t i, index_t k) {
    const T value = *reinterpret_cast<const T*>(matrix.from(i, k).data);
    return term.is_conjugated ? math::conj(value) : value;
  };
  const auto row = [&](index_t i) { return reinterpret_cast<T*>(unknowns.from(i, 0).data); };
  for (index_t i = 0; i < rows; ++i) {
    T* const own = row(i);
    for (index_t k = std::max<index_t>(i - term.bandwidth, 0); k < i; ++k) {
      const T factor = element(i, k);
      const T* const known = row(k);
#pragma omp simd
      for (index_t j = 0; j < columns; ++j)
        own[j] = math::subtract(own[j], math::mul(factor, known[j]));
    }
    if (term.form.diagonal == unit_diagonal) continue;
    const T pivot = element(i, i);
    for (index_t j = 0; j < columns; ++j) own[j] = math::divide(own[j], pivot);
  }
}

}  // namespace

void solve_in_place(const fusion::step& work, const bindings& bound) {
  constexpr index_t cached_columns = 256;
  const fusion::step turned = fusion::as_lower_solve(work);
  const strided_matrix matrix = locate(turned, turned.solve()->matrix, {}, bound.buffers);
  const strided_matrix unknowns = locate(turned, turned.stores[0].to, {}, bound.buffers);
  visit_dtype(turned.stores[0].to.type, [&]<class Element>(std::type_identity<Element>) {
    if constexpr (is_floating(dtype_of<Element>) && !is_small_float<Element>) {
      for (index_t first = 0; first < work.columns(); first += cached_columns) {
        substitute<math_t<Element>>(*turned.solve(), matrix, unknowns.from(0, first), work.rows(),
                                    std::min(cached_columns, work.columns() - first));
      }
    }
  });
}

}  // namespace gx::detail::host
