// Batches of small factorisations on the CPU, one matrix for each thread at a time.
#pragma once

#include "host/interpreter.hpp"

namespace gx::detail::host {

void eliminate(const fusion::elimination_term& kind, const interpreter& program,
               const bindings& bound);

}  // namespace gx::detail::host
