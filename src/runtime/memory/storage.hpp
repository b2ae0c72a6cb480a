// A block of one device's memory, with what it takes to order its uses on different streams.
#pragma once

#include <boost/container/small_vector.hpp>

#include "runtime/context.hpp"
#include "runtime/memory/hold.hpp"

namespace gx::detail {

class storage {
 public:
  // Allocates. A transient storage is gone before the call that made it returns.
  storage(const placement& where, std::size_t bytes, bool is_transient = false);
  // Stands for the caller's memory.
  explicit storage(const placement& where);
  ~storage();
  storage(const storage&) = delete;
  storage& operator=(const storage&) = delete;

  backend& device() const { return device_; }
  std::byte* memory() const { return memory_; }
  std::size_t bytes() const { return bytes_; }
  std::uint64_t version() const { return version_.load(std::memory_order_relaxed); }
  void note_write() { version_.fetch_add(1, std::memory_order_relaxed); }

  // To be called before work that reads or writes is added to `queue`.
  void begin_read(const stream_pointer& queue);
  void begin_write(const stream_pointer& queue);
  // As begin_write, but no expression goes stale.
  void order_after_all_uses(const stream_pointer& queue);

  std::shared_ptr<const hold> take_hold();
  bool is_held() const { return !hold_.expired(); }
  // Tells the present holders. Later ones, which come through views, are not concerned.
  void break_holds(std::string loss);

  // The ranks that have the same elements or parts of them. Null if they are this rank's own.
  rank_group* group = nullptr;
  bool is_laid_out_to_split = false;  // along the axis that is outermost in memory

 protected:
  void stand_for(std::byte* addresses) { memory_ = addresses; }

 private:
  backend& device_;
  std::byte* memory_ = nullptr;
  std::size_t bytes_ = 0;
  bool is_transient_ = false;
  stream_pointer releasing_stream_;  // if it must be the one that allocated
  std::atomic<std::uint64_t> version_ = 0;

  std::mutex mutex_;
  std::weak_ptr<hold> hold_;
  // The stream that wrote last, and then those that have read since.
  boost::container::small_vector<stream_pointer, 1> users_;
  // The same, while there is just one: the usual case then takes no lock.
  std::atomic<const stream*> sole_user_;
};

// On the device of `model` and among its ranks, or without an owner, in the current context.
placement placement_beside(const window& model);

// Uninitialised and whole.
window allocate_on(const placement& where, dtype type, const layout& elements);

}  // namespace gx::detail
