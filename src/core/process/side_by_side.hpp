// Slow jobs that do not depend on each other, such as compiles.
#pragma once

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>
#include <vector>

namespace gx::detail {

// Calls `job` with each number below `count`, on up to one thread for each core. If any throws, so
// does this, once all have ended.
void run_side_by_side(std::size_t count, const auto& job) {
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t number = next++; number < count; number = next++) job(number);
  };
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 < std::min<std::size_t>(count, std::thread::hardware_concurrency()))
    helpers.push_back(std::async(std::launch::async, work));
  work();
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace gx::detail
