// Where work runs, and counters of what ran.
#pragma once

#include <gx/core/precision.hpp>

#include <cstdint>
#include <memory>
#include <string>

namespace gx {
namespace detail {
struct context_state;
struct context_access;
}  // namespace detail

/// A device and, on a GPU, a stream. Copies refer to the same context, and each call of gpu() or
/// host() makes a new one, with a precision of its own.
class context {
 public:
  /// On CUDA's primary context. `stream` is a cudaStream_t, and null is the default stream.
  static context gpu(int ordinal = 0, void* stream = nullptr);
  static context host();

  // A move copies, so that no context is ever empty.
  context(const context&) = default;
  context& operator=(const context&) = default;
  ~context() = default;

  std::string name() const;
  bool is_gpu() const;
  /// CUDA's number for the GPU, or -1 for the host.
  int ordinal() const;
  /// Among those of a distributed context. Any other has the rank 0 of 1.
  int rank() const;
  int ranks() const;
  /// The cudaStream_t.
  void* stream() const;
  /// Waits for everything that gx has queued here.
  void synchronize() const;
  /// Tells gx of the work that you have added to the stream. Other streams, and the release of
  /// memory, then wait for it wherever they wait for gx's own work in this context.
  void record_work() const;

  /// For products that name no precision of their own.
  void set_precision(gx::precision value) const;
  gx::precision precision() const;

 private:
  friend detail::context_access;

  explicit context(std::shared_ptr<detail::context_state> state) : state_(std::move(state)) {}

  std::shared_ptr<detail::context_state> state_;
};

/// Makes a context current on this thread until the scope ends.
class context_scope {
 public:
  [[nodiscard]] explicit context_scope(const context& chosen);
  ~context_scope();
  context_scope(const context_scope&) = delete;
  context_scope& operator=(const context_scope&) = delete;

 private:
  context chosen_;
  const context* previous_;
};

/// That of the innermost scope. Outside any: what GX_DEVICE names, else GPU 0, else the host.
context current_context();

/// The GPUs that this process sees. Without a driver, 0.
int gpu_count();

/// Waits for the current context.
void synchronize();

/// Totals over all threads and devices.
struct statistics {
  std::int64_t launches = 0;         ///< Kernels on a GPU, and steps on the host.
  std::int64_t syncs = 0;            ///< Times that the host waited for a GPU.
  std::int64_t compiles = 0;         ///< Runs of NVRTC.
  std::int64_t disk_cache_hits = 0;  ///< Kernels read from disk instead.
  std::int64_t bytes_in_use = 0;     ///< In tensors and temporaries.
  std::int64_t peak_bytes = 0;
  std::int64_t bytes_sent = 0;  ///< By this rank to others.
};

statistics stats();
/// Zeroes the counters, and lowers `peak_bytes` to `bytes_in_use`.
void reset_stats();

}  // namespace gx
