#include "jit/gpu.hpp"

#include <gx/core/error.hpp>
#include <gx/core/shape.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <mutex>
#include <unordered_map>

#include "core/process/counters.hpp"
#include "core/process/environment.hpp"
#include "jit/driver.hpp"
#include "jit/graphs.hpp"
#include "jit/staging.hpp"

namespace gx::detail::jit {
namespace {

// The kernels need ldmatrix, and CUDA 13 compiles for nothing older.
constexpr int oldest_capability = 75;

CUdeviceptr address_of(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }
CUstream handle_of(const stream& queue) { return static_cast<CUstream>(queue.handle); }
CUevent event_of(const stream& queue) { return static_cast<CUevent>(queue.latest_work); }

// Makes a context current. A thread that had none keeps it, as with the CUDA runtime.
class current_context {
 public:
  explicit current_context(CUcontext wanted) {
    GX_DRIVER(cuCtxGetCurrent, &previous_);
    if (previous_ == wanted) {
      previous_ = nullptr;
    } else {
      GX_DRIVER(cuCtxSetCurrent, wanted);
    }
  }
  ~current_context() {
    if (previous_ != nullptr) restore_(previous_);
  }
  current_context(const current_context&) = delete;
  current_context& operator=(const current_context&) = delete;

 private:
  CUcontext previous_ = nullptr;
  PFN_cuCtxSetCurrent_v4000 restore_ = driver().call_cuCtxSetCurrent;
};

// All zero for memory that CUDA does not know.
struct pointer_facts {
  unsigned memory_type = 0;
  unsigned is_managed = 0;
  int ordinal = 0;

  explicit pointer_facts(const void* pointer) {
    std::array names{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                     CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    std::array<void*, 3> values{&memory_type, &is_managed, &ordinal};
    GX_DRIVER(cuPointerGetAttributes, names.size(), names.data(), values.data(),
              address_of(pointer));
  }
  bool is_device_only() const { return memory_type == CU_MEMORYTYPE_DEVICE && is_managed == 0; }
};

bool pool_is_wanted() {
  const std::string setting = environment_variable("GX_MEMORY_POOL").value_or("on");
  if (setting != "on" && setting != "off")
    throw_bad_variable("GX_MEMORY_POOL", setting, "on or off");
  return setting == "on";
}

class cuda_gpu final : public gpu {
 public:
  explicit cuda_gpu(int ordinal) : ordinal_(ordinal) {
    int count = 0;
    GX_DRIVER(cuDeviceGetCount, &count);
    if (ordinal < 0 || ordinal >= count) {
      throw device_error(
          fmt::format("there is no GPU {}; this process sees {}, numbered from 0", ordinal, count));
    }
    GX_DRIVER(cuDeviceGet, &device_, ordinal);
    read_facts();
    if (facts_.capability < oldest_capability) {
      throw device_error(fmt::format("{} is sm_{}, and gx needs sm_{} (a T4 or an RTX 20) or later",
                                     facts_.name, facts_.capability, oldest_capability));
    }
    if (attribute(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED) == 0)
      throw device_error(
          fmt::format("{} has no stream-ordered memory pools, which gx needs", facts_.name));
    GX_DRIVER(cuDevicePrimaryCtxRetain, &context_, device_);
    const current_context scope(context_);
    create_pool();
    GX_DRIVER(cuStreamCreate, &release_stream_, CU_STREAM_NON_BLOCKING);
    default_stream_ = make_stream(nullptr);
  }

  const gpu_facts& facts() const override { return facts_; }

  std::shared_ptr<stream> open_stream(void* handle) override {
    if (handle == nullptr) return default_stream_;
    const current_context scope(context_);
    return make_stream(handle);
  }

  std::shared_ptr<stream> new_stream() override {
    const current_context scope(context_);
    CUstream handle = nullptr;
    GX_DRIVER(cuStreamCreate, &handle, CU_STREAM_NON_BLOCKING);
    return make_stream(handle);
  }

