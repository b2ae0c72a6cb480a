// Launches recorded as CUDA graphs. The GPU's context must be current.
#pragma once

#include "jit/driver.hpp"
#include "jit/gpu.hpp"

namespace gx::detail::jit {

using graph_instance = std::shared_ptr<CUgraphExec_st>;

graph_instance record_graph(const stream_work& work);
// Null if the driver, or the toolkit that gx was built with, is too old for that.
graph_instance record_loop(CUcontext context, const loop_body& body);

}  // namespace gx::detail::jit
