// The plans of recent assignments, so that repeating one costs a look-up and a launch.
#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

namespace gx::detail {

class executable;
struct shared_plan;

// Safe to use from any thread. When full, it drops the plan that was used longest ago.
template <class Plan>
class basic_plan_cache {
 public:
  using key = std::vector<std::int64_t>;
  static constexpr std::size_t capacity = 4096;
  // Of all the keys. A plan is about as large as its key, so this bounds a cache of huge graphs.
  static constexpr std::size_t max_words = 1 << 22;

  std::shared_ptr<const Plan> find(const key& wanted);
  // Replaces any plan with that key.
  void insert(const key& added, std::shared_ptr<const Plan> plan);

 private:
  struct key_hash {
    std::size_t operator()(const key& words) const;
  };
  struct entry {
    std::shared_ptr<const Plan> plan;
    std::list<const key*>::iterator age;
  };

  std::mutex mutex_;
  std::unordered_map<key, entry, key_hash> entries_;
  std::list<const key*> by_age_;  // the most recently used first
  std::size_t words_ = 0;
};

using plan_cache = basic_plan_cache<executable>;

}  // namespace gx::detail
