// cuFFT is loaded on first use and called by name, so gx builds and starts without it.
#pragma once

#include <mutex>

#include "core/fourier.hpp"
#include "jit/gpu.hpp"

namespace gx::detail::jit {

class fourier_plan {
 public:
  // Made once and never destroyed, as a kernel is, because a graph may refer to its tables. Throws
  // device_error if there is no cuFFT that the driver can run.
  static fourier_plan& of(gpu& device, const fourier_shape& sizes);

  fourier_plan(gpu& device, const fourier_shape& sizes);

  std::size_t workspace_bytes() const { return workspace_bytes_; }
  // Does not wait, and may be recorded in a graph.
  void run(void* source, void* result, void* workspace, stream& queue);

 private:
  gpu& device_;
  int direction_;
  int handle_ = 0;
  std::size_t workspace_bytes_ = 0;
  std::mutex mutex_;  // The handle holds the stream and the workspace of one call.
};

}  // namespace gx::detail::jit
