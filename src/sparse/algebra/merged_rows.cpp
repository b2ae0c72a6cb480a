#include "sparse/algebra/merged_rows.hpp"

#include <omp.h>

#include <algorithm>
#include <numeric>

#include "core/process/team.hpp"
#include "runtime/capture/statement_queue.hpp"
#include "sparse/algebra/assembly.hpp"
#include "sparse/triplets.hpp"

namespace gx::detail {
namespace {

template <class T>
struct row_term {
  index_t column;
  T value;
};

// The terms of one row, as runs of rising columns. A sorted row of an operand is one run.
template <class T>
class row_merger {
 public:
  void add(const auto* columns, const T* values, std::size_t length, auto term_of) {
    if (count_ + length > terms_.size()) terms_.resize(2 * (count_ + length));
    row_term<T>* const first = terms_.data() + count_;
    for (std::size_t i = 0; i < length; ++i) {
      if (i > 0 && columns[i] <= columns[i - 1]) run_ends_.push_back(count_ + i);
      first[i] = {columns[i], term_of(values[i])};
    }
    count_ += length;
    run_ends_.push_back(count_);
  }

  // The sum for each column, in order. The next term starts another row.
  std::span<const row_term<T>> finish() {
    merged_.resize(terms_.size());
    while (run_ends_.size() > 1) merge_pairs_of_runs();
    run_ends_.clear();
    return {terms_.data(), std::exchange(count_, 0)};
  }

 private:
  void merge_pairs_of_runs() {
    if (run_ends_.size() % 2 != 0) run_ends_.push_back(count_);
    const row_term<T>* left = terms_.data();
    row_term<T>* next = merged_.data();
    for (std::size_t pair = 0; pair < run_ends_.size() / 2; ++pair) {
      const row_term<T>* const middle = terms_.data() + run_ends_[2 * pair];
      const row_term<T>* const end = terms_.data() + run_ends_[2 * pair + 1];
      const row_term<T>* right = middle;
      while (left != middle && right != end) {
        if (left->column == right->column) {
          *next++ = {left->column, left->value + right->value};
          ++left, ++right;
        } else {
          *next++ = left->column < right->column ? *left++ : *right++;
        }
      }
      while (left != middle) *next++ = *left++;
      while (right != end) *next++ = *right++;
      left = end;
      run_ends_[pair] = count_ = std::size_t(next - merged_.data());
    }
    run_ends_.resize(run_ends_.size() / 2);
    terms_.swap(merged_);
  }

  std::vector<row_term<T>> terms_, merged_;
  std::vector<std::size_t> run_ends_;
  std::size_t count_ = 0;
};

// Reads a matrix by rows, where it lies if it can.
template <class T>
class stored_rows {
 public:
  explicit stored_rows(const sparse_matrix& source)
      : matrix_(source.block() == 1 ? source
                                    : source.converted({"csr_matrix", dtype_of<T>, dtype::int64})) {
    const sparse_pattern* const origin = matrix_.pattern->origin;
    (origin != nullptr ? *origin : *matrix_.pattern).check_unchanged();
    if (origin != nullptr || matrix_.is_conjugated || matrix_.values.type != dtype_of<T>) {
      const terms::term stored = matrix_.values;
      const terms::term ordered = origin != nullptr ? take(stored, matrix_.pattern->order) : stored;
      matrix_.values = evaluate(matrix_.is_conjugated ? conj(ordered) : ordered, dtype_of<T>);
    }
  }

  // Calls function(columns, values, length).
  void visit(index_t row, const auto& function) const {
    const auto walk = [&]<class Index>(const Index* offsets) {
      const auto* const columns = static_cast<const Index*>(matrix_.pattern->indices.data());
      const auto* const values = static_cast<const T*>(matrix_.values.data());
      function(columns + offsets[row], values + offsets[row], offsets[row + 1] - offsets[row]);
    };
    const window& offsets = matrix_.pattern->offsets;
    if (offsets.type == dtype::int64) return walk(static_cast<const index_t*>(offsets.data()));
    walk(static_cast<const std::int32_t*>(offsets.data()));
  }

