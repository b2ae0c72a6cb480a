// Computing on OpenMP's threads, which spin between loops and so would slow down any others.
#pragma once

#include <cstddef>
#include <exception>

namespace gx::detail {

// Calls `job` with each number below `count`. If any throws, so does this, once all have ended.
void run_in_team(std::size_t threads, std::size_t count, const auto& job) {
  std::exception_ptr failure;
#pragma omp parallel for num_threads(int(threads)) schedule(dynamic)
  for (std::size_t number = 0; number < count; ++number) {
    try {
      job(number);
    } catch (...) {
#pragma omp critical
      failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace gx::detail
