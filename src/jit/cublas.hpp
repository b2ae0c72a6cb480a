// cuBLAS, loaded on first use, as the rival that gx-info times.
#pragma once

#include <gx/core/dtype.hpp>

namespace gx::detail::jit {

// Belongs to the CUDA context that is current when it is made.
class cublas_handle {
 public:
  // Throws device_error if there is no cuBLAS that the driver can run.
  explicit cublas_handle(void* stream);
  ~cublas_handle();
  cublas_handle(const cublas_handle&) = delete;
  cublas_handle& operator=(const cublas_handle&) = delete;

  // Of square, row-major matrices of float16, float or double.
  void multiply(dtype type, int order, const void* left, const void* right, void* product) const;

 private:
  void* handle_ = nullptr;
};

}  // namespace gx::detail::jit
