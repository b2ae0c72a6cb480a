// What has been worked out before, by a hash of all that it depends on. It is only for choices that
// cannot make a result wrong.
#pragma once

#include <functional>
#include <mutex>
#include <unordered_map>

namespace gx::detail {

template <class Value>
class memo {
 public:
  Value find_or(std::size_t key, const std::function<Value()>& work_out) {
    constexpr std::size_t capacity = 4096;
    std::unique_lock lock(mutex_);
    if (const auto found = values_.find(key); found != values_.end()) return found->second;
    lock.unlock();
    Value value = work_out();
    lock.lock();
    if (values_.size() >= capacity) values_.clear();
    return values_[key] = std::move(value);
  }

 private:
  std::mutex mutex_;
  std::unordered_map<std::size_t, Value> values_;
};

}  // namespace gx::detail
