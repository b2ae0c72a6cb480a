// Commands that the device itself decides to run or to skip.
#pragma once

#include "ops/codegen/command.hpp"

namespace gx::detail::ops {

struct guard {
  fusion::access flag;  // a bool
  bool wanted = true;
};

command guarded(command inner, const guard& condition);

}  // namespace gx::detail::ops
