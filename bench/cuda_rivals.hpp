// cuBLAS and cuBLASLt as rivals, and timing on the GPU. All of it is on the default stream.
#pragma once

#include <library_types.h>

#include <vector>

#include "comparison.hpp"

namespace bench {

// With CUDA events.
double gpu_seconds(const call& work, int calls);

// Such as "cuBLAS 13.1.0".
std::string cublas_version();

// Square and row-major. Without a bias, d = a * b. With one, d = relu(a * b + bias).
struct product_pointers {
  const void* a;
  const void* b;
  const void* bias;
  void* d;
};

// The fastest, by trial, of cuBLASLt's first heuristics with 64 MB of workspace and, without a
// bias, cublasGemmEx. TF32 is off. Call i works on sets[i % sets.size()].
call best_cublas_product(cudaDataType type, int n, const std::vector<product_pointers>& sets);

void cublas_saxpy(int n, float alpha, const float* x, float* y);
void device_copy(void* to, const void* from, std::size_t bytes);

}  // namespace bench
