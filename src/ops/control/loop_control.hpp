// The kernel that ends a loop on the device.
#pragma once

#include "ops/codegen/command.hpp"

namespace gx::detail::ops {

// Its buffers are a bool, which ends the loop if it is true, and the int64 count of rounds left.
command loop_control(std::uint64_t condition, const cost::machine& target);

}  // namespace gx::detail::ops
