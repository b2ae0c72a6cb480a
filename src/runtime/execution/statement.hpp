// One assignment on its way from formulas to a device.
#pragma once

#include <functional>

#include "runtime/capture/saved_statement.hpp"
#include "runtime/execution/execution.hpp"

namespace gx::detail {

class prepared_state;

// Every check comes before a destination is touched.
class statement {
 public:
  // Records the formulas, and checks that they are fresh and that their operands share a device.
  explicit statement(std::span<const typed_formula> sources);
  // For statements that have waited in a queue, whose writes have made formulas stale already.
  explicit statement(
      const std::function<void(recording& out, std::vector<value_id>& values)>& record);
  ~statement();
  statement(const statement&) = delete;
  statement& operator=(const statement&) = delete;

  // That of the operands. Null if there are none.
  backend* device() const { return device_; }
  std::span<const recording::operand> operands() const;
  std::span<const host_value> scalars() const;

  void run(std::span<const destination> destinations);
  std::shared_ptr<prepared_state> prepare(std::span<const destination> destinations);
  saved_statement saved(std::span<const destination> destinations);
  const ir::dag& dag_for(std::span<const destination> destinations);
  // The IR for new row-major tensors, without making any.
  const ir::dag& dag_for_new_tensors(std::span<const typed_formula> sources);

 private:
  struct workspace;

  plan_arguments bind(std::span<const destination> destinations);
  void hand_over_storage(std::span<const destination> destinations) const;
  void choose_targets(std::span<const destination> destinations);
  void describe_operands();
  void describe_targets(std::span<const destination> destinations);
  saved_statement described(std::span<const destination> destinations);
  bool is_queued(std::span<const destination> destinations);
  bool is_offloaded(std::span<const destination> destinations) const;

  // Borrowed from the thread, so that a warm assignment allocates nothing.
  std::unique_ptr<workspace> space_;
  backend* device_ = nullptr;
  bool has_waited_ = false;
};

}  // namespace gx::detail
