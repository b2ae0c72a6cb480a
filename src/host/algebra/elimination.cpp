#include "host/algebra/elimination.hpp"

#include <omp.h>

#include <algorithm>

#include "host/loops/loop_template.hpp"

namespace gx::detail::host {
namespace {

template <class T>
void subtract_multiple(T* row, T factor, const T* other, index_t count) {
  for (index_t j = 0; j < count; ++j) row[j] = math::subtract(row[j], math::mul(factor, other[j]));
}

// A square and its results, both packed. Each routine returns the first pivot that fails, or -1.
template <class T>
struct system {
  index_t order;
  T* square;
  index_t columns;
  T* results;

  T* row(index_t i) const { return square + i * order; }
  T* result_row(index_t i) const { return results + i * columns; }

  index_t best_row(index_t k) const {
    const auto size = [&](index_t i) {
      return math::abs(math::real(row(i)[k])) + math::abs(math::imag(row(i)[k]));
    };
    index_t best = k;
    for (index_t i = k + 1; i < order; ++i) {
      if (size(i) > size(best) || math::isnan(size(i))) best = i;
    }
    return best;
  }

  // The results are right sides at first if it solves, and otherwise receive the signed pivots.
  int factorise(bool solves) const {
    int failure = -1;
    for (index_t k = 0; k < order; ++k) {
      const index_t best = best_row(k);
      const T pivot = row(best)[k];
      if (!solves) results[k] = best == k ? pivot : math::negate(pivot);
      if (best != k) std::swap_ranges(row(k), row(k + 1), row(best));
      if (best != k && solves) std::swap_ranges(result_row(k), result_row(k + 1), result_row(best));
      if (math::equal(pivot, T{})) {
        if (failure < 0) failure = int(k);
        continue;
      }
      for (index_t i = k + 1; i < order; ++i) {
        const T factor = math::divide(row(i)[k], pivot);
        subtract_multiple(row(i) + k + 1, factor, row(k) + k + 1, order - k - 1);
        if (solves) subtract_multiple(result_row(i), factor, result_row(k), columns);
      }
    }
    for (index_t k = order - 1; solves && k >= 0; --k) {
      for (index_t j = 0; j < columns; ++j)
        result_row(k)[j] = math::divide(result_row(k)[j], row(k)[k]);
      for (index_t i = 0; i < k; ++i)
        subtract_multiple(result_row(i), row(i)[k], result_row(k), columns);
    }
    return failure;
  }

  int cholesky() const {
    std::fill_n(results, order * order, T{});
    for (index_t i = 0; i < order; ++i) {
      for (index_t k = 0; k <= i; ++k) {
        T rest = row(i)[k];
        for (index_t j = 0; j < k; ++j)
          rest = math::subtract(rest, math::mul(result_row(i)[j], math::conj(result_row(k)[j])));
        if (k == i && !(math::real(rest) > 0 && math::isfinite(math::real(rest)))) return int(i);
        result_row(i)[k] = k < i ? math::divide(rest, result_row(k)[k])
                                 : math::cast<T>(math::sqrt(math::real(rest)));
      }
    }
    return -1;
  }
};

template <class T>
void eliminate_all(const fusion::elimination_term& kind, const interpreter& program,
                   const bindings& bound) {
  const fusion::step& work = program.step();
  const index_t order = work.rows();
  const block_grid grid = program.grid_for({.rows = order, .columns = order}, work.batches());
  const int threads = program.threads_for(grid, bound);
  // Made out here, because an exception must not leave a parallel region.
  std::vector<interpreter::worker> workers;
  workers.reserve(threads);
  for (int i = 0; i < threads; ++i) workers.emplace_back(program, bound, grid);
  const index_t spacing = order * order + 64;  // so that no two threads share a line of the cache
  std::vector<T> squares(threads * spacing);
#pragma omp parallel for num_threads(threads)
  for (index_t batch = 0; batch < work.batches(); ++batch) {
    const auto place = [&](const fusion::access& elements) {
      return locate(work, elements, {batch}, bound.buffers);
    };
    const strided_matrix results = place(work.stores[0].to);
    const system<T> own{order, &squares[omp_get_thread_num() * spacing], kind.columns,
                        reinterpret_cast<T*>(results.data)};
    interpreter::worker& values = workers[omp_get_thread_num()];
    for (index_t number = 0; number < grid.down * grid.across; ++number) {
      const region block = grid.block(batch, number / grid.across, number % grid.across);
      values.compute(block, {});
      const T* const computed = static_cast<const T*>(values.of(work.stores[0].value));
      for (index_t i = 0; i < block.rows; ++i)
        std::copy_n(computed + i * block.columns, block.columns,
                    own.row(block.row + i) + block.column);
    }
    if (kind.right_sides) copy(results, place(*kind.right_sides), order, kind.columns);
    *reinterpret_cast<int*>(place(work.stores[1].to).data) =
        kind.goal == ir::elimination_goal::cholesky_factor
            ? own.cholesky()
            : own.factorise(kind.right_sides.has_value());
  }
}

}  // namespace

void eliminate(const fusion::elimination_term& kind, const interpreter& program,
               const bindings& bound) {
  visit_dtype(program.step().stores[0].to.type, [&]<class T>(std::type_identity<T>) {
    if constexpr (is_floating(dtype_of<T>) && sizeof(T) >= 4)
      eliminate_all<math_t<T>>(kind, program, bound);
  });
}

}  // namespace gx::detail::host
