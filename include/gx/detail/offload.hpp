// Running assignments to host memory on a GPU, with copies there and back.
#pragma once

#include <gx/context.hpp>

#include <functional>
#include <optional>

namespace gx::detail {

// The context outside any scope. The first call starts its device.
context default_context();

struct offload_policy {
  // The GPU for an assignment of so many multiply-adds on so many bytes, or nothing for the host.
  std::function<std::optional<context>(double multiply_adds, double bytes)> choose;
  // Whether an assignment that fails on the GPU runs on the host instead.
  bool falls_back = true;
  // Whether the pointer forms of levels 2 and 3 of the BLAS stop once they have checked their
  // arguments.
  bool only_checks = false;
};

// Applies a policy, or none, to this thread's assignments on the host until the scope ends. Only
// the elements that an assignment writes are written on the host.
class offload_scope {
 public:
  [[nodiscard]] explicit offload_scope(const offload_policy* policy);
  ~offload_scope();
  offload_scope(const offload_scope&) = delete;
  offload_scope& operator=(const offload_scope&) = delete;

  static const offload_policy* current();

 private:
  const offload_policy* previous_;
};

// A routine of the BLAS that gx was linked with, past whatever is preloaded. Null if that BLAS
// lacks it, or is libgx_blas itself, which calls gx.
void* system_routine(const char* name);

// For a call of that BLAS, whose locks a forked child must not find held.
void run_without_forks(void* body, void (*call)(void* body));

}  // namespace gx::detail
