#include "host/interpreter.hpp"

#include <omp.h>

#include <algorithm>
#include <memory>

namespace gx::detail::host {
namespace {

using fusion::instruction;
using fusion::instruction_kind;

constexpr index_t block_elements = 4096;
constexpr index_t transposing_block_columns = 32;

// Waking the threads costs about this many operations. Beside a product it costs far more: the
// BLAS has threads of its own, and each pool spins for a while on the cores that the other needs.
constexpr index_t min_parallel_work = index_t{1} << 19;
constexpr index_t min_parallel_work_beside_product = index_t{1} << 25;

strided_matrix matrix_at(const void* values, dtype type, index_t row_stride,
                         index_t column_stride) {
  return {static_cast<std::byte*>(const_cast<void*>(values)), size_of(type), row_stride,
          column_stride};
}

// An exception cannot leave a parallel region, so it ends the program at every size alike.
void call(const user_function& function, void* results, const void* const* operands,
          int count) noexcept {
  function.run_on_host(results, operands, count);
}

}  // namespace

interpreter::worker::worker(const interpreter& program, const bindings& bound,
                            const block_grid& grid)
    : program_(program),
      bound_(bound),
      capacity_(round_up(grid.rows * grid.columns, 16)),
      memory_(std::make_unique_for_overwrite<std::byte[]>(program.list_.slot_count * capacity_ *
                                                          program.largest_element_)),
      values_(program.list_.actions.size()) {
  for (std::size_t i = 0; i < program.list_.actions.size(); ++i) {
    const action& item = program.list_.actions[i];
    if (item.kind != action_kind::scalar && item.kind != action_kind::constant) continue;
    const void* const value =
        item.kind == action_kind::scalar
            ? static_cast<const void*>(bound.scalars[item.source].bytes.data())
            : &program.step_.loads[item.source].offset;
    values_[i] = slot(item);
    copy({slot(item), size_of(item.type), 0, 1}, matrix_at(value, item.type, 0, 0), 1, capacity_);
  }
}

void interpreter::worker::compute(const region& block, const strided_matrix& product) {
  for (std::size_t i = 0; i < program_.list_.actions.size(); ++i) {
    const action& item = program_.list_.actions[i];
    const region part{block.batch, block.row, block.column, item.varies.along_rows ? block.rows : 1,
                      item.varies.along_columns ? block.columns : 1};
    switch (item.kind) {
      case action_kind::scalar:
      case action_kind::constant: break;
      case action_kind::load: values_[i] = load(item, part); break;
      case action_kind::gather: values_[i] = gather(item, part); break;
      case action_kind::product: values_[i] = contiguous(product, part, item); break;
      case action_kind::apply: values_[i] = apply(item, part); break;
      case action_kind::spread: values_[i] = spread(item, part); break;
    }
  }
}

const void* interpreter::worker::apply(const action& item, const region& part) const {
  const fusion::step& work = program_.step_;
  std::array<const void*, user_function::max_parameters> operands{};
  for (std::size_t k = 0; k < item.operands.size(); ++k) operands[k] = values_[item.operands[k]];
  void* result = slot(item);
  // The last operation can write a lone result in place: all loads come before it.
  if (program_.has_one_result_ && &item == &program_.list_.actions.back()) {
    const strided_matrix to = locate(work, work.stores[0].to, part, bound_.buffers);
    if (to.is_contiguous(part.rows, part.columns)) result = to.data;
  }
  item.called != nullptr ? call(*item.called, result, operands.data(), int(part.size()))
                         : item.function(result, operands.data(), int(part.size()));
  return result;
}

const void* interpreter::worker::spread(const action& item, const region& part) const {
  const variation varies = program_.list_.actions[item.operands[0]].varies;
  const void* const values = values_[item.operands[0]];
  if ((varies.along_rows || part.rows == 1) && (varies.along_columns || part.columns == 1))
    return values;
  copy({slot(item), size_of(item.type), part.columns, 1},
       matrix_at(values, item.type, index_t(varies.along_rows), index_t(varies.along_columns)),
       part.rows, part.columns);
  return slot(item);
}

const void* interpreter::worker::gather(const action& item, const region& part) const {
  const fusion::step& work = program_.step_;
  const fusion::access& address = work.loads[item.source];
  const variation varies = program_.list_.actions[item.operands[0]].varies;
  const auto* distances = static_cast<const index_t*>(values_[item.operands[0]]);
  const int size = size_of(item.type);
  const strided_matrix to{slot(item), size, part.columns, 1};
  strided_matrix starts{
      static_cast<std::byte*>(bound_.buffers[address.buffer]) + offset_of(work, address, part),
      size, address.strides[work.row_axis()] / size, address.strides[work.column_axis()] / size};
  if (varies.along_columns) {
    const index_t pitch = varies.along_rows ? part.columns : 0;
    for (index_t row = 0; row < part.rows; ++row)
      copy_at(to.from(row, 0).data, starts.from(row, 0), distances + row * pitch, part.columns);
  } else if (varies.along_rows) {
    copy_rows_at(to, starts, distances, part.rows, part.columns);
  } else {
    starts.data += *distances * size;
    copy(to, starts, part.rows, part.columns);
  }
  return to.data;
}

strided_matrix interpreter::worker::factor(int instruction, const region& block) const {
  const int number = program_.list_.of_factor[instruction];
  const action& item = program_.list_.actions[number];
  const index_t pitch = item.varies.along_columns ? block.columns : 1;
  return matrix_at(values_[number], item.type, item.varies.along_rows ? pitch : 0,
                   index_t(item.varies.along_columns));
}

void interpreter::worker::store(const region& block) const {
  for (const fusion::store& result : program_.step_.stores) {
    const strided_matrix to = locate(program_.step_, result.to, block, bound_.buffers);
    const strided_matrix values = matrix_at(of(result.value), result.to.type, block.columns, 1);
    if (!program_.step_.mask) {
      if (values.data != to.data) copy(to, values, block.rows, block.columns);
      continue;
    }
    for (index_t row = 0; row < block.rows; ++row) {
      const region kept =
          unmasked(program_.step_, {block.batch, block.row + row, block.column, 1, block.columns});
      const index_t first = kept.column - block.column;
      copy(to.from(row, first), values.from(row, first), 1, kept.columns);
    }
  }
}

std::byte* interpreter::worker::slot(const action& item) const {
  return &memory_[item.slot * capacity_ * program_.largest_element_];
}

const void* interpreter::worker::contiguous(const strided_matrix& from, const region& part,
                                            const action& item) const {
  // With several stores, one might change what a later one is to copy.
  if (program_.step_.stores.size() <= 1 && from.is_contiguous(part.rows, part.columns))
    return from.data;
  copy({slot(item), from.element_bytes, part.columns, 1}, from, part.rows, part.columns);
  return slot(item);
}

const void* interpreter::worker::load(const action& item, const region& part) const {
  const fusion::step& work = program_.step_;
  const fusion::access& elements = work.loads[item.source];
  if (elements.touches_memory())
    return contiguous(locate(work, elements, part, bound_.buffers), part, item);
  auto* next = reinterpret_cast<index_t*>(slot(item));
  const index_t first =
      offset_of(work, elements, part) +
      (elements.is_address ? reinterpret_cast<index_t>(bound_.buffers[elements.buffer]) : 0);
  const index_t row_stride = elements.strides[work.row_axis()];
  const index_t column_stride = elements.strides[work.column_axis()];
  for (index_t row = 0; row < part.rows; ++row) {
    for (index_t column = 0; column < part.columns; ++column)
      *next++ = first + row * row_stride + column * column_stride;
  }
  return slot(item);
}

interpreter::interpreter(fusion::step work, const std::vector<int>& wanted,
                         const std::vector<int>& factors)
    : step_(std::move(work)),
      list_(actions_of(step_, wanted, factors)),
      has_one_result_(
          step_.stores.size() == 1 && wanted.empty() && !step_.mask && !list_.actions.empty() &&
          list_.of_instruction[step_.stores[0].value] + 1 == std::ssize(list_.actions)) {
  for (const instruction& item : step_.program) {
    cost_ += item.kind == instruction_kind::apply ? properties_of(item.code).cost : 1;
    largest_element_ = std::max(largest_element_, size_of(item.type));
  }
  if (step_.program.empty()) return;  // as in a solve
  for_each_access(step_, [&](const fusion::access& elements) {
    transposes_ |= elements.touches_memory() && std::abs(elements.strides[step_.row_axis()]) == 1 &&
                   std::abs(elements.strides[step_.column_axis()]) > 1;
  });
}

block_grid interpreter::grid_for(const region& where, index_t batches) const {
  // The divisions below would be a tenth of a small assignment.
  if (where.size() <= block_elements) return {where, batches, where.rows, where.columns, 1, 1};
  const index_t for_all_rows =
      std::max(block_elements / where.rows / 16 * 16, transposing_block_columns);
  const index_t columns = std::min(where.columns, transposes_ ? for_all_rows : block_elements);
  const index_t rows = std::min(where.rows, block_elements / columns);
  return {where,
          batches,
          rows,
          columns,
          divide_up(where.rows, rows),
          divide_up(where.columns, columns)};
}

int interpreter::threads_for(const block_grid& grid, const bindings& bound) const {
  if (omp_get_active_level() >= omp_get_max_active_levels()) return 1;
  constexpr index_t multiply_adds_for_an_operation = 64;
  const index_t threshold = step_.product()
                                ? min_parallel_work_beside_product
                                : std::clamp(bound.multiply_adds / multiply_adds_for_an_operation,
                                             min_parallel_work, min_parallel_work_beside_product);
  return grid.batches * grid.whole.size() < threshold / cost_ ? 1 : omp_get_max_threads();
}

void interpreter::run(const bindings& bound, const region& where, index_t batches,
                      const strided_matrix& product) const {
  const block_grid grid = grid_for(where, batches);
  const index_t blocks = grid.count();
  const int threads = threads_for(grid, bound);
  const auto run_blocks = [&](worker& own, index_t first, index_t last) {
    for (index_t number = first; number < last; ++number) {
      const region block = grid.block(number);
      if (unmasked(step_, block).columns == 0) continue;
      own.compute(block, product.from(block.row - where.row, block.column - where.column));
      own.store(block);
    }
  };
  if (threads == 1) {
    worker only(*this, bound, grid);
    return run_blocks(only, 0, blocks);
  }
  // Made out here, because an exception must not leave a parallel region.
  std::vector<worker> workers;
  workers.reserve(threads);
  for (int thread = 0; thread < threads; ++thread) workers.emplace_back(*this, bound, grid);
#pragma omp parallel num_threads(threads)
  {
    const int thread = omp_get_thread_num(), team = omp_get_num_threads();
    run_blocks(workers[thread], blocks * thread / team, blocks * (thread + 1) / team);
  }
}

}  // namespace gx::detail::host