  stream& second_stream() override {
    const std::lock_guard lock(second_stream_mutex_);
    if (!second_stream_) second_stream_ = new_stream();
    return *second_stream_;
  }

  void order(stream& later, stream& earlier) override {
    const current_context scope(context_);
    if (is_capturing(later)) return;
    wait_for(handle_of(later), earlier);
    mark(later);  // It now stands for `earlier`, even if no work follows.
  }

  void synchronize(stream& queue) override {
    const current_context scope(context_);
    counters.syncs.add();
    GX_DRIVER(cuStreamSynchronize, handle_of(queue));
  }

  void* allocate(std::size_t bytes, stream& queue) override {
    const current_context scope(context_);
    CUdeviceptr memory = 0;
    // A capture allows no other kind. cuMemFreeAsync releases both.
    const bool is_pooled = uses_pool_ || is_capturing(queue);
    const auto attempt = [&] {
      if (bytes > facts_.memory_bytes) return CUDA_ERROR_OUT_OF_MEMORY;
      return is_pooled
                 ? driver().call_cuMemAllocFromPoolAsync(&memory, bytes, pool_, handle_of(queue))
                 : driver().call_cuMemAlloc(&memory, std::max<std::size_t>(bytes, 1));
    };
    CUresult status = attempt();
    if (status == CUDA_ERROR_OUT_OF_MEMORY) {
      // Releases that are still queued may make room.
      synchronize(queue);
      GX_DRIVER(cuStreamSynchronize, release_stream_);
      GX_DRIVER(cuMemPoolTrimTo, pool_, 0);
      status = attempt();
    }
    if (status == CUDA_ERROR_OUT_OF_MEMORY) {
      std::size_t free_bytes = 0;
      std::size_t total_bytes = 0;
      GX_DRIVER(cuMemGetInfo, &free_bytes, &total_bytes);
      throw out_of_memory(
          fmt::format("cannot allocate {} bytes on {}, which has {} of {} bytes free; release "
                      "tensors or work in blocks",
                      bytes, facts_.name, free_bytes, total_bytes));
    }
    check(status, is_pooled ? "cuMemAllocFromPoolAsync" : "cuMemAlloc");
    try {
      mark(queue);
    } catch (const device_error&) {
      driver().call_cuMemFreeAsync(memory, handle_of(queue));
      throw;
    }
    return reinterpret_cast<void*>(memory);  // NOLINT(performance-no-int-to-ptr)
  }

  void release(void* memory, std::span<const std::shared_ptr<stream>> users) noexcept override {
    try {
      const current_context scope(context_);
      if (users.size() == 1 && users[0] == default_stream_) {
        GX_DRIVER(cuMemFreeAsync, address_of(memory), nullptr);
        return;
      }
      for (const auto& user : users) wait_for(release_stream_, *user);
      GX_DRIVER(cuMemFreeAsync, address_of(memory), release_stream_);
    } catch (const std::exception&) {
      return;  // The driver has shut down or the context is lost, and the memory has gone with it.
    }
  }

  // The pool's two calls take about as long as a launch, so the default stream keeps one block.
  void* allocate_briefly(std::size_t bytes, stream& queue) override {
    constexpr std::size_t kept_bytes = 1 << 20;
    if (bytes > kept_bytes || !uses_pool_ || &queue != default_stream_.get() ||
        is_lent_.exchange(true))
      return allocate(bytes, queue);
    try {
      if (kept_block_ == nullptr) kept_block_ = allocate(kept_bytes, queue);
    } catch (const error&) {
      is_lent_ = false;
      throw;
    }
    return kept_block_;
  }

  void release_now(void* memory, stream& queue) noexcept override {
    if (memory == kept_block_) return is_lent_.store(false);
    try {
      const current_context scope(context_);
      GX_DRIVER(cuMemFreeAsync, address_of(memory), handle_of(queue));
    } catch (const std::exception&) {
      return;  // As above.
    }
  }

