// An algorithm's waves of tiles and its traffic, as demands on the machine.
#pragma once

#include "ops/contraction/gemm.hpp"

namespace gx::detail::ops {

// For one panel, without its copies.
cost::estimate multiplying_time(const gemm_algorithm& algorithm, const gemm_problem& problem);
// For the copies of the operands, when the step runs in such panels.
cost::estimate copying_time(const gemm_algorithm& algorithm, const fusion::step& work,
                            const shape& panel, const cost::machine& target);

}  // namespace gx::detail::ops
