#include "runtime/capture/statement_queue.hpp"

#include <gx/capture.hpp>

#include <algorithm>

#include "runtime/capture/capture.hpp"

namespace gx::detail {
namespace {

thread_local statement_queue* own_queue = nullptr;

}  // namespace

statement_queue* statement_queue::current() { return own_queue; }

void statement_queue::fill(void* body, void (*call)(void*)) {
  const std::optional<context> chosen = started_context();
  if (own_queue != nullptr || !chosen) return call(body);
  statement_queue queue(*chosen);
  const std::unique_ptr<statement_queue, void (*)(statement_queue*)> scope(
      own_queue = &queue, [](statement_queue* /*queue*/) { own_queue = nullptr; });
  try {
    call(body);
  } catch (...) {
    if (captured_work::in_progress() == nullptr) flush();
    throw;
  }
  flush();
}

bool statement_queue::flush() {
  statement_queue* const queue = own_queue;
  if (queue == nullptr || queue->statements_.empty()) return false;
  const std::vector<saved_statement> statements = std::exchange(queue->statements_, {});
  queue->new_bytes_ = queue->most_new_bytes_ = 0;
  const without_queue running;
  const context_scope scope(queue->context_);
  // The next replay could read a tensor from outside, even if that has been destroyed.
  captured_work* const capture = captured_work::in_progress();
  const storage_lives lives(statements, [&](const storage* memory) {
    return capture != nullptr && capture->is_from_outside(memory);
  });
  backend& device = *context_access::state_of(queue->context_).where.device;
  capture != nullptr ? capture->add_together(device, statements, lives)
                     : run_together(device, statements, lives);
  return true;
}

bool statement_queue::can_take(backend& device, std::span<const recording::operand> operands,
                               std::span<const window* const> targets) const {
  const rank_group* const group = context_access::state_of(context_).where.group;
  const auto is_owned = [&](const window& elements) {
    if (elements.owner && elements.owner->group != group) return false;
    return elements.where.extents.size() == 0 ||
           (elements.owner && elements.owner->memory() != nullptr);
  };
  return device.options().fuse &&
         context_identity(device).lock() == context_access::identity_of(context_).lock() &&
         std::all_of(operands.begin(), operands.end(),
                     [&](const auto& each) { return is_owned(each.elements); }) &&
         std::all_of(targets.begin(), targets.end(),
                     [&](const window* each) { return is_owned(*each); });
}

void statement_queue::add(saved_statement next, std::size_t new_bytes) {
  // A tensor keeps its memory while its statements wait, so outside a capture few of them may.
  constexpr std::size_t max_statements = 1024, always_affordable = 1 << 28, max_tensors = 8;
  statements_.push_back(std::move(next));
  new_bytes_ += new_bytes;
  most_new_bytes_ = std::max(most_new_bytes_, new_bytes);
  if (captured_work::in_progress() == nullptr &&
      (statements_.size() >= max_statements ||
       new_bytes_ > std::max(always_affordable, max_tensors * most_new_bytes_)))
    flush();
}

without_queue::without_queue() : paused_(own_queue) {
  statement_queue::flush();
  own_queue = nullptr;
}
without_queue::~without_queue() { own_queue = paused_; }

void fuse(void* body, void (*call)(void*)) {
  current_context();  // starts the default device
  statement_queue::fill(body, call);
}

}  // namespace gx::detail