  void* allocate_mapped(std::size_t bytes) override {
    const current_context scope(context_);
    void* memory = nullptr;
    GX_DRIVER(cuMemHostAlloc, &memory, bytes, CU_MEMHOSTALLOC_DEVICEMAP);
    return memory;
  }

  bool can_reach(const void* pointer) override {
    const current_context scope(context_);
    const pointer_facts found(pointer);
    return found.is_device_only() ? found.ordinal == ordinal_ : found.memory_type != 0;
  }

  void copy(void* to, const void* from, std::size_t bytes, stream& queue) override {
    const current_context scope(context_);
    if (bytes < staging::min_bytes || !is_staged(to, from, bytes, queue))
      GX_DRIVER(cuMemcpyAsync, address_of(to), address_of(from), bytes, handle_of(queue));
    synchronize(queue);
  }

  void upload(void* to, const void* from, std::size_t bytes, stream& queue) override {
    const current_context scope(context_);
    if (is_capturing(queue)) {
      throw argument_error(
          "a group of products cannot run inside a stream capture of your own; use gx::capture");
    }
    GX_DRIVER(cuMemcpyAsync, address_of(to), address_of(from), bytes, handle_of(queue));
    mark(queue);
  }

  kernel_handle kernel(const std::string& key,
                       const std::function<compile_request()>& describe) override {
    std::unique_lock table_lock(kernels_mutex_);
    loaded_kernel& entry = kernels_[key];
    table_lock.unlock();
    // Threads that want the same kernel wait for one compile, and the others do not wait.
    const std::lock_guard entry_lock(entry.mutex);
    if (entry.function == nullptr) entry.function = load(describe());
    return entry.function;
  }

  bool has_kernel(const std::string& key) override {
    const std::lock_guard lock(kernels_mutex_);
    return kernels_.contains(key);
  }

