// What a family of kernels offers for a step, and what it emits once one of its offers is taken.
#pragma once

#include <functional>

#include "cost/estimate.hpp"
#include "ops/control/guard.hpp"

namespace gx::detail::ops {

struct request {
  const fusion::buffer_table& memory;
  const cost::machine& target;
  // The step and any that may share its kernel: those after it, or the other members of its group.
  std::span<const fusion::step> steps;
  const fusion::step* previous = nullptr;
  bool is_group = false;

  const fusion::step& work() const { return steps.front(); }
  // Of the step's program, loads and stores.
  cost::demand demand() const;
  // Of a further step that a candidate needs.
  cost::estimate time_of(const fusion::step& other) const;
};

class emitter {
 public:
  emitter(fusion::buffer_table& buffers, const cost::machine& device)
      : memory(buffers), target(device) {}
  virtual ~emitter() = default;

  virtual void add(command next) = 0;
  // A further step, by whichever candidate is best for it. Its purpose is for explain.
  virtual void lower(const fusion::step& work, std::string_view purpose = {}) = 0;
  // What is added from now on belongs to the following step, which the candidate covers too.
  virtual void begin_next_step() = 0;

  // The device runs what `add_them` adds only if the guard holds. Guards do not nest.
  virtual void only_if(const guard& condition, const std::function<void()>& add_them) = 0;

  // What `add_others` adds runs at the same time as `first`, on the multiprocessors that it leaves.
  virtual void side_by_side(command first, const std::function<void()>& add_others) = 0;

  // 32-bit zeros, by which the blocks of one kernel signal each other.
  fusion::access cleared_counters(index_t count);

  fusion::buffer_table& memory;
  cost::machine target;  // as far as it is open to the next command
  // If not 0, a command with no more blocks than this can share a launch with those around it.
  int preferred_blocks = 0;
};

// It may refer to the request's steps.
struct candidate {
  cost::estimate time;
  std::function<void(emitter&)> emit;
  std::string name;                 // if users may choose it
  std::size_t workspace_bytes = 0;  // that another candidate could do without
  bool covers_next_step = false;
};

using candidates = std::vector<candidate>;

// The candidate that runs these steps instead. `memory` also has the temporaries that they need.
candidate in_steps(const request& wanted, const fusion::buffer_table& memory,
                   std::span<const fusion::step> steps, std::function<void(emitter&)> emit);

// The fastest first.
candidates candidates_for(const request& wanted);

// A fusion::step_timer.
cost::estimate time_of(const fusion::step& work, const fusion::buffer_table& memory,
                       const cost::machine& target, const fusion::step* previous);

}  // namespace gx::detail::ops
