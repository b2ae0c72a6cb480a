// Runs a step's program on the CPU: one operation at a time, over blocks that stay in the cache.
#pragma once

#include <gx/core/host_value.hpp>

#include <boost/container/small_vector.hpp>
#include <memory>

#include "host/actions.hpp"
#include "host/strided.hpp"

namespace gx::detail::host {

// The addresses and the scalars of one run of a plan.
struct bindings {
  std::span<void* const> buffers;
  std::span<const host_value> scalars;
  // Whether an element of a small product must round alike whatever the product's shape, which the
  // edges of the system BLAS's tiles do not. LAPACK expects that of the drop-in.
  bool rounds_alike = false;
  index_t multiply_adds = 0;  // of the plan's largest product
};

// Some batches of a region, cut into blocks.
struct block_grid {
  region whole;
  index_t batches;
  index_t rows, columns;  // of a block
  index_t down, across;   // blocks

  index_t count() const { return batches * down * across; }
  region block(index_t number) const {
    if (down * across == 1) return block(number, 0, 0);
    return block(number / (down * across), number / across % down, number % across);
  }
  region block(index_t batch, index_t row, index_t column) const {
    return {whole.batch + batch, whole.row + row * rows, whole.column + column * columns,
            std::min(rows, whole.rows - row * rows),
            std::min(columns, whole.columns - column * columns)};
  }
};

// The program has no reductions.
class interpreter {
 public:
  // One thread's blocks of values. It shares no line of the cache with another's.
  class alignas(64) worker {
   public:
    worker(const interpreter& program, const bindings& bound, const block_grid& grid);

    // The step's product, if it has one, starts at the block's first index.
    void compute(const region& block, const strided_matrix& product);
    void store(const region& block) const;
    const void* of(int instruction) const {
      return values_[program_.list_.of_instruction[instruction]];
    }
    strided_matrix factor(int instruction, const region& block) const;

   private:
    std::byte* slot(const action& item) const;
    // These take the part of the block along which the action varies.
    const void* contiguous(const strided_matrix& from, const region& part,
                           const action& item) const;
    const void* load(const action& item, const region& part) const;
    const void* gather(const action& item, const region& part) const;
    const void* spread(const action& item, const region& part) const;
    const void* apply(const action& item, const region& part) const;

    const interpreter& program_;
    const bindings& bound_;
    index_t capacity_;
    std::unique_ptr<std::byte[]> memory_;
    boost::container::small_vector<const void*, 16> values_;
  };

  // A worker keeps the values of the `wanted` instructions for its caller, and those of the
  // `factors` without spreading them.
  explicit interpreter(fusion::step work, const std::vector<int>& wanted = {},
                       const std::vector<int>& factors = {});

  const fusion::step& step() const { return step_; }
  block_grid grid_for(const region& where, index_t batches) const;
  int threads_for(const block_grid& grid, const bindings& bound) const;

  // `product` starts at the region's first index.
  void run(const bindings& bound, const region& where, index_t batches,
           const strided_matrix& product) const;

 private:
  fusion::step step_;
  action_list list_;
  int largest_element_ = 1;
  int cost_ = 0;
  bool transposes_ = false;
  bool has_one_result_;
};

}  // namespace gx::detail::host
