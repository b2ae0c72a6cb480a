// From a tape to what runs it: through the plan cache, and with the algorithm that tuning found.
#pragma once

#include "runtime/execution/execution.hpp"

namespace gx::detail {

// The key is that of the tape.
std::shared_ptr<const executable> program_for(backend& device, const fusion::tape& source,
                                              const plan_cache::key& key);

// Runs the usual program, or if its temporaries do not fit, one whose products need none.
void run_tape(backend& device, const fusion::tape& source, const plan_cache::key& key,
              const plan_arguments& arguments);

// The name of the algorithm that was fastest on this model of GPU. Empty if there is none.
std::string tuned_algorithm(const backend& device, const plan_cache::key& key);
void remember_tuning(backend& device, const plan_cache::key& key, const std::string& algorithm,
                     std::shared_ptr<const executable> program);

}  // namespace gx::detail
