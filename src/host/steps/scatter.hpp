// Scatters on the CPU.
#pragma once

#include "host/interpreter.hpp"

namespace gx::detail::host {

void run_scatter(const fusion::scatter_term& kind, const interpreter& program,
                 const bindings& bound);

}  // namespace gx::detail::host
