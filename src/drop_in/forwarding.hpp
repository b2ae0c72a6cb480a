// A call that stays on the host goes straight to the system's BLAS, in a few nanoseconds.
#pragma once

#include <gx/detail/offload.hpp>

#include <algorithm>
#include <atomic>

#include "drop_in/call.hpp"

namespace gx::detail::drop_in {

// A static of this type needs no lock, which a forked child could find held.
class system_twin {
 public:
  constexpr explicit system_twin(const char* name) : name_(name) {}

  explicit operator bool() {
    if (address_.load(std::memory_order_relaxed) == this) address_ = routine_for_the_host(name_);
    return address_.load(std::memory_order_relaxed) != nullptr;
  }

  // No BLAS takes a lock for a short vector, and there the guard would be a third of the time.
  template <class Result, class... Arguments>
  Result call(bool is_short, Arguments... arguments) const {
    const auto routine =
        reinterpret_cast<Result (*)(Arguments...)>(address_.load(std::memory_order_relaxed));
    if (is_short) return routine(arguments...);
    if constexpr (std::is_void_v<Result>) {
      return guarded([&] { routine(arguments...); });
    } else {
      Result result{};
      guarded([&] { result = routine(arguments...); });
      return result;
    }
  }

 private:
  template <class Body>
  static void guarded(Body body) {
    run_without_forks(&body, [](void* erased) { (*static_cast<Body*>(erased))(); });
  }

  const char* name_;
  std::atomic<void*> address_ = this;  // until it has been looked up
};

// Of the arguments of a routine of level 1, which starts with its length if it has one.
template <class First, class... Others>
bool is_short(First first, Others... /*others*/) {
  if constexpr (std::is_same_v<First, int>) return first <= 1024;
  return true;
}

// Only level 3 can repay a GPU. Its two or three sizes are its first integers.
template <class... Arguments>
bool stays_on_host(std::string_view routine, Arguments... arguments) {
  if (!routine.ends_with('m') && !routine.ends_with('k')) return true;
  const std::size_t count = routine == "gemm" ? 3 : 2;
  std::array<double, sizeof...(Arguments)> sizes{};
  std::size_t seen = 0;
  const auto note = [&]<class T>(T argument) {
    if constexpr (std::is_same_v<T, int>) sizes[seen++] = argument;
  };
  (note(arguments), ...);
  constexpr double most_for_a_term = 8;  // in a complex update of rank 2k
  return !may_use_gpu(most_for_a_term * sizes[0] * sizes[1] *
                      (count == 3 ? sizes[2] : std::max(sizes[0], sizes[1])));
}

template <class Body>
bool has_valid_arguments(Body body) {
  return has_valid_arguments(&body, [](void* erased) { (*static_cast<Body*>(erased))(); });
}

}  // namespace gx::detail::drop_in
