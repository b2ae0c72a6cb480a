// The user's own scalar functions as device code.
#pragma once

#include "fusion/plan/step.hpp"

namespace gx::detail::ops {

// Those that the step's program and its operands' formulas call.
std::vector<const user_function*> functions_of(const fusion::step& work);

// It depends on the text and the types, so that equal functions share their kernels.
std::string device_name(const user_function& function);

// For the global namespace, where CUDA's own functions are. It may be repeated.
std::string definition_of(const user_function& function);

}  // namespace gx::detail::ops
