// One assignment on its way from a formula to a device.
#pragma once

#include "runtime/context.hpp"
#include "runtime/recording.hpp"

namespace gx::detail {

// Every check comes before the destination is touched.
class statement {
 public:
  // Records the formula, and checks that it is fresh and that its operands share a device.
  explicit statement(formula source);
  ~statement();
  statement(const statement&) = delete;
  statement& operator=(const statement&) = delete;

  const shape& extents() const;
  // That of the operands. Null if there are none.
  backend* device() const { return device_; }

  // Broadcasts the value over `destination`.
  void run(const window& destination);
  // The tape for a new row-major tensor, without making one.
  const fusion::tape& tape_for_new_tensor(dtype type);

 private:
  struct workspace;

  void include_device_of(const window& elements);
  void describe_operands();

  // Borrowed from the thread, so that a warm assignment allocates nothing.
  std::unique_ptr<workspace> space_;
  value_id value_ = 0;
  backend* device_ = nullptr;
};

}  // namespace gx::detail
