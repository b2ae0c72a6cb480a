// A statement that the ranks run together.
#pragma once

#include "runtime/distributed/shared_plan.hpp"
#include "runtime/execution/report.hpp"

namespace gx::detail {

// The ranks that must take part in a statement, or null if it is this rank's own.
rank_group* group_for(const ir::dag& source, const plan_arguments& arguments);

// It knows its arrays, and so takes none.
class shared_statement final : public executable {
 public:
  // A target without an owner stands for a new tensor, and then this can only be explained.
  shared_statement(const placement& where, const ir::dag& source, plan_cache::key key,
                   const plan_arguments& arguments);

  void run(std::span<void* const> buffers, std::span<const host_value> scalars,
           stream& queue) const override;
  // Its local statements report to the profile themselves.
  std::vector<double> run_timed(std::span<void* const> buffers, std::span<const host_value> scalars,
                                stream& queue) const override {
    run(buffers, scalars, queue);
    return {};
  }
  bool only_launches() const override { return false; }

  // `report_for` describes a local statement.
  std::vector<report_state> explain(
      const std::function<report_state(const ir::dag&)>& report_for) const;

 private:
  class binding;

  void run_actions() const;

  backend& device_;
  const rank_group& group_;
  std::vector<window> arrays_;
  std::vector<host_value> scalars_;
  fault_cell_pointer fault_cell_;
  std::shared_ptr<const shared_plan> plan_;
};

void run_shared(backend& device, rank_group& group, const ir::dag& source,
                const plan_cache::key& key, const plan_arguments& arguments);

// The arrays are those of the routing. A bad index is written to `fault`, unless that is null.
void route(const rank_group& group, backend& device, const distribution::routing& work,
           const window& indexed, const window& indices, const window& slices,
           math::index_fault* fault);

}  // namespace gx::detail
