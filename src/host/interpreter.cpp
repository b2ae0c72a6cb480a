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

}  // namespace

// One thread's blocks of values.
class interpreter::worker {
 public:
  worker(const interpreter& program, const bindings& bound, std::byte* memory, const void** values,
         index_t capacity)
      : program_(program),
        step_(program.step_),
        bound_(bound),
        memory_(memory),
        values_(values),
        capacity_(capacity) {
    for (std::size_t i = 0; i < step_.program.size(); ++i) {
      const instruction& item = step_.program[i];
      if (item.kind != instruction_kind::scalar) continue;
      host_value value = bound.scalars[item.source];
      values_[i] = gathered({value.bytes.data(), size_of(item.type), 0, 0},
                            {.rows = 1, .columns = capacity}, i);
    }
  }

  void run(const region& block, const strided_matrix& product) {
    // The last operation can write a lone, contiguous result in place: all loads come before it.
    const strided_matrix first_result = locate(step_, step_.stores[0].to, block, bound_.buffers);
    const bool writes_directly =
        step_.stores.size() == 1 && first_result.is_contiguous(block.rows, block.columns);
    for (std::size_t i = 0; i < step_.program.size(); ++i) {
      const instruction& item = step_.program[i];
      if (item.kind == instruction_kind::load) {
        values_[i] = load(step_.loads[item.source], block, i);
      } else if (item.kind == instruction_kind::product) {
        values_[i] = gathered(product, block, i);
      } else if (item.kind == instruction_kind::apply) {
        std::array<const void*, max_arity> operands{};
        for (std::size_t k = 0; k < item.operands.size(); ++k)
          operands[k] = values_[item.operands[k]];
        void* const result =
            writes_directly && i + 1 == step_.program.size() ? first_result.data : slot(i);
        program_.loops_[i](result, operands.data(), int(block.size()));
        values_[i] = result;
      }
    }
    for (const fusion::store& result : step_.stores) {
      const strided_matrix to = locate(step_, result.to, block, bound_.buffers);
      auto* const from = static_cast<std::byte*>(const_cast<void*>(values_[result.value]));
      if (from != to.data)
        copy(to, {from, to.element_bytes, block.columns, 1}, block.rows, block.columns);
    }
  }

 private:
  std::byte* slot(std::size_t instruction_index) const {
    return memory_ + program_.slots_[instruction_index] * capacity_ * program_.largest_element_;
  }

  const void* gathered(const strided_matrix& from, const region& block, std::size_t index) const {
    const bool is_scalar = step_.program[index].kind == instruction_kind::scalar;
    if (!is_scalar && from.is_contiguous(block.rows, block.columns)) return from.data;
    copy({slot(index), from.element_bytes, block.columns, 1}, from, block.rows, block.columns);
    return slot(index);
  }

  const void* load(const fusion::access& elements, const region& block, std::size_t index) const {
    if (elements.buffer != fusion::counter_buffer) {
      return gathered(locate(step_, elements, block, bound_.buffers), block, index);
    }
    auto* next = reinterpret_cast<index_t*>(slot(index));
    const index_t first = offset_of(step_, elements, block);
    for (index_t row = 0; row < block.rows; ++row) {
      for (index_t column = 0; column < block.columns; ++column) {
        *next++ = first + row * elements.strides[step_.row_axis()] +
                  column * elements.strides[step_.column_axis()];
      }
    }
    return slot(index);
  }

  const interpreter& program_;
  const fusion::step& step_;
  const bindings& bound_;
  std::byte* memory_;
  const void** values_;
  index_t capacity_;
};

interpreter::interpreter(fusion::step work) : step_(std::move(work)) {
  const std::vector<instruction>& program = step_.program;
  std::vector<std::size_t> last_use(program.size());
  for (std::size_t i = 0; i < program.size(); ++i) {
    for (const int operand : program[i].operands) last_use[operand] = i;
  }
  for (const fusion::store& result : step_.stores) last_use[result.value] = program.size();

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

    loop function = nullptr;
    if (item.kind == instruction_kind::apply) {
      const dtype operand = program[item.operands.back()].type;
      function = item.code == operation::cast ? cast_loop(item.type, operand)
                                              : operation_loop(item.code, operand);
    }
    loops_.push_back(function);
    cost_ += function != nullptr ? properties_of(item.code).cost : 1;
    largest_element_ = std::max(largest_element_, size_of(item.type));
  }
  transposes_ =
      std::any_of(step_.loads.begin(), step_.loads.end(), [&](const fusion::access& load) {
        return std::abs(load.strides[step_.row_axis()]) == 1 &&
               std::abs(load.strides[step_.column_axis()]) > 1;
      });
}

void interpreter::run(const bindings& bound, const region& where, index_t batches,
                      const strided_matrix& product) const {
  const index_t columns =
      std::min(where.columns, transposes_ ? transposing_block_columns : block_elements);
  const index_t rows = std::min(where.rows, block_elements / columns);
  const index_t down = divide_up(where.rows, rows);
  const index_t across = divide_up(where.columns, columns);
  const index_t blocks = batches * down * across;
  const index_t threshold = step_.product ? min_parallel_work_after_product : min_parallel_work;
  const int threads = batches * where.size() < threshold / cost_ ? 1 : omp_get_max_threads();

  // Allocated out here, because an exception must not leave a parallel region.
  const index_t capacity = round_up(rows * columns, 16);
  const auto bytes_per_thread = std::size_t(slot_count_ * capacity * largest_element_);
  const std::size_t values_per_thread = round_up(step_.program.size(), 16);  // whole cache lines
  const auto memory = std::make_unique_for_overwrite<std::byte[]>(threads * bytes_per_thread);
  const auto values = std::make_unique_for_overwrite<const void*[]>(threads * values_per_thread);

  const auto run_share = [&](int thread, int team) {
    worker own(*this, bound, &memory[thread * bytes_per_thread],
               &values[thread * values_per_thread], capacity);
    for (index_t number = blocks * thread / team; number < blocks * (thread + 1) / team; ++number) {
      const index_t row = number / across % down * rows;
      const index_t column = number % across * columns;
      own.run({where.batch + number / (down * across), where.row + row, where.column + column,
               std::min(rows, where.rows - row), std::min(columns, where.columns - column)},
              product.from(row, column));
    }
  };
  if (threads == 1) return run_share(0, 1);
#pragma omp parallel num_threads(threads)
  run_share(omp_get_thread_num(), omp_get_num_threads());
}

}  // namespace gx::detail::host
