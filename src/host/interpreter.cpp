#include "host/interpreter.hpp"

#include <omp.h>

#include <algorithm>
#include <memory>

namespace gx::detail::host {
namespace {

using fusion::instruction;
using fusion::instruction_kind;

constexpr index_t block_elements = 1024;
constexpr index_t transposing_block_columns = 32;

// Waking the threads costs about this many operations. After a product it costs far more: the
// BLAS has threads of its own, and each pool spins for a while on the cores that the other needs.
constexpr index_t min_parallel_work = index_t{1} << 19;
constexpr index_t min_parallel_work_after_product = index_t{1} << 25;

loop loop_for(const instruction& item, dtype operand) {
  if (item.function) return nullptr;
  if (item.code == operation::cast) return cast_loop(item.type, operand);
  return item.code == operation::fetch ? fetch_loop(item.type) : operation_loop(item.code, operand);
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
      memory_(std::make_unique_for_overwrite<std::byte[]>(program.slot_count_ * capacity_ *
                                                          program.largest_element_)),
      values_(round_up(program.step_.program.size(), 16)) {  // whole cache lines, for each thread
  for (std::size_t i = 0; i < program.step_.program.size(); ++i) {
    const instruction& item = program.step_.program[i];
    if (item.kind != instruction_kind::scalar) continue;
    host_value value = bound.scalars[item.source];
    values_[i] = slot(i);
    copy({slot(i), size_of(item.type), 0, 1}, {value.bytes.data(), size_of(item.type), 0, 0}, 1,
         capacity_);
  }
}

void interpreter::worker::compute(const region& block, const strided_matrix& product) {
  const fusion::step& work = program_.step_;
  for (std::size_t i = 0; i < work.program.size(); ++i) {
    const instruction& item = work.program[i];
    if (item.kind == instruction_kind::load) {
      values_[i] = load(work.loads[item.source], block, i);
    } else if (item.kind == instruction_kind::product) {
      values_[i] = gathered(product, block, i);
    } else if (item.kind == instruction_kind::apply) {
      std::array<const void*, user_function::max_parameters> operands{};
      for (std::size_t k = 0; k < item.operands.size(); ++k)
        operands[k] = values_[item.operands[k]];
      void* result = slot(i);
      // The last operation can write a lone result in place: all loads come before it.
      if (program_.has_one_result_ && i + 1 == work.program.size()) {
        const strided_matrix to = locate(work, work.stores[0].to, block, bound_.buffers);
        if (to.is_contiguous(block.rows, block.columns)) result = to.data;
      }
      item.function ? call(*item.function, result, operands.data(), int(block.size()))
                    : program_.loops_[i](result, operands.data(), int(block.size()));
      values_[i] = result;
    }
  }
}

void interpreter::worker::store(const region& block) const {
  for (const fusion::store& result : program_.step_.stores) {
    const strided_matrix to = locate(program_.step_, result.to, block, bound_.buffers);
    auto* const from = static_cast<std::byte*>(const_cast<void*>(values_[result.value]));
    const strided_matrix values{from, to.element_bytes, block.columns, 1};
    if (!program_.step_.mask) {
      if (from != to.data) copy(to, values, block.rows, block.columns);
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

std::byte* interpreter::worker::slot(std::size_t instruction) const {
  return &memory_[program_.slots_[instruction] * capacity_ * program_.largest_element_];
}

const void* interpreter::worker::gathered(const strided_matrix& from, const region& block,
                                          std::size_t instruction) const {
  // With several stores, one might change what a later one is to copy.
  if (program_.step_.stores.size() <= 1 && from.is_contiguous(block.rows, block.columns))
    return from.data;
  copy({slot(instruction), from.element_bytes, block.columns, 1}, from, block.rows, block.columns);
  return slot(instruction);
}

const void* interpreter::worker::load(const fusion::access& elements, const region& block,
                                      std::size_t instruction) const {
  const fusion::step& work = program_.step_;
  if (elements.touches_memory())
    return gathered(locate(work, elements, block, bound_.buffers), block, instruction);
  auto* next = reinterpret_cast<index_t*>(slot(instruction));
  const index_t first =
      offset_of(work, elements, block) +
      (elements.is_address ? reinterpret_cast<index_t>(bound_.buffers[elements.buffer]) : 0);
  const index_t row_stride = elements.strides[work.row_axis()];
  const index_t column_stride = elements.strides[work.column_axis()];
  for (index_t row = 0; row < block.rows; ++row) {
    for (index_t column = 0; column < block.columns; ++column)
      *next++ = first + row * row_stride + column * column_stride;
  }
  return slot(instruction);
}

interpreter::interpreter(fusion::step work, const std::vector<int>& wanted)
    : step_(std::move(work)),
      has_one_result_(step_.stores.size() == 1 && wanted.empty() && !step_.mask) {
  const std::vector<instruction>& program = step_.program;
  if (program.empty()) return;  // as in a solve
  std::vector<std::size_t> last_use(program.size());
  for (std::size_t i = 0; i < program.size(); ++i) {
    for (const int operand : program[i].operands) last_use[operand] = i;
  }
  for (const fusion::store& result : step_.stores) last_use[result.value] = program.size();
  for (const int value : wanted) last_use[value] = program.size();

  std::vector<int> free_slots;
  for (std::size_t i = 0; i < program.size(); ++i) {
    const instruction& item = program[i];
    // A scalar's slot is filled once, so nothing else may ever use it.
    if (item.kind == instruction_kind::scalar || free_slots.empty())
      free_slots.push_back(slot_count_++);
    slots_.push_back(free_slots.back());
    free_slots.pop_back();
    for (const int operand : item.operands) {
      if (last_use[operand] != i || program[operand].kind == instruction_kind::scalar) continue;
      free_slots.push_back(slots_[operand]);
      last_use[operand] = 0;
    }

    const loop function = item.kind == instruction_kind::apply
                              ? loop_for(item, program[item.operands.back()].type)
                              : nullptr;
    loops_.push_back(function);
    cost_ += item.kind == instruction_kind::apply ? properties_of(item.code).cost : 1;
    largest_element_ = std::max(largest_element_, size_of(item.type));
  }
  transposes_ =
      std::any_of(step_.loads.begin(), step_.loads.end(), [&](const fusion::access& load) {
        return std::abs(load.strides[step_.row_axis()]) == 1 &&
               std::abs(load.strides[step_.column_axis()]) > 1;
      });
}

block_grid interpreter::grid_for(const region& where, index_t batches) const {
  const index_t columns =
      std::min(where.columns, transposes_ ? transposing_block_columns : block_elements);
  const index_t rows = std::min(where.rows, block_elements / columns);
  return {where,
          batches,
          rows,
          columns,
          divide_up(where.rows, rows),
          divide_up(where.columns, columns)};
}

int interpreter::threads_for(const block_grid& grid) const {
  const index_t threshold = step_.product() ? min_parallel_work_after_product : min_parallel_work;
  return grid.batches * grid.whole.size() < threshold / cost_ ? 1 : omp_get_max_threads();
}

void interpreter::run(const bindings& bound, const region& where, index_t batches,
                      const strided_matrix& product) const {
  const block_grid grid = grid_for(where, batches);
  const index_t blocks = grid.count();
  const int threads = threads_for(grid);
  // Made out here, because an exception must not leave a parallel region.
  std::vector<worker> workers;
  workers.reserve(threads);
  for (int thread = 0; thread < threads; ++thread) workers.emplace_back(*this, bound, grid);

  const auto run_share = [&](int thread, int team) {
    for (index_t number = blocks * thread / team; number < blocks * (thread + 1) / team; ++number) {
      const region block = grid.block(number);
      if (unmasked(step_, block).columns == 0) continue;
      workers[thread].compute(block,
                              product.from(block.row - where.row, block.column - where.column));
      workers[thread].store(block);
    }
  };
  if (threads == 1) return run_share(0, 1);
#pragma omp parallel num_threads(threads)
  run_share(omp_get_thread_num(), omp_get_num_threads());
}

}  // namespace gx::detail::host
