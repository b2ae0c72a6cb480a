// The line operations on the CPU. Each replaces what its step has stored, along the columns.
#pragma once

#include "host/interpreter.hpp"

namespace gx::detail::host {

void transform_lines(const ir::scan& kind, const fusion::step& work, const bindings& bound);
void transform_lines(const ir::sort& kind, const fusion::step& work, const bindings& bound);

}  // namespace gx::detail::host
