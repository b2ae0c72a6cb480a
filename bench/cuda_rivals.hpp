// cuBLAS and cuBLASLt as rivals, and timing on the GPU. All of it is on the default stream.
#pragma once

#include <cublas_v2.h>

#include <vector>

#include "comparison.hpp"

namespace bench {

// Throws unless the status of a CUDA or cuBLAS call is 0.
void check(int status);
cublasHandle_t cublas();  // with its default settings
cublasHandle_t cublas_with_workspace();

// With CUDA events.
double gpu_seconds(const call& work, int calls);

// Such as "cuBLAS 13.1.0".
std::string cublas_version();

// d = a * b, or with a bias, d = relu(a * b + bias). All are packed and row-major, but an operand
// that is transposed is stored as its transpose.
struct product_form {
  cudaDataType operands;
  cudaDataType result;
  int m, n, k;
  bool transposes_a = false;
  bool transposes_b = false;
  int batches = 1;
  bool allows_tf32 = false;
};

struct product_pointers {
  const void* a;
  const void* b;
  const void* bias;
  void* d;
};

// The fastest, by trial, of cuBLASLt's first heuristics with 64 MB of workspace and, where it
// applies, cuBLAS's own call. Call i works on sets[i % sets.size()].
call best_cublas_product(const product_form& form, const std::vector<product_pointers>& sets);

// For bfloat16 products that differ in m: the faster of one grouped call and a call for each.
call best_cublas_group(const std::vector<product_form>& forms,
                       const std::vector<product_pointers>& pointers);

void cublas_saxpy(int n, float alpha, const float* x, float* y);
void device_copy(void* to, const void* from, std::size_t bytes);

}  // namespace bench
