// Commands that the device itself decides to run or to skip.
#pragma once

#include "ops/codegen/command.hpp"

namespace gx::detail::ops {

struct guard {
  fusion::access flag;  // a bool
  bool wanted = true;
};

// No library's call can be guarded.
inline cost::machine under_a_guard(const cost::machine& target) {
  return target.without_cublaslt();
}

command guarded(command inner, const guard& condition);

}  // namespace gx::detail::ops
