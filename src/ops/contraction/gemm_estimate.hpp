// How long an algorithm would take, by a model of waves of tiles and of memory traffic.
#pragma once

#include "ops/contraction/gemm.hpp"

namespace gx::detail::ops {

// For one panel, without its copies.
double multiplying_nanoseconds(const gemm_algorithm& algorithm, const gemm_problem& problem);
// For the copies of the operands, when the step runs in such panels.
double copying_nanoseconds(const gemm_algorithm& algorithm, const fusion::step& work,
                           const shape& panel);

}  // namespace gx::detail::ops
