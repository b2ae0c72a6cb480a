// The plans that several statements can share.
#pragma once

#include "runtime/capture/storage_lives.hpp"

namespace gx::detail {

class backend;

// With the values that they would give one by one. Loops of stencils become sweeps, and other
// neighbours one assignment with several results, wherever the estimate of the time is no longer.
// Stores that nothing reads are dropped.
void run_together(backend& device, std::span<const saved_statement> statements,
                  const storage_lives& lives);

}  // namespace gx::detail
