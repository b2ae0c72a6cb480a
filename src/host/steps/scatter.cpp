#include "host/steps/scatter.hpp"

#include <gx/core/scalar_functions.hpp>

namespace gx::detail::host {

// On one thread, which is faster than several with atomics.
void run_scatter(const fusion::scatter_term& kind, const interpreter& program,
                 const bindings& bound) {
  const fusion::step& work = program.step();
  const block_grid grid =
      program.grid_for({.rows = work.rows(), .columns = work.columns()}, work.batches());
  interpreter::worker values(program, bound, grid);
  for (index_t number = 0; number < grid.count(); ++number) {
    const region block = grid.block(number);
    values.compute(block, {});
    const auto* const terms = static_cast<const int64*>(values.of(work.stores[0].value));
    const auto* const distances = static_cast<const int64*>(values.of(work.stores[1].value));
    const strided_matrix starts = locate(work, work.stores[0].to, block, bound.buffers);
    for (index_t row = 0, i = 0; row < block.rows; ++row) {
      for (index_t column = 0; column < block.columns; ++column, ++i) {
        if (distances[i] < 0) continue;
        int64& target = reinterpret_cast<int64*>(starts.from(row, column).data)[distances[i]];
        target = kind.combine == operation::add ? math::add(target, terms[i])
                                                : math::maximum(target, terms[i]);
      }
    }
  }
}

}  // namespace gx::detail::host
