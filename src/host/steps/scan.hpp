// Running sums on the CPU.
#pragma once

#include "host/interpreter.hpp"

namespace gx::detail::host {

// Replaces what the step has stored by its running sums along the columns.
void scan_in_place(const fusion::step& work, const bindings& bound);

}  // namespace gx::detail::host
