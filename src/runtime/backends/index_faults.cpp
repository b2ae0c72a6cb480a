#include "runtime/backends/index_faults.hpp"

#include <gx/core/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace gx::detail {
namespace {

identity this_thread() {
  // The flag has no destructor, so gx still works in destructors that run after the token's.
  thread_local bool has_ended = false;
  thread_local const std::shared_ptr<bool> token(&has_ended, [](bool* ended) { *ended = true; });
  return has_ended ? identity() : token;
}

bool are_same(const identity& a, const identity& b) {
  return !a.expired() && !a.owner_before(b) && !b.owner_before(a);
}

}  // namespace

// The first page comes now, because a caller's stream capture would forbid the allocation.
index_faults::index_faults(allocator allocate) : allocate_(std::move(allocate)) { add_page(); }

void index_faults::add_page() {
  constexpr std::size_t count = 256;
  auto* const page = static_cast<math::index_fault*>(allocate_(count * sizeof(math::index_fault)));
  for (std::size_t i = 0; i < count; ++i) unused_.push_back(new (page + i) math::index_fault{});
}

fault_cell_pointer index_faults::acquire(const identity& context) {
  const identity thread = this_thread();
  const std::lock_guard lock(mutex_);
  // A cell may still get a fault from its last work, so it must stay with whoever is left of that.
  auto found = std::find_if(cells_.begin(), cells_.end(), [&](const fault_cell_pointer& cell) {
    return cell.use_count() == 1 && (cell->context.expired() || are_same(cell->context, context)) &&
           (cell->thread.expired() || are_same(cell->thread, thread));
  });
  if (found == cells_.end()) {
    if (unused_.empty()) add_page();
    found = cells_.insert(found, std::make_shared<fault_cell>(fault_cell{unused_.back()}));
    unused_.pop_back();
  }
  **found = {(*found)->fault, context, thread};
  return *found;
}

void index_faults::claim(fault_cell& cell, const identity& context) {
  const std::lock_guard lock(mutex_);
  cell = {cell.fault, context, this_thread()};
}

void index_faults::report(const identity& context) {
  const std::lock_guard lock(mutex_);
  math::index_fault found{};
  for (const fault_cell_pointer& cell : cells_) {
    const bool is_due = are_same(cell->context, context) || are_same(cell->thread, this_thread()) ||
                        (cell->context.expired() && cell->thread.expired());
    if (is_due && cell->fault->extent != 0) found = std::exchange(*cell->fault, {});
  }
  if (found.extent == 0) return;
  throw argument_error(
      fmt::format("take, put or scatter: the index {} was out of range; stay within [0, {})",
                  found.index, found.extent));
}

}  // namespace gx::detail
