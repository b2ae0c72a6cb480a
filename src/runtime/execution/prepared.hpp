// The inside of gx::prepare.
#pragma once

#include "runtime/execution/programs.hpp"

namespace gx::detail {

class prepared_state;

struct algorithm_state {
  std::weak_ptr<const prepared_state> owner;
  ops::algorithm_choice choice;
  std::string name;
  std::size_t workspace_bytes = 0;
  // Compiled on first use.
  std::mutex mutex;
  std::shared_ptr<const executable> program;
};

// An assignment that has been checked, with all that it takes to run it again.
class prepared_state : public std::enable_shared_from_this<prepared_state> {
 public:
  using algorithm_pointer = std::shared_ptr<algorithm_state>;

  prepared_state(backend& device, ir::dag source, const plan_arguments& arguments);

  void run() const;
  void run(algorithm_state& chosen, const window* workspace) const;
  std::vector<algorithm_pointer> algorithms(std::size_t max_workspace_bytes) const;
  algorithm_pointer tune() const;

 private:
  // Throws if a tensor has been reallocated.
  plan_arguments arguments() const;
  std::shared_ptr<const executable> program_of(algorithm_state& chosen) const;
  void check_workspace(const algorithm_state& chosen, const window& workspace) const;

  backend& device_;
  ir::dag dag_;
  plan_cache::key key_;
  bool is_shared_;  // among ranks, each of which plans its own part
  fusion::plan plan_;
  std::vector<recording::operand> operands_;
  std::vector<window> targets_;
  std::vector<const window*> target_pointers_;
  std::vector<host_value> scalars_;
  fault_cell_pointer fault_cell_;
  hold_list holds_;
};

}  // namespace gx::detail
