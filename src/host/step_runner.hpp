// Any step of a plan on the CPU.
#pragma once

#include "cost/estimate.hpp"
#include "host/interpreter.hpp"
#include "host/loops/folds.hpp"
#include "host/result_boxes.hpp"

namespace gx::detail::host {

// A step with reductions becomes a pass over its elements for each round of them, and then a pass
// for each kind of store. Between passes, the reductions' results are arrays like any other.
class step_runner {
 public:
  // `buffer_count` is that of the plan.
  step_runner(const fusion::step& given, int buffer_count);

  void run(const bindings& bound) const;

 private:
  struct fold {
    fold_loops loops;
    std::vector<int> operands;  // instructions of the pass
    int result_buffer;
    product_fold of_products =
        nullptr;  // if the operands are instead the two factors of a sum's terms
  };
  struct pass {
    interpreter program;
    std::vector<fold> folds;
  };
  class fold_run;

  void add_pass(const fusion::step& work, const std::vector<int>& reductions,
                const std::vector<fusion::store>& stores, int buffer_count);

  std::vector<step_runner> pieces_;    // which then do all the work
  std::optional<result_boxes> boxes_;  // likewise
  std::vector<pass> passes_;
  std::vector<std::size_t> result_bytes_;  // for each reduction
};

// A fusion::step_timer.
cost::estimate time_of(const fusion::step& work, const fusion::buffer_table& memory,
                       const cost::machine& target, const fusion::step* previous);

}  // namespace gx::detail::host
