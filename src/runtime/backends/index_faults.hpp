// Kernels report an index that is out of range by writing it to memory. This decides whose wait
// then throws: one in the context that ran the work, or one of the thread that asked for it.
#pragma once

#include <gx/core/scalar_functions.hpp>

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

namespace gx::detail {

// Stands for a context or a thread, for as long as that exists.
using identity = std::weak_ptr<const void>;

struct fault_cell {
  math::index_fault* fault;
  identity context;
  identity thread;
};
using fault_cell_pointer = std::shared_ptr<fault_cell>;

// Those of one device. Safe to use from any thread.
class index_faults {
 public:
  // Gives memory that both the host and the device reach, and that is never released.
  using allocator = std::function<void*(std::size_t bytes)>;

  explicit index_faults(allocator allocate);

  // A cell for this thread in that context. Nobody else gets it while the pointer is kept.
  fault_cell_pointer acquire(const identity& context);
  void claim(fault_cell& cell, const identity& context);
  // To be called after a wait. Also throws for a fault whose context and thread have both gone.
  void report(const identity& context);

 private:
  void add_page();

  allocator allocate_;
  std::mutex mutex_;
  std::vector<fault_cell_pointer> cells_;
  std::vector<math::index_fault*> unused_;
};

}  // namespace gx::detail
