// Inside gx::fuse and gx::capture, a thread's statements wait here to be planned together.
#pragma once

#include "runtime/capture/statement_list.hpp"
#include "runtime/context.hpp"

namespace gx::detail {

class statement_queue {
 public:
  // Calls `body` with a queue, and then runs what is left in it, even if `body` throws.
  static void fill(void* body, void (*call)(void*));
  // That of this thread, if it has one.
  static statement_queue* current();
  // To be called before anything else uses a tensor's memory. Returns whether there was any work.
  static bool flush();

  // It must run in the queue's context, and on memory that gx owns, whose readers gx knows. Among
  // ranks, every queue must hold the same.
  bool can_take(backend& device, std::span<const recording::operand> operands,
                std::span<const window* const> targets) const;
  // `new_bytes` have been allocated for its results.
  void add(saved_statement next, std::size_t new_bytes);

 private:
  explicit statement_queue(const context& chosen) : context_(chosen) {}

  context context_;
  std::vector<saved_statement> statements_;
  std::size_t new_bytes_ = 0, most_new_bytes_ = 0;  // in all, and of one statement
};

// While it lasts, this thread has no queue. What was waiting runs first.
class without_queue {
 public:
  without_queue();
  ~without_queue();
  without_queue(const without_queue&) = delete;
  without_queue& operator=(const without_queue&) = delete;

 private:
  statement_queue* paused_;
};

}  // namespace gx::detail
