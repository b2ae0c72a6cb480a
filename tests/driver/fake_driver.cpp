#include "driver/fake_driver.hpp"

#include <cuda.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

namespace gx::testing::fake_driver {
namespace {

// A stream, an event or a graph.
struct object {
  std::set<int> follows;  // the work that is done once this is
  bool is_open = true;
  bool is_capturing = false;
};

struct machine {
  std::mutex mutex;
  model gpu;
  int major_version = CUDA_VERSION / 1000;
  std::deque<object> objects{1};  // the first is the default stream
  std::set<int> finished;         // as far as the host knows
  std::vector<std::pair<work, std::set<int>>> log;
  std::map<CUdeviceptr, std::size_t> allocations;
  std::set<CUdeviceptr> outside_pools;
  std::size_t used_bytes = 0;
  int calls_before_failure = -1;
  int misuses = 0;
};

machine& state() {
  static auto* const all = new machine;
  return *all;
}

thread_local CUcontext current_context = nullptr;

object& at(void* handle) {
  object& found = handle == nullptr ? state().objects.front() : *static_cast<object*>(handle);
  state().misuses += int(!found.is_open);
  return found;
}

template <class Handle>
void create(Handle* handle) {
  *handle = reinterpret_cast<Handle>(&state().objects.emplace_back());
}

void destroy(void* handle) { at(handle).is_open = false; }
void wait_on_host(void* handle) { state().finished.merge(std::set(at(handle).follows)); }

void add(work kind, CUstream queue) {
  object& stream = at(queue);
  if (stream.is_capturing) return;
  stream.follows.merge(std::set(state().finished));
  state().log.emplace_back(kind, stream.follows);
  stream.follows.insert(int(state().log.size()) - 1);
}

void* pointer_to(CUdeviceptr address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

CUresult allocate(CUdeviceptr* address, std::size_t bytes, CUstream queue) {
  constexpr std::size_t alignment = 256;
  if (state().used_bytes + bytes > memory_bytes) return CUDA_ERROR_OUT_OF_MEMORY;
  void* const memory = std::aligned_alloc(alignment, (bytes / alignment + 1) * alignment);
  *address = reinterpret_cast<CUdeviceptr>(std::memset(memory, 0, bytes));
  state().used_bytes += state().allocations[*address] = bytes;
  add(work::allocation, queue);
  return CUDA_SUCCESS;
}

void release(CUdeviceptr address, CUstream queue) {
  const auto found = state().allocations.extract(address);
  state().misuses += int(found.empty());
  if (found.empty()) return;
  state().outside_pools.erase(address);
  state().used_bytes -= found.mapped();
  std::free(pointer_to(address));
  add(work::release, queue);
}

int value_of(CUpointer_attribute name, CUdeviceptr address) {
  const auto after = state().allocations.upper_bound(address);
  if (after == state().allocations.begin()) return 0;
  const auto [first, bytes] = *std::prev(after);
  if (address >= first + bytes) return 0;
  if (name == CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE)
    return int(state().outside_pools.contains(first));
  return name == CU_POINTER_ATTRIBUTE_MEMORY_TYPE ? CU_MEMORYTYPE_DEVICE : 0;
}

int value_of(CUdevice_attribute name) {
  const model& gpu = state().gpu;
  switch (name) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return gpu.capability / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return gpu.capability % 10;
    case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED: return 1;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return gpu.multiprocessors;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return gpu.shared_kibibytes << 10;
    case CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO: return gpu.floats_per_double;
    default: return 0;
  }
}

// A function of the driver's, from a lambda that takes its first parameters and may return a
// status.
template <bool MayFail, class Body, class Result, class... Parameters>
void* to_function(Result (Body::* /*call*/)(Parameters...) const) {
  return reinterpret_cast<void*>(+[](Parameters... arguments) {
    const std::lock_guard lock(state().mutex);
    int& calls = state().calls_before_failure;
    if (MayFail && calls >= 0) {
      if (calls-- == 0) return CUDA_ERROR_UNKNOWN;
    }
    if constexpr (std::is_void_v<Result>) {
      Body{}(arguments...);
      return CUDA_SUCCESS;
    } else {
      return Body{}(arguments...);
    }
  });
}
template <class Body>
void* fallible(Body /*body*/) {
  return to_function<true>(&Body::operator());
}
template <class Body>
void* reliable(Body /*body*/) {
  return to_function<false>(&Body::operator());
}

using function_table = std::map<std::string_view, void*>;

function_table device_functions() {
  return {
      {"cuDriverGetVersion", reinterpret_cast<void*>(cuDriverGetVersion)},
      {"cuGetErrorName", reliable([](CUresult, const char** text) { *text = "CUDA_ERROR_FAKE"; })},
      {"cuGetErrorString", reliable([](CUresult, const char** text) { *text = "as requested"; })},
      {"cuDeviceGet", fallible([](CUdevice* device) { *device = 0; })},
      {"cuDeviceGetCount", fallible([](int* count) { *count = 1; })},
      {"cuDeviceGetName",
       fallible([](char* name, int size) { std::snprintf(name, size, "%s", state().gpu.name); })},
      {"cuDeviceGetAttribute",
       fallible([](int* value, CUdevice_attribute name) { *value = value_of(name); })},
      {"cuDevicePrimaryCtxRetain", fallible([](void** context) { *context = &state(); })},
      {"cuCtxGetCurrent", reliable([](CUcontext* context) { *context = current_context; })},
      {"cuCtxSetCurrent", reliable([](CUcontext context) { current_context = context; })},
      {"cuModuleGetFunction", fallible([](void** function) { *function = &state(); })},
      {"cuLaunchKernelEx",
       fallible([](const CUlaunchConfig* config) { add(work::launch, config->hStream); })}};
}

function_table memory_functions() {
  return {{"cuMemGetInfo", fallible([](std::size_t* free, std::size_t* total) {
             *total = memory_bytes;
             *free = memory_bytes - state().used_bytes;
           })},
          {"cuMemHostAlloc",
           fallible([](void** memory, std::size_t bytes) { *memory = std::malloc(bytes); })},
          {"cuMemAllocFromPoolAsync",
           fallible([](CUdeviceptr* address, std::size_t bytes, CUmemoryPool, CUstream queue) {
             return allocate(address, bytes, queue);
           })},
          {"cuMemAlloc", fallible([](CUdeviceptr* address, std::size_t bytes) {
             const CUresult status = allocate(address, bytes, nullptr);
             if (status == CUDA_SUCCESS) state().outside_pools.insert(*address);
             return status;
           })},
          {"cuMemFreeAsync",
           reliable([](CUdeviceptr address, CUstream queue) { release(address, queue); })},
          {"cuMemcpyAsync",
           fallible([](CUdeviceptr to, CUdeviceptr from, std::size_t bytes, CUstream queue) {
             std::memcpy(pointer_to(to), pointer_to(from), bytes);
             add(work::copy, queue);
           })},
          {"cuPointerGetAttributes", fallible([](unsigned count, CUpointer_attribute* names,
                                                 int** values, CUdeviceptr address) {
             for (unsigned i = 0; i < count; ++i) *values[i] = value_of(names[i], address);
           })}};
}

function_table stream_functions() {
  void* const destroying = reliable([](void* handle) { destroy(handle); });
  void* const waiting = fallible([](void* handle) { wait_on_host(handle); });
  return {{"cuStreamCreate", fallible([](CUstream* handle) { create(handle); })},
          {"cuEventCreate", fallible([](CUevent* handle) { create(handle); })},
          {"cuGraphInstantiateWithFlags", fallible([](CUgraphExec* handle) { create(handle); })},
          {"cuStreamDestroy", destroying},
          {"cuEventDestroy", destroying},
          {"cuGraphDestroy", destroying},
          {"cuGraphExecDestroy", destroying},
          {"cuStreamSynchronize", waiting},
          {"cuEventSynchronize", waiting},
          {"cuEventRecord",
           fallible([](CUevent event, CUstream queue) { at(event).follows = at(queue).follows; })},
          {"cuStreamWaitEvent", reliable([](CUstream queue, CUevent event) {
             at(queue).follows.merge(std::set(at(event).follows));
           })},
          {"cuStreamBeginCapture", fallible([](CUstream queue) { at(queue).is_capturing = true; })},
          {"cuStreamEndCapture", reliable([](CUstream queue, CUgraph* graph) {
             at(queue).is_capturing = false;
             create(graph);
           })},
          {"cuStreamIsCapturing", fallible([](CUstream queue, CUstreamCaptureStatus* status) {
             *status = at(queue).is_capturing ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                              : CU_STREAM_CAPTURE_STATUS_NONE;
           })},
          {"cuGraphLaunch", fallible([](CUgraphExec graph, CUstream queue) {
             at(graph);
             add(work::launch, queue);
           })}};
}

// The others do nothing.
void* function_named(std::string_view name) {
  for (const function_table& table : {device_functions(), memory_functions(), stream_functions()}) {
    if (table.contains(name)) return table.at(name);
  }
  return fallible([] {});
}

}  // namespace

void install(const model& gpu) { state().gpu = gpu; }
int major_version() { return state().major_version; }
void set_major_version(int major) { state().major_version = major; }

void* new_stream() {
  void* handle = nullptr;
  create(&handle);
  return handle;
}

void destroy_stream(void* handle) { destroy(handle); }

int add_own_kernel(void* stream) {
  add(work::launch, static_cast<CUstream>(stream));
  return latest(work::launch);
}

int latest(work kind) {
  int number = int(state().log.size()) - 1;
  while (state().log.at(number).first != kind) --number;
  return number;
}

bool is_ordered(int first, int second) { return state().log.at(second).second.contains(first); }

void fail_after(int calls) { state().calls_before_failure = calls; }
bool has_failed() { return std::exchange(state().calls_before_failure, -1) < 0; }

int open_objects() {
  int count = int(state().allocations.size());
  for (const object& each : state().objects) count += int(each.is_open) + int(each.is_capturing);
  return count;
}

int misuses() { return state().misuses; }

}  // namespace gx::testing::fake_driver

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
CUresult cuDriverGetVersion(int* version) {
  *version = 1000 * gx::testing::fake_driver::major_version();
  return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char* name, void** function, int /*version*/, cuuint64_t /*flags*/,
                          CUdriverProcAddressQueryResult* /*status*/) {
  *function = gx::testing::fake_driver::function_named(name);
  return CUDA_SUCCESS;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
