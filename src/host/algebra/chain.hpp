// Steps whose scores are never whole in memory, on the CPU: a few rows at a time, in scratch memory
// that stays in the cache.
#pragma once

#include "host/interpreter.hpp"

namespace gx::detail::host {

void run_chain(const fusion::step& work, const bindings& bound);
void run_best(const fusion::step& work, const bindings& bound);

}  // namespace gx::detail::host
