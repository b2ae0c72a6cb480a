// Planning assignments together, to run them now or to replay them at the cost of one launch.
#pragma once

#include <gx/detail/node.hpp>

#include <concepts>
#include <memory>

namespace gx {

class captured_step;

namespace detail {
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
  /// Until `done`, which the step writes, is true after a step. Returns how many steps that took,
  /// or `limit`. A GPU runs the whole loop by itself, and the host waits for its end.
  template <detail::writable Flag>
  requires std::same_as<typename Flag::value_type, bool> &&(Flag::rank == 0) index_t
      until(const Flag& done, index_t limit) const {
    return repeat_until(detail::access::window_of(done), limit);
  }

 private:
  friend detail::access;
  friend captured_step detail::capture(void*, void (*)(void*));

  explicit captured_step(std::shared_ptr<detail::captured_work> work) : work_(std::move(work)) {}

  detail::captured_work& work(index_t count) const;
  index_t repeat_until(const detail::window& done, index_t limit) const;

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
