// Recording assignments once, to replay them at the cost of one launch.
#pragma once

#include <concepts>
#include <memory>

namespace gx {

class captured_step;

namespace detail {
struct access;
class captured_work;
captured_step capture(void* body, void (*call)(void* body));

// While it lasts, work runs at once instead of being recorded.
class capture_pause {
 public:
  capture_pause();
  ~capture_pause();
  capture_pause(const capture_pause&) = delete;
  capture_pause& operator=(const capture_pause&) = delete;

 private:
  captured_work* paused_;
};
}  // namespace detail

/// Keeps the storage of every tensor that it uses alive. It is stale only once one of them has been
/// reallocated.
class captured_step {
 public:
  /// Runs the assignments on the tensors' current values: on a GPU, as one CUDA graph.
  void operator()() const;

 private:
  friend detail::access;
  friend captured_step detail::capture(void*, void (*)(void*));

  explicit captured_step(std::shared_ptr<detail::captured_work> work) : work_(std::move(work)) {}

  std::shared_ptr<detail::captured_work> work_;
};

/// Calls `body` once, and only records its assignments. Host values are frozen, so counters belong
/// in gx::scalar. Reading on the host, drawing random numbers, and reallocating, moving or swapping
/// a tensor made outside throw argument_error.
template <std::invocable Body>
captured_step capture(Body body) {
  return detail::capture(&body, [](void* erased) { (*static_cast<Body*>(erased))(); });
}

}  // namespace gx