  void encode_tensor_map(void* map, void* matrix, const tensor_map_shape& shape) override {
    const current_context scope(context_);
    std::array<cuuint64_t, 3> extents{};
    std::array<cuuint64_t, 2> strides{};
    std::copy(shape.extents.begin(), shape.extents.end(), extents.begin());
    std::copy(shape.byte_strides.begin(), shape.byte_strides.end(), strides.begin());
    const std::array box{cuuint32_t(shape.box.line_bytes / shape.element_bytes),
                         cuuint32_t(shape.box.lines), 1U};
    const auto swizzle =
        shape.box.line_bytes == 64 ? CU_TENSOR_MAP_SWIZZLE_64B : CU_TENSOR_MAP_SWIZZLE_128B;
    const std::array<cuuint32_t, 3> steps{1, 1, 1};
    const auto type = shape.rounds_to_tf32       ? CU_TENSOR_MAP_DATA_TYPE_TFLOAT32
                      : shape.element_bytes == 1 ? CU_TENSOR_MAP_DATA_TYPE_UINT8
                      : shape.element_bytes == 2 ? CU_TENSOR_MAP_DATA_TYPE_UINT16
                                                 : CU_TENSOR_MAP_DATA_TYPE_UINT32;
    CUtensorMap encoded;
    static_assert(sizeof(encoded) == tensor_map_bytes);
    GX_DRIVER(cuTensorMapEncodeTiled, &encoded, type, 3, matrix, extents.data(), strides.data(),
              box.data(), steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle,
              CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    std::memcpy(map, &encoded, sizeof(encoded));
  }

  void launch(kernel_handle function, const launch_shape& shape, void* arguments,
              stream& queue) override {
    const current_context scope(context_);
    std::array<CUlaunchAttribute, 2> attributes{};
    unsigned count = 0;
    if (shape.starts_early) {
      attributes[count].id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
      attributes[count++].value.programmaticStreamSerializationAllowed = 1;
    }
    if (shape.cluster_size > 1) {
      attributes[count].id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
      attributes[count++].value.clusterDim = {unsigned(shape.cluster_size), 1, 1};
    }
    const CUlaunchConfig config{shape.blocks,
                                1,
                                1,
                                unsigned(shape.threads),
                                1,
                                1,
                                unsigned(shape.shared_bytes),
                                handle_of(queue),
                                attributes.data(),
                                count};
    GX_DRIVER(cuLaunchKernelEx, &config, static_cast<CUfunction>(function), &arguments, nullptr);
    if (queue.latest_work != nullptr) counters.launches.add();
    mark(queue);
  }

  double nanoseconds_of(stream& queue, const std::function<void()>& work) override {
    const current_context scope(context_);
    const auto new_event = [] {
      CUevent event = nullptr;
      GX_DRIVER(cuEventCreate, &event, CU_EVENT_DEFAULT);
      return std::shared_ptr<CUevent_st>(event, driver().call_cuEventDestroy);
    };
    const auto start = new_event();
    const auto end = new_event();
    GX_DRIVER(cuEventRecord, start.get(), handle_of(queue));
    work();
    GX_DRIVER(cuEventRecord, end.get(), handle_of(queue));
    GX_DRIVER(cuEventSynchronize, end.get());
    float milliseconds = 0;
    GX_DRIVER(cuEventElapsedTime, &milliseconds, start.get(), end.get());
    return 1e6 * milliseconds;
  }

  stream_work make_graph(const stream_work& work) override {
    const current_context scope(context_);
    return launcher_of(record_graph(work));
  }

  stream_work make_loop(const loop_body& body) override {
    const current_context scope(context_);
    const graph_instance loop = record_loop(context_, body);
    return loop ? launcher_of(loop) : nullptr;
  }

  void run_foreign(stream& queue, const std::function<void()>& work) override {
    const current_context scope(context_);
    work();
    mark(queue);
  }

 private:
  struct loaded_kernel {
    std::mutex mutex;
    CUfunction function = nullptr;
  };

  stream_work launcher_of(const graph_instance& graph) {
    return [this, graph](stream& queue) {
      const current_context scope(context_);
      GX_DRIVER(cuGraphLaunch, graph.get(), handle_of(queue));
      counters.launches.add();
      mark(queue);
    };
  }

  bool is_staged(void* to, const void* from, std::size_t bytes, const stream& queue) {
    const pointer_facts target(to);
    const pointer_facts source(from);
    auto* const first = static_cast<std::byte*>(to);
    const auto* const second = static_cast<const std::byte*>(from);
    if (target.is_device_only() && source.memory_type == 0)
      return staging_.upload(first, second, bytes, handle_of(queue));
    return source.is_device_only() && target.memory_type == 0 &&
           staging_.download(first, second, bytes, handle_of(queue));
  }

  int attribute(CUdevice_attribute name) const {
    int value = 0;
    GX_DRIVER(cuDeviceGetAttribute, &value, name, device_);
    return value;
  }

  void read_facts() {
    std::array<char, 256> name{};
    GX_DRIVER(cuDeviceGetName, name.data(), int(name.size()), device_);
    facts_ = {name.data(),
              10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                  attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
              attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
              attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
              attribute(CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO),
              attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE) / 1000,
              // Kilohertz and bits, with two transfers in each cycle.
              int(std::int64_t{attribute(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE)} *
                  attribute(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 4'000'000),
              attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)};
  }

  // The pool is private, so that raising its threshold changes nothing for the caller's own code.
  // With the default of 0, every wait would hand the unused memory back to the system.
  void create_pool() {
    CUmemPoolProps properties{};
    properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, ordinal_};
    GX_DRIVER(cuMemPoolCreate, &pool_, &properties);
    std::size_t free_bytes = 0;
    GX_DRIVER(cuMemGetInfo, &free_bytes, &facts_.memory_bytes);
    cuuint64_t threshold = facts_.memory_bytes / 2;
    GX_DRIVER(cuMemPoolSetAttribute, pool_, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &threshold);
  }

