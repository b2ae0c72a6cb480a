// From the IR to what runs it: through the plan cache, and with the algorithm that tuning found.
#pragma once

#include "fusion/loops/statement_loop.hpp"
#include "runtime/execution/execution.hpp"

namespace gx::detail {

// With the time of each step as the machine's back end sees it.
fusion::options planning_options(const cost::machine& target, bool fuse);
fusion::plan plan_for(const backend& device, const ir::dag& source);
std::optional<fusion::plan> plan_for(const backend& device, const fusion::statement_loop& loop,
                                     index_t rounds);
// These compile nothing and log nothing.
fusion::plan trial_plan_for(const backend& device, const ir::dag& source);
double estimated_nanoseconds(const backend& device, const ir::dag& source);
double estimated_nanoseconds(const backend& device, const fusion::plan& planned);

// For a plan of several statements, which `make` gives unless the cache has it. False, with nothing
// done, if it gives none.
bool run_planned(backend& device, const plan_cache::key& key, const plan_arguments& arguments,
                 const std::function<std::optional<fusion::plan>()>& make);

// The key is that of the IR.
std::shared_ptr<const executable> program_for(backend& device, const ir::dag& source,
                                              const plan_cache::key& key);

// Runs the usual program, or if its temporaries do not fit, one whose products need none.
void run_dag(backend& device, const ir::dag& source, const plan_cache::key& key,
             const plan_arguments& arguments);

// The name of the algorithm that was fastest on this model of GPU. Empty if there is none.
std::string tuned_algorithm(const backend& device, const plan_cache::key& key);
void remember_tuning(backend& device, const plan_cache::key& key, const std::string& algorithm,
                     std::shared_ptr<const executable> program);

}  // namespace gx::detail
