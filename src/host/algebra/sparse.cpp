#include "host/algebra/sparse.hpp"

#include <algorithm>
#include <complex>

namespace gx::detail::host {
namespace {

constexpr index_t panel_elements = 1 << 17;  // which stay in the cache for the epilogue
constexpr index_t min_parallel_work = 1 << 17;
constexpr int rows_per_task = 64;

template <class T>
T multiply_add(T sum, T a, T b) {
  return sum + a * b;
}

// The standard's product calls a function, to mend infinities. The kernels do not either.
template <class T>
std::complex<T> multiply_add(std::complex<T> sum, std::complex<T> a, std::complex<T> b) {
  return {sum.real() + a.real() * b.real() - a.imag() * b.imag(),
          sum.imag() + a.real() * b.imag() + a.imag() * b.real()};
}

template <class T, class Value, class Index>
class multiplier {
 public:
  multiplier(const fusion::step& work, const bindings& bound)
      : term_(*work.sparse()),
        columns_(work.columns()),
        offsets_(first<Index>(term_.offsets.first, bound)),
        indices_(first<Index>(term_.columns.first, bound)),
        order_(term_.is_transposed() ? first<Index>(term_.order.first, bound) : nullptr),
        values_(first<Value>(term_.blocks.first, bound)),
        dense_(first<T>(term_.dense, bound)) {}

  void sum_row(index_t row, T* sums) const {
    if (term_.block == 1 && columns_ == 1) {
      T sum{};
      for (index_t entry = offsets_[row]; entry < offsets_[row + 1]; ++entry)
        sum =
            multiply_add(sum, element(entry, 0), dense_[indices_[entry] * term_.dense.strides[0]]);
      *sums = sum;
      return;
    }
    const per_axis& within = term_.blocks.first.strides;
    const index_t line = row / term_.block;
    const index_t start = row % term_.block * within[1];
    if (columns_ == 1) {
      T sum{};
      const index_t side = term_.block, along = within[2], step = term_.dense.strides[0];
      for (index_t entry = offsets_[line]; entry < offsets_[line + 1]; ++entry) {
        const T* const from = dense_ + indices_[entry] * side * step;
        for (index_t j = 0; j < side; ++j)
          sum = multiply_add(sum, element(entry, start + j * along), from[j * step]);
      }
      *sums = sum;
      return;
    }
    std::fill_n(sums, columns_, T{});
    for (index_t entry = offsets_[line]; entry < offsets_[line + 1]; ++entry) {
      for (index_t j = 0; j < term_.block; ++j) {
        const T value = element(entry, start + j * within[2]);
        const T* const from =
            dense_ + (index_t{indices_[entry]} * term_.block + j) * term_.dense.strides[0];
        for (index_t column = 0; column < columns_; ++column)
          sums[column] = multiply_add(sums[column], value, from[column * term_.dense.strides[1]]);
      }
    }
  }

 private:
  template <class Element>
  static const Element* first(const fusion::access& array, const bindings& bound) {
    return static_cast<const Element*>(bound.buffers[array.buffer]) + array.offset;
  }

  T element(index_t entry, index_t within) const {
    const index_t block = order_ != nullptr ? order_[entry] : entry;
    const Value value = values_[block * term_.blocks.first.strides[0] + within];
    if constexpr (is_complex(dtype_of<Value>)) {
      if (term_.is_conjugated) return T(std::conj(value));
    }
    return T(value);
  }

  const fusion::sparse_term& term_;
  index_t columns_;
  const Index *offsets_, *indices_, *order_;
  const Value* values_;
  const T* dense_;
};

// One thread sums each row, so the bits do not depend on the number of threads.
template <class T, class Value, class Index>
void run_panels(const fusion::step& work, const bindings& bound,
                const epilogue_function& epilogue) {
  const multiplier<T, Value, Index> product(work, bound);
  const index_t columns = work.columns();
  const index_t panel = std::clamp<index_t>(panel_elements / columns, 1, work.rows());
  const auto sums = std::make_unique_for_overwrite<T[]>(panel * columns);
  const bool is_large = work.sparse()->blocks.count * work.sparse()->block * work.sparse()->block >=
                        min_parallel_work / columns;
  for (index_t first = 0; first < work.rows(); first += panel) {
    const index_t rows = std::min(panel, work.rows() - first);
#pragma omp parallel for schedule(guided, rows_per_task) if (is_large)
    for (index_t row = 0; row < rows; ++row) product.sum_row(first + row, &sums[row * columns]);
    epilogue({.row = first, .rows = rows, .columns = columns},
             {reinterpret_cast<std::byte*>(sums.get()), sizeof(T), columns, 1});
  }
}

}  // namespace

void run_sparse_product(const fusion::step& work, const bindings& bound,
                        const epilogue_function& epilogue) {
  const fusion::sparse_term& term = *work.sparse();
  visit_dtype(term.blocks.first.type, [&]<class Value>(std::type_identity<Value>) {
    visit_dtype(term.type(), [&]<class T>(std::type_identity<T>) {
      constexpr dtype stored = dtype_of<Value>;
      if constexpr (is_floating(stored) && size_of(stored) >= 4 &&
                    promote(stored, dtype_of<T>) == dtype_of<T>) {
        term.offsets.first.type == dtype::int32
            ? run_panels<T, Value, std::int32_t>(work, bound, epilogue)
            : run_panels<T, Value, std::int64_t>(work, bound, epilogue);
      }
    });
  });
}

}  // namespace gx::detail::host
