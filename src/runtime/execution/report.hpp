// The inside of gx::plan_report.
#pragma once

#include "ops/lower.hpp"

namespace gx::detail {

struct report_state {
  std::string device;
  fusion::plan plan;
  cost::machine target;
  ops::gpu_plan lowered;  // without commands on the host
  std::string note;       // in the place of a plan

  std::vector<ops::kernel_source> kernels() const;
  std::string text() const;
};

report_state make_report(const fusion::plan& plan, const std::string& device,
                         const cost::machine& target, const ops::algorithm_choice& choice = {});

}  // namespace gx::detail