  void add_to(row_merger<T>& merger, index_t row, auto term_of) const {
    visit(row, [&](auto... entries) { merger.add(entries..., term_of); });
  }

 private:
  sparse_matrix matrix_;
};

// list_terms(row, merger) adds the terms of a row.
template <class T>
sparse_matrix matrix_of_rows(const sparse_format& format, const shape& extents,
                             const sparse_matrix& left, const auto& list_terms) {
  constexpr index_t entries_for_a_thread = 1 << 15, bands_for_a_thread = 32;
  const window& model = left.pattern->offsets;
  const auto threads = std::clamp<index_t>(left.values.where.extents[0] / entries_for_a_thread, 1,
                                           omp_get_max_threads());
  const index_t band_rows = extents[0] / (bands_for_a_thread * threads) + 1;
  std::vector<std::vector<row_term<T>>> bands(divide_up(extents[0], band_rows));
  std::vector<index_t> offsets(extents[0] + 1);
  run_in_team(threads, bands.size(), [&](index_t band) {
    row_merger<T> merger;
    std::vector<row_term<T>> sums;
    for (index_t row = band * band_rows; row < std::min(extents[0], (band + 1) * band_rows);
         ++row) {
      list_terms(row, merger);
      const auto of_row = merger.finish();
      sums.insert(sums.end(), of_row.begin(), of_row.end());
      offsets[row + 1] = std::ssize(of_row);
    }
    bands[band] = std::move(sums);
  });
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  check_index_fits(format, offsets.back(), "entries");

  const window columns = allocate_beside(model, format.index_type, {1, {offsets.back()}});
  const window values = allocate_beside(model, format.value_type, {1, {offsets.back()}});
  run_in_team(threads, bands.size(), [&](index_t band) {
    const auto store = [&]<class Field>(Field* array, auto member) {
      std::ranges::transform(bands[band], array + offsets[band * band_rows],
                             [&](const row_term<T>& each) { return Field(each.*member); });
    };
    store(static_cast<T*>(values.data()), &row_term<T>::value);
    if (format.index_type == dtype::int64)
      return store(static_cast<index_t*>(columns.data()), &row_term<T>::column);
    store(static_cast<std::int32_t*>(columns.data()), &row_term<T>::column);
  });
  return {std::make_shared<sparse_pattern>(host_pattern{extents[0], extents[1], 1, offsets, {}},
                                           format.index_type, model, std::span<const index_t>(),
                                           nullptr, &columns),
          values};
}

}  // namespace

sparse_matrix merged_sum(const sparse_format& format, const sparse_matrix& a,
                         const sparse_matrix& b, bool subtracts) {
  refuse_new_pattern_in_capture();
  const without_queue at_once;
  return visit_value_type(format.value_type, [&]<class T>(T /*zero*/) {
    const stored_rows<T> first(a), second(b);
    const auto list_terms = [&](index_t row, row_merger<T>& merger) {
      first.add_to(merger, row, std::identity());
      second.add_to(merger, row, [&](T value) { return subtracts ? -value : value; });
    };
    return matrix_of_rows<T>(format, a.extents(), a, list_terms);
  });
}

sparse_matrix merged_product(const sparse_format& format, const sparse_matrix& a,
                             const sparse_matrix& b) {
  refuse_new_pattern_in_capture();
  const without_queue at_once;
  return visit_value_type(format.value_type, [&]<class T>(T /*zero*/) {
    const stored_rows<T> left(a), right(b);
    const auto list_terms = [&](index_t row, row_merger<T>& merger) {
      left.visit(row, [&](const auto* inner, const T* factors, index_t length) {
        for (index_t i = 0; i < length; ++i)
          right.add_to(merger, inner[i], [factor = factors[i]](T value) { return factor * value; });
      });
    };
    return matrix_of_rows<T>(format, product_shape(a.extents(), b.extents()), a, list_terms);
  });
}

}  // namespace gx::detail