  static std::shared_ptr<stream> make_stream(void* handle) {
    CUevent event = nullptr;
    GX_DRIVER(cuEventCreate, &event, CU_EVENT_DISABLE_TIMING);
    return {new stream{handle, event}, [](stream* closed) {
              if (driver_is_running()) driver().call_cuEventDestroy(event_of(*closed));
              delete closed;
            }};
  }

  // The caller's own stream capture. gx's events cannot cross into it or out of it.
  static bool is_capturing(const stream& queue) {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    if (queue.handle != nullptr) GX_DRIVER(cuStreamIsCapturing, handle_of(queue), &status);
    return status != CU_STREAM_CAPTURE_STATUS_NONE;
  }

  // The default stream lasts, so it is marked only when somebody needs to wait for it.
  static void mark(stream& queue) {
    if (queue.handle == nullptr || queue.latest_work == nullptr) return;
    const bool is_captured = is_capturing(queue);
    queue.was_captured.store(is_captured, std::memory_order_relaxed);
    if (!is_captured) GX_DRIVER(cuEventRecord, event_of(queue), handle_of(queue));
  }

  static void wait_for(CUstream later, const stream& earlier) {
    if (earlier.handle == nullptr) GX_DRIVER(cuEventRecord, event_of(earlier), nullptr);
    GX_DRIVER(cuStreamWaitEvent, later, event_of(earlier), 0);
  }

  CUfunction load(const compile_request& request) const {
    const std::string image = load_or_compile(request);
    const current_context scope(context_);
    CUmodule module = nullptr;
    CUfunction function = nullptr;
    GX_DRIVER(cuModuleLoadData, &module, image.data());
    GX_DRIVER(cuModuleGetFunction, &function, module, request.name.c_str());
    GX_DRIVER(cuFuncSetAttribute, function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
              facts_.shared_bytes_per_block);
    return function;
  }

  int ordinal_;
  CUdevice device_ = 0;
  CUcontext context_ = nullptr;
  gpu_facts facts_;
  bool uses_pool_ = pool_is_wanted();
  CUmemoryPool pool_ = nullptr;
  CUstream release_stream_ = nullptr;
  std::shared_ptr<stream> default_stream_;
  std::atomic<void*> kept_block_ = nullptr;
  std::atomic<bool> is_lent_ = false;
  std::mutex second_stream_mutex_;
  std::shared_ptr<stream> second_stream_;
  staging staging_;
  std::mutex kernels_mutex_;
  std::unordered_map<std::string, loaded_kernel> kernels_;
};

}  // namespace

bool is_device_only(const void* pointer) {
  return driver_is_running() && pointer_facts(pointer).is_device_only();
}

bool is_shareable(const void* pointer) {
  if (!is_device_only(pointer)) return true;
  CUpointer_attribute name = CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE;
  int is_capable = 0;
  void* value = &is_capable;
  GX_DRIVER(cuPointerGetAttributes, 1, &name, &value, address_of(pointer));
  return is_capable != 0;
}

std::string describe_driver() {
  int version = 0;
  GX_DRIVER(cuDriverGetVersion, &version);
  return fmt::format("for CUDA {}.{}", version / 1000, version % 1000 / 10);
}

int gpu::count() {
  int found = 0;
  try {
    GX_DRIVER(cuDeviceGetCount, &found);
  } catch (const device_error&) {
    return 0;
  }
  return found;
}

gpu& gpu::open(int ordinal) {
  static std::mutex mutex;
  static auto& opened = immortal<std::map<int, cuda_gpu>>();
  const std::lock_guard lock(mutex);
  return opened.try_emplace(ordinal, ordinal).first->second;
}

}  // namespace gx::detail::jit
