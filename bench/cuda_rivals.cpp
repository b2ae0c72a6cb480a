#include "cuda_rivals.hpp"

#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda_runtime_api.h>

#include <algorithm>
#include <array>
#include <memory>
#include <stdexcept>

namespace bench {
namespace {

constexpr std::size_t workspace_bytes = std::size_t{64} << 20;

void check(int status) {
  if (status != 0)
    throw std::runtime_error("a CUDA or cuBLAS call returned " + std::to_string(status));
}

struct handles {
  cublasHandle_t blas = nullptr;
  cublasLtHandle_t lt = nullptr;
  void* workspace = nullptr;
  cudaEvent_t start = nullptr;
  cudaEvent_t stop = nullptr;

  handles() {
    check(cublasCreate(&blas));
    check(cublasLtCreate(&lt));
    check(cudaMalloc(&workspace, workspace_bytes));
    check(cublasSetWorkspace(blas, workspace, workspace_bytes));
    check(cudaEventCreate(&start));
    check(cudaEventCreate(&stop));
  }
};

const handles& shared() {
  static const handles all;
  return all;
}

// cuBLAS is column-major, so it is given the transposed product, b' * a'.
class square_product {
 public:
  square_product(cudaDataType type, int n, const void* bias)
      : type_(type), n_(n), compute_(type == CUDA_R_64F ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F) {
    check(cublasLtMatmulDescCreate(&operation_, compute_,
                                   type == CUDA_R_64F ? CUDA_R_64F : CUDA_R_32F));
    check(cublasLtMatrixLayoutCreate(&layout_, type, n, n, n));
    if (bias == nullptr) return;
    const cublasLtEpilogue_t epilogue = CUBLASLT_EPILOGUE_RELU_BIAS;
    check(cublasLtMatmulDescSetAttribute(operation_, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue,
                                         sizeof(epilogue)));
    check(cublasLtMatmulDescSetAttribute(operation_, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &bias,
                                         sizeof(bias)));
  }
  ~square_product() {
    cublasLtMatrixLayoutDestroy(layout_);
    cublasLtMatmulDescDestroy(operation_);
  }
  square_product(const square_product&) = delete;
  square_product& operator=(const square_product&) = delete;

  std::vector<cublasLtMatmulHeuristicResult_t> heuristics() const {
    cublasLtMatmulPreference_t preference = nullptr;
    check(cublasLtMatmulPreferenceCreate(&preference));
    check(cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                               &workspace_bytes, sizeof(workspace_bytes)));
    std::vector<cublasLtMatmulHeuristicResult_t> found(6);
    int count = 0;
    check(cublasLtMatmulAlgoGetHeuristic(shared().lt, operation_, layout_, layout_, layout_,
                                         layout_, preference, int(found.size()), found.data(),
                                         &count));
    cublasLtMatmulPreferenceDestroy(preference);
    found.resize(count);
    return found;
  }

  void run_lt(const product_pointers& at, const cublasLtMatmulAlgo_t& algorithm) const {
    check(cublasLtMatmul(shared().lt, operation_, constant(1), at.b, layout_, at.a, layout_,
                         constant(0), at.d, layout_, at.d, layout_, &algorithm, shared().workspace,
                         workspace_bytes, nullptr));
  }

  void run_classic(const product_pointers& at) const {
    check(cublasGemmEx(shared().blas, CUBLAS_OP_N, CUBLAS_OP_N, n_, n_, n_, constant(1), at.b,
                       type_, n_, at.a, type_, n_, constant(0), at.d, type_, n_, compute_,
                       CUBLAS_GEMM_DEFAULT));
  }

 private:
  const void* constant(int value) const {
    static constexpr std::array<double, 2> doubles{0, 1};
    static constexpr std::array<float, 2> floats{0, 1};
    return type_ == CUDA_R_64F ? static_cast<const void*>(&doubles.at(value)) : &floats.at(value);
  }

  cudaDataType type_;
  int n_;
  cublasComputeType_t compute_;
  cublasLtMatmulDesc_t operation_ = nullptr;
  cublasLtMatrixLayout_t layout_ = nullptr;
};

}  // namespace

double gpu_seconds(const call& work, int calls) {
  check(cudaEventRecord(shared().start));
  for (int i = 0; i < calls; ++i) work(i);
  check(cudaEventRecord(shared().stop));
  check(cudaEventSynchronize(shared().stop));
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, shared().start, shared().stop));
  return 1e-3 * milliseconds / calls;
}

std::string cublas_version() {
  const std::size_t number = cublasLtGetVersion();
  return "cuBLAS " + std::to_string(number / 10000) + "." + std::to_string(number / 100 % 100) +
         "." + std::to_string(number % 100);
}

call best_cublas_product(cudaDataType type, int n, const std::vector<product_pointers>& sets) {
  const auto product = std::make_shared<square_product>(type, n, sets[0].bias);
  std::vector<call> candidates;
  for (const cublasLtMatmulHeuristicResult_t& found : product->heuristics()) {
    candidates.emplace_back([=](int i) { product->run_lt(sets[i % sets.size()], found.algo); });
  }
  if (sets[0].bias == nullptr)
    candidates.emplace_back([=](int i) { product->run_classic(sets[i % sets.size()]); });

  // Trials go in turn, so that no candidate gains from running first on a cool GPU.
  for (const call& candidate : candidates) candidate(0);
  const int calls = std::max(1, int(3e-3 / gpu_seconds(candidates.at(0), 3)));
  std::vector<double> totals(candidates.size());
  for (int trial = 0; trial < 3; ++trial) {
    for (std::size_t i = 0; i < candidates.size(); ++i)
      totals[i] += gpu_seconds(candidates[i], calls);
  }
  return candidates.at(std::min_element(totals.begin(), totals.end()) - totals.begin());
}

void cublas_saxpy(int n, float alpha, const float* x, float* y) {
  check(cublasSaxpy(shared().blas, n, &alpha, x, 1, y, 1));
}

void device_copy(void* to, const void* from, std::size_t bytes) {
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice));
}

}  // namespace bench
