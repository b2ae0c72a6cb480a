// Runs a step's program on the CPU: one operation at a time, over blocks that stay in the cache.
#pragma once

#include <gx/core/host_value.hpp>

#include "host/loops.hpp"
#include "host/strided.hpp"

namespace gx::detail::host {

// The addresses and the scalars of one run of a plan.
struct bindings {
  std::span<void* const> buffers;
  std::span<const host_value> scalars;
};

class interpreter {
 public:
  explicit interpreter(fusion::step work);

  const fusion::step& step() const { return step_; }

  // Over `batches` batches, starting with that of `where`. The step's product, if it has one, is
  // in `product`, which starts at the region's first index.
  void run(const bindings& bound, const region& where, index_t batches,
           const strided_matrix& product = {}) const;

 private:
  class worker;

  fusion::step step_;
  std::vector<loop> loops_;  // for each instruction that applies an operation
  std::vector<int> slots_;   // for each instruction, where a worker keeps its block of values
  int slot_count_ = 0;
  int largest_element_ = 1;
  int cost_ = 0;
  bool transposes_ = false;
};

}  // namespace gx::detail::host
