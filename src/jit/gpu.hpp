// One GPU: its memory, its streams and its kernels. No CUDA type shows here.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "jit/compiler.hpp"

namespace gx::detail::jit {

struct gpu_facts {
  std::string name;
  int capability = 0;  // 90 for sm_90
  int multiprocessors = 0;
  int shared_bytes_per_block = 0;
  int floats_per_double = 0;  // the ratio of their rates, as the driver gives it
  int megahertz = 0;          // at most
  int gigabytes_per_second = 0;
  int cache_bytes = 0;
  std::size_t memory_bytes = 0;
};

struct launch_shape {
  std::uint32_t blocks = 1;
  int threads = 0;
  int shared_bytes = 0;
  int cluster_size = 1;
  // The kernel itself waits for the one before it, so the driver need not.
  bool starts_early = true;
};

// What TMA moves at once. In shared memory its lines have the swizzle of their length.
struct tensor_box {
  int lines = 0;
  int line_bytes = 128;  // or 64
};

// A stack of matrices.
struct tensor_map_shape {
  int element_bytes = 0;
  std::array<std::int64_t, 3> extents{};       // along a line, of lines, of planes
  std::array<std::int64_t, 2> byte_strides{};  // of lines, of planes
  tensor_box box;
  bool rounds_to_tf32 = false;
};
inline constexpr std::size_t tensor_map_bytes = 128;

// A queue of work. The caller may destroy a stream of their own as soon as gx has returned, so gx
// touches one only to add work, and marks the end of that work with an event of its own.
struct stream {
  void* handle = nullptr;
  void* latest_work = nullptr;             // null while gx records a graph
  std::atomic<bool> was_captured = false;  // by the caller, when gx last added work
};

using stream_work = std::function<void(stream&)>;
// Its last kernel must be given the condition, and sets that to 0 to end the loop.
using loop_body = std::function<void(stream&, std::uint64_t condition)>;
using kernel_handle = void*;

// Whether this is GPU memory that the host cannot read. Does not start the driver.
bool is_device_only(const void* pointer);

// False for GPU memory that cuIpcGetMemHandle refuses. Does not start the driver.
bool is_shareable(const void* pointer);

// Throws device_error, with the reason, if there is no driver that gx can use.
std::string describe_driver();

class gpu {
 public:
  // Never destroyed. Throws device_error, with the reason, if there is no such GPU.
  static gpu& open(int ordinal);
  // 0 without a driver.
  static int count();

  virtual ~gpu() = default;
  virtual const gpu_facts& facts() const = 0;

  // Null is the default stream.
  virtual std::shared_ptr<stream> open_stream(void* handle) = 0;
  // One that the default stream does not wait for. It is never destroyed.
  virtual std::shared_ptr<stream> new_stream() = 0;
  // Such a one that all share, for work that runs beside a kernel of the same plan.
  virtual stream& second_stream() = 0;
  // What is added to `later` from now on waits for what gx has added to `earlier` so far.
  virtual void order(stream& later, stream& earlier) = 0;
  virtual void synchronize(stream& queue) = 0;

  virtual void* allocate(std::size_t bytes, stream& queue) = 0;
  // Takes effect once the streams that used the memory are done with it.
  virtual void release(void* memory, std::span<const std::shared_ptr<stream>> users) noexcept = 0;
  // For the temporaries of one assignment, which go back by release_now.
  virtual void* allocate_briefly(std::size_t bytes, stream& queue) = 0;
  // For memory that only this stream has used, while the stream is known to be there.
  virtual void release_now(void* memory, stream& queue) noexcept = 0;
  // Host memory that kernels reach at the same address. It is never released.
  virtual void* allocate_mapped(std::size_t bytes) = 0;
  virtual bool can_reach(const void* pointer) = 0;
  // Between host and device memory, in either direction. Waits.
  virtual void copy(void* to, const void* from, std::size_t bytes, stream& queue) = 0;
  // From pageable memory, which may change as soon as this returns. Does not wait for the device.
  virtual void upload(void* to, const void* from, std::size_t bytes, stream& queue) = 0;

  // The memory cache of kernels: `describe` is called only for a key not seen before.
  virtual kernel_handle kernel(const std::string& key,
                               const std::function<compile_request()>& describe) = 0;
  // Whether it is there, or some thread is compiling it.
  virtual bool has_kernel(const std::string& key) = 0;
  virtual void encode_tensor_map(void* map, void* matrix, const tensor_map_shape& shape) = 0;
  // The kernel has one parameter, whose bytes are at `arguments`.
  virtual void launch(kernel_handle function, const launch_shape& shape, void* arguments,
                      stream& queue) = 0;
  // Waits for the work, and returns the time that it took on the stream.
  virtual double nanoseconds_of(stream& queue, const std::function<void()>& work) = 0;
  // The same launches as one CUDA graph. `work` is called once, and may do nothing but launch.
  virtual stream_work make_graph(const stream_work& work) = 0;
  // The same for launches that repeat on the device, at least once. Empty before CUDA 12.4.
  virtual stream_work make_loop(const loop_body& body) = 0;
  // With this GPU's context current, for another library that adds work to the stream.
  virtual void run_foreign(stream& queue, const std::function<void()>& work) = 0;
};

}  // namespace gx::detail::jit
