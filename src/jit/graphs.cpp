#include "jit/graphs.hpp"

namespace gx::detail::jit {
namespace {

using owned_graph = std::unique_ptr<CUgraph_st, PFN_cuGraphDestroy_v10000>;

// On a private stream, because the default one cannot be captured. `begin` starts the capture.
// Whatever graph that ends with goes to `ended`, even if `work` throws.
void capture_launches(const std::function<void(CUstream)>& begin, const stream_work& work,
                      const std::function<void(CUgraph)>& ended) {
  CUstream handle = nullptr;
  GX_DRIVER(cuStreamCreate, &handle, CU_STREAM_NON_BLOCKING);
  const std::unique_ptr<CUstream_st, PFN_cuStreamDestroy_v4000> owned_stream(
      handle, driver().call_cuStreamDestroy);
  begin(handle);
  stream recording{handle, nullptr};
  CUgraph graph = nullptr;
  try {
    work(recording);
  } catch (...) {
    if (driver().call_cuStreamEndCapture(handle, &graph) == CUDA_SUCCESS) ended(graph);
    throw;
  }
  GX_DRIVER(cuStreamEndCapture, handle, &graph);
  ended(graph);
}

graph_instance instance_of(const owned_graph& graph) {
  CUgraphExec instance = nullptr;
  GX_DRIVER(cuGraphInstantiateWithFlags, &instance, graph.get(), 0);
  return {instance, [](CUgraphExec finished) {
            if (driver_is_running()) driver().call_cuGraphExecDestroy(finished);
          }};
}

}  // namespace

graph_instance record_graph(const stream_work& work) {
  owned_graph graph(nullptr, driver().call_cuGraphDestroy);
  capture_launches(
      [](CUstream handle) {
        GX_DRIVER(cuStreamBeginCapture, handle, CU_STREAM_CAPTURE_MODE_RELAXED);
      },
      work, [&](CUgraph captured) { graph.reset(captured); });
  return instance_of(graph);
}

graph_instance record_loop([[maybe_unused]] CUcontext context,
                           [[maybe_unused]] const loop_body& body) {
#if CUDA_VERSION >= 12040
  const auto find = []<class Function>(Function& function, const char* name) {
    return (function = reinterpret_cast<Function>(later_driver_function(name, 12040))) != nullptr;
  };
  PFN_cuGraphCreate_v10000 create_graph = nullptr;
  PFN_cuGraphConditionalHandleCreate_v12030 create_condition = nullptr;
  PFN_cuGraphAddNode_v12030 add_node = nullptr;
  PFN_cuStreamBeginCaptureToGraph_v12030 begin_capture = nullptr;
  if (!find(create_graph, "cuGraphCreate") || !find(add_node, "cuGraphAddNode") ||
      !find(create_condition, "cuGraphConditionalHandleCreate") ||
      !find(begin_capture, "cuStreamBeginCaptureToGraph"))
    return nullptr;

  CUgraph created = nullptr;
  check(create_graph(&created, 0), "cuGraphCreate");
  const owned_graph graph(created, driver().call_cuGraphDestroy);
  CUgraphNodeParams loop{CU_GRAPH_NODE_TYPE_CONDITIONAL};
  loop.conditional = {.type = CU_GRAPH_COND_TYPE_WHILE, .size = 1, .ctx = context};
  check(
      create_condition(&loop.conditional.handle, created, context, 1, CU_GRAPH_COND_ASSIGN_DEFAULT),
      "cuGraphConditionalHandleCreate");
  CUgraphNode node = nullptr;
  check(add_node(&node, created, nullptr, nullptr, 0, &loop), "cuGraphAddNode");
  capture_launches(
      [&](CUstream handle) {
        check(begin_capture(handle, loop.conditional.phGraph_out[0], nullptr, nullptr, 0,
                            CU_STREAM_CAPTURE_MODE_RELAXED),
              "cuStreamBeginCaptureToGraph");
      },
      [&](stream& queue) { body(queue, loop.conditional.handle); },
      [](CUgraph /*owned_by_the_node*/) {});
  return instance_of(graph);
#else
  return nullptr;
#endif
}

}  // namespace gx::detail::jit
