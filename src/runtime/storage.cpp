#include "runtime/storage.hpp"

#include <algorithm>

#include "core/counters.hpp"
#include "runtime/capture.hpp"

namespace gx::detail {

storage::storage(const placement& where)
    : device_(*where.device), users_{where.queue}, sole_user_(where.queue.get()) {}

storage::storage(const placement& where, std::size_t bytes, bool is_transient) : storage(where) {
  is_transient_ = is_transient;
  if (bytes == 0) return;
  memory_ = static_cast<std::byte*>(device_.allocate(bytes, *where.queue));
  bytes_ = bytes;
  counters.peak_bytes.raise_to(counters.bytes_in_use.add(std::int64_t(bytes)));
}

storage::~storage() {
  if (memory_ == nullptr) return;
  if (is_transient_) {
    device_.release_now(memory_, *users_.front());
  } else {
    device_.release(memory_, {users_.data(), users_.size()});
  }
  counters.bytes_in_use.add(-std::int64_t(bytes_));
}

void storage::begin_read(const stream_pointer& queue) {
  if (sole_user_.load(std::memory_order_relaxed) == queue.get()) return;
  const std::lock_guard lock(mutex_);
  if (std::find(users_.begin(), users_.end(), queue) != users_.end()) return;
  device_.order(*queue, *users_.front());
  // A constant read under a fresh context each time must not collect readers without end. Waiting
  // for the others lets this one stand for them.
  constexpr std::size_t max_users = 64;
  while (users_.size() >= max_users) {
    device_.order(*queue, *users_[1]);
    users_.erase(users_.begin() + 1);
  }
  users_.push_back(queue);
  sole_user_ = nullptr;
}

void storage::begin_write(const stream_pointer& queue) {
  note_write();
  if (sole_user_.load(std::memory_order_relaxed) == queue.get()) return;
  const std::lock_guard lock(mutex_);
  for (const stream_pointer& user : users_) {
    if (user != queue) device_.order(*queue, *user);
  }
  users_.assign(1, queue);
  sole_user_ = queue.get();
}

window allocate_on(const placement& where, dtype type, const layout& elements) {
  auto owner =
      std::make_shared<storage>(where, std::size_t(elements.extents.size()) * size_of(type));
  if (captured_work* const capture = captured_work::in_progress()) capture->note_new(*owner);
  std::byte* const base = owner->memory();
  return {std::move(owner), base, type, elements};
}

}  // namespace gx::detail
