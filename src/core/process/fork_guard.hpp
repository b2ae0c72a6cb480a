// Makes fork() wait until no other thread holds something that the child would wait for for ever.
#pragma once

namespace gx::detail {

// While one lives, no other thread forks. They may be nested.
//
// Each locked mutex and each initialisation of a local static is under one already, because the
// linker sends those through fork_guard.cpp. This is for calls of libraries with locks of their
// own.
class fork_guard {
 public:
  [[nodiscard]] fork_guard();
  ~fork_guard();
  fork_guard(const fork_guard&) = delete;
  fork_guard& operator=(const fork_guard&) = delete;
};

}  // namespace gx::detail
