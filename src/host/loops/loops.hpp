// Each elementwise operation as a vectorised loop over contiguous values.
#pragma once

#include <gx/core/operations.hpp>

namespace gx::detail::host {

// The result may be the same array as an operand.
using loop = void (*)(void* result, const void* const* operands, int count);

// For this processor.
loop operation_loop(operation code, dtype operand);
loop cast_loop(dtype to, dtype from);
loop fetch_loop(dtype element);

}  // namespace gx::detail::host
