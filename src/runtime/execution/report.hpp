// What gx::explain and GX_LOG=plan know about a plan.
#pragma once

#include "ops/lower.hpp"
#include "runtime/backends/backend.hpp"

namespace gx::detail {

struct report_state {
  std::string device;
  fusion::plan plan;
  // Both or neither: a plan for the host has no kernels.
  std::optional<ops::architecture> target;
  std::optional<ops::gpu_plan> lowered;

  std::size_t temporary_bytes() const {
    return lowered ? lowered->expanded.arena_bytes : plan.arena_bytes;
  }
  std::vector<ops::kernel_source> kernels() const;
  std::string text() const;
};

report_state make_report(const fusion::plan& plan, const backend& device,
                         const ops::algorithm_choice& choice);

}  // namespace gx::detail
