// Running a plan on particular arrays, now or as part of a capture.
#pragma once

#include "runtime/memory/storage.hpp"
#include "runtime/recording/recording.hpp"

namespace gx::detail {

struct plan_arguments {
  std::span<const recording::operand> operands;
  std::span<const window* const> targets;
  std::span<const host_value> scalars;
  fault_cell_pointer fault_cell;  // if the plan checks indices
  bool has_waited = false;        // in a queue, so that its writes have made formulas stale already
};

ir::array_facts facts_of(const window& elements);
// The same in place, which spares a warm assignment a copy.
void describe(const window& elements, ir::array_facts& facts);
// Throws if the elements of a destination overlap each other.
void check_writable(const layout& where);
// Throws if `device` is set and the window lies on another.
void include_device(backend*& device, const window& elements);

// What a workspace needs beyond a plan's temporaries, so that it may start anywhere.
inline constexpr std::size_t workspace_slack = fusion::arena_alignment - 1;

// The temporaries go into the workspace if there is one, which must be large enough. Otherwise they
// are allocated, and if that throws, nothing has been written.
void execute(backend& device, std::shared_ptr<const executable> program,
             const plan_arguments& arguments, const window* workspace = nullptr);

}  // namespace gx::detail
