// Planning assignments together, to run them now or to replay them at the cost of one launch.
#pragma once

#include <gx/core/shape.hpp>

#include <concepts>
#include <memory>

namespace gx {

class captured_step;

namespace detail {
struct access;
class captured_work;
class without_queue;
void fuse(void* body, void (*call)(void* body));
captured_step capture(void* body, void (*call)(void* body));

// While it lasts, work runs at once instead of being recorded.
class capture_pause {
 public:
  capture_pause();
  ~capture_pause();
  capture_pause(const capture_pause&) = delete;
  capture_pause& operator=(const capture_pause&) = delete;

 private:
  std::unique_ptr<without_queue> at_once_;
  captured_work* paused_;
};
}  // namespace detail

/// Keeps the storage of every tensor that it uses alive. It is stale only once one of them has been
/// reallocated.
class captured_step {
 public:
  /// Runs the assignments on the tensors' current values: on a GPU, as one CUDA graph.
  void operator()() const;
  /// So many times.
  void operator()(index_t count) const;
  /// Until `done`, a gx::scalar<bool> that the step writes, is true after a step. Returns how many
  /// steps that took, or `limit`. It waits for the device after each.
  template <class Flag>
  requires std::same_as<typename Flag::value_type, bool> &&(Flag::rank == 0) index_t
      until(const Flag& done, index_t limit) const {
    check_count(limit);
    index_t count = 0;
    for (bool is_done = false; !is_done && count < limit; ++count) {
      (*this)();
      is_done = done.item();
    }
    return count;
  }

 private:
  friend detail::access;
  friend captured_step detail::capture(void*, void (*)(void*));

  explicit captured_step(std::shared_ptr<detail::captured_work> work) : work_(std::move(work)) {}

  static void check_count(index_t count);

  std::shared_ptr<detail::captured_work> work_;
};

/// Calls `body`, and plans its assignments together, so that values pass between them in registers.
/// They have run, as far as any assignment has, when this returns or anything reads their results.
template <std::invocable Body>
void fuse(Body body) {
  detail::fuse(&body, [](void* erased) { (*static_cast<Body*>(erased))(); });
}

/// Calls `body` once, and only records its assignments, which are planned as by `fuse`. Host values
/// are frozen, so counters belong in gx::scalar, but random draws advance with each replay. Reading
/// on the host, and reallocating, moving or swapping a tensor made outside throw argument_error.
template <std::invocable Body>
captured_step capture(Body body) {
  return detail::capture(&body, [](void* erased) { (*static_cast<Body*>(erased))(); });
}

}  // namespace gx
