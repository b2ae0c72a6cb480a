#include "runtime/memory/storage.hpp"

#include <gx/core/error.hpp>

#include <algorithm>
#include <map>
#include <utility>

#include "core/process/counters.hpp"
#include "core/process/environment.hpp"
#include "runtime/capture/capture.hpp"
#include "runtime/capture/statement_queue.hpp"

namespace gx::detail {
namespace {

// Where the tensors are, so that a bare pointer into one is checked and ordered like the tensor.
struct tensor_directory {
  struct entry {
    std::weak_ptr<storage> owner;
    std::size_t bytes;
  };

  std::mutex mutex;
  std::map<const std::byte*, entry> by_address;
};

tensor_directory& directory() {
  static auto& all = immortal<tensor_directory>();
  return all;
}

}  // namespace

storage::storage(const placement& where)
    : device_(*where.device), users_{where.queue}, sole_user_(where.queue.get()) {}

storage::storage(const placement& where, std::size_t bytes, bool is_transient) : storage(where) {
  is_transient_ = is_transient;
  if (bytes == 0) return;
  memory_ = static_cast<std::byte*>(is_transient ? device_.allocate_briefly(bytes, *where.queue)
                                                 : device_.allocate(bytes, *where.queue));
  bytes_ = bytes;
  // What the caller's graph allocates, it must also release.
  if (is_transient || where.queue->was_captured) releasing_stream_ = where.queue;
  counters.peak_bytes.raise_to(counters.bytes_in_use.add(std::int64_t(bytes)));
}

storage::~storage() {
  if (memory_ == nullptr) return;
  if (!is_transient_) {
    const std::lock_guard lock(directory().mutex);
    directory().by_address.erase(memory_);
  }
  if (releasing_stream_) {
    device_.release_now(memory_, *releasing_stream_);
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
  order_after_all_uses(queue);
}

void storage::order_after_all_uses(const stream_pointer& queue) {
  if (sole_user_.load(std::memory_order_relaxed) == queue.get()) return;
  const std::lock_guard lock(mutex_);
  for (const stream_pointer& user : users_) {
    if (user != queue) device_.order(*queue, *user);
  }
  users_.assign(1, queue);
  sole_user_ = queue.get();
}

std::shared_ptr<const hold> storage::take_hold() {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<hold> shared = hold_.lock();
  if (!shared) hold_ = shared = std::make_shared<hold>();
  return shared;
}

void storage::break_holds(std::string loss) {
  if (const std::shared_ptr<hold> shared = std::exchange(hold_, {}).lock())
    shared->loss = std::move(loss);
}

placement placement_beside(const window& model) {
  if (!model.owner) return placement_for(nullptr);
  placement where = placement_for(&model.owner->device());
  where.group = model.owner->group;
  return where;
}

window allocate_on(const placement& where, dtype type, const layout& elements) {
  const std::size_t bytes = std::size_t(elements.extents.size()) * size_of(type);
  std::shared_ptr<storage> owner;
  try {
    owner = std::make_shared<storage>(where, bytes);
  } catch (const out_of_memory&) {
    if (!statement_queue::flush()) throw;  // which lets go of tensors that have been destroyed
    owner = std::make_shared<storage>(where, bytes);
  }
  owner->group = where.group;
  if (captured_work* const capture = captured_work::in_progress()) capture->note_new(*owner);
  std::byte* const base = owner->memory();
  if (base != nullptr) {
    const std::lock_guard lock(directory().mutex);
    directory().by_address[base] = {owner, bytes};
  }
  return {std::move(owner), base, type, elements};
}

std::optional<window> rest_of_tensor(const void* address, dtype type) {
  auto* const first = static_cast<std::byte*>(const_cast<void*>(address));
  const std::lock_guard lock(directory().mutex);
  const auto after = directory().by_address.upper_bound(first);
  if (after == directory().by_address.begin()) return std::nullopt;
  const auto& [start, found] = *std::prev(after);
  const index_t bytes = index_t(found.bytes) - (first - start);
  if (bytes <= 0 || (first - start) % size_of(real_type(type)) != 0) return std::nullopt;
  std::shared_ptr<storage> owner = found.owner.lock();
  if (!owner) return std::nullopt;
  return window{std::move(owner), first, type, packed_layout({1, {bytes / size_of(type)}})};
}

}  // namespace gx::detail
