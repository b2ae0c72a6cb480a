// The counters behind gx::stats().
#pragma once

#include <atomic>
#include <cstdint>

namespace gx::detail {

class counter {
 public:
  // Returns the new value.
  std::int64_t add(std::int64_t amount = 1) {
    return value_.fetch_add(amount, std::memory_order_relaxed) + amount;
  }
  void raise_to(std::int64_t value) {
    std::int64_t seen = get();
    while (seen < value && !value_.compare_exchange_weak(seen, value, std::memory_order_relaxed)) {
    }
  }
  void set(std::int64_t value) { value_.store(value, std::memory_order_relaxed); }
  std::int64_t get() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<std::int64_t> value_ = 0;
};

struct all_counters {
  counter launches;
  counter syncs;
  counter compiles;
  counter disk_cache_hits;
  counter bytes_in_use;
  counter peak_bytes;
  counter bytes_sent;
  counter estimated_nanoseconds;
};

inline constinit all_counters counters;

}  // namespace gx::detail
