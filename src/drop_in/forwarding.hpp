// A call that stays on the host goes straight to the system's BLAS, in a few nanoseconds.
#pragma once

#include <gx/detail/concepts.hpp>
#include <gx/detail/offload.hpp>

#include <algorithm>
#include <atomic>
#include <tuple>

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

// Of level 1. Some libraries scale by 0 by storing zeros, where the reference keeps a NaN.
template <class... Arguments>
bool suits_level_1(std::string_view routine, Arguments... arguments) {
  if constexpr (sizeof...(Arguments) == 4) {
    const auto factor = std::get<1>(std::tuple(arguments...));
    return routine != "scal" || factor != decltype(factor){};
  }
  return true;
}

// Of levels 2 and 3. Only level 3 can repay a GPU, and its two or three sizes are its first
// integers.
template <class... Arguments>
bool suits_the_system(std::string_view routine, Arguments... arguments) {
  if (!routine.ends_with('m') && !routine.ends_with('k')) return true;
  std::array<double, sizeof...(Arguments)> sizes{};
  std::size_t seen = 0;
  const auto note = [&]<class T>(T argument) {
    if constexpr (std::is_same_v<T, int>) sizes[seen++] = argument;
  };
  (note(arguments), ...);
  const bool is_general = routine == "gemm";
  // LAPACK's complex eigensolvers expect an element of a small product to round alike whatever the
  // product's shape.
  constexpr double max_small = 32;
  if (is_general && (is_std_complex<Arguments> || ...) &&
      std::max({sizes[0], sizes[1], sizes[2]}) <= max_small)
    return false;
  constexpr double most_for_a_term = 8;  // in a complex update of rank 2k
  return !may_use_gpu(most_for_a_term * sizes[0] * sizes[1] *
                      (is_general ? sizes[2] : std::max(sizes[0], sizes[1])));
}

template <class Body>
bool has_valid_arguments(Body body) {
  return has_valid_arguments(&body, [](void* erased) { (*static_cast<Body*>(erased))(); });
}

}  // namespace gx::detail::drop_in
