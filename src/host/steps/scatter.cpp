#include "host/steps/scatter.hpp"

#include <gx/core/scalar_functions.hpp>

#include <cstring>

namespace gx::detail::host {
namespace {

template <class T>
void add_to(void* target, const void* term) {
  *static_cast<T*>(target) = math::add(*static_cast<T*>(target), *static_cast<const T*>(term));
}

void combine(std::optional<operation> how, dtype type, void* target, const void* term) {
  if (!how) {
    std::memcpy(target, term, size_of(type));
  } else if (how == operation::maximum) {
    int64& largest = *static_cast<int64*>(target);
    largest = math::maximum(largest, *static_cast<const int64*>(term));
  } else if (is_floating(type)) {
    type == dtype::float32 ? add_to<float>(target, term) : add_to<double>(target, term);
  } else {
    type == dtype::int32 ? add_to<int32>(target, term) : add_to<int64>(target, term);
  }
}

}  // namespace

// On one thread, which is faster than several with atomics.
void run_scatter(const fusion::scatter_term& kind, const interpreter& program,
                 const bindings& bound) {
  const fusion::step& work = program.step();
  const block_grid grid =
      program.grid_for({.rows = work.rows(), .columns = work.columns()}, work.batches());
  const dtype type = work.stores[0].to.type;
  const index_t size = size_of(type);
  interpreter::worker values(program, bound, grid);
  for (index_t number = 0; number < grid.count(); ++number) {
    const region block = grid.block(number);
    values.compute(block, {});
    const auto* const terms = static_cast<const char*>(values.of(work.stores[0].value));
    const auto* const distances = static_cast<const int64*>(values.of(work.stores[1].value));
    const strided_matrix starts = locate(work, work.stores[0].to, block, bound.buffers);
    for (index_t row = 0, i = 0; row < block.rows; ++row) {
      for (index_t column = 0; column < block.columns; ++column, ++i) {
        if (distances[i] < 0) continue;
        combine(kind.combine, type, starts.from(row, column).data + distances[i] * size,
                terms + i * size);
      }
    }
  }
}

}  // namespace gx::detail::host
