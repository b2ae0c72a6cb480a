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

struct handles {
  cublasHandle_t plain = nullptr;
  cublasHandle_t blas = nullptr;
  cublasLtHandle_t lt = nullptr;
  void* workspace = nullptr;
  cudaEvent_t start = nullptr;
  cudaEvent_t stop = nullptr;

  handles() {
    check(cublasCreate(&plain));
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

cublasOperation_t operation(bool transposes) { return transposes ? CUBLAS_OP_T : CUBLAS_OP_N; }

// cuBLAS is column-major, so it is given the transposed product, b' * a'.
class cublas_product {
 public:
  cublas_product(const product_form& form, const void* bias) : form_(form) {
    const bool is_wide = form.result == CUDA_R_64F || form.result == CUDA_C_64F;
    const bool is_small = form.result == CUDA_R_16F || form.result == CUDA_R_16BF;
    scale_ = is_small ? CUDA_R_32F : form.result;
    compute_ = is_wide                     ? CUBLAS_COMPUTE_64F
               : form.result == CUDA_R_32I ? CUBLAS_COMPUTE_32I
               : form.allows_tf32          ? CUBLAS_COMPUTE_32F_FAST_TF32
                                           : CUBLAS_COMPUTE_32F;
    check(cublasLtMatmulDescCreate(&operation_, compute_, scale_));
    set(CUBLASLT_MATMUL_DESC_TRANSA, operation(form.transposes_b));
    set(CUBLASLT_MATMUL_DESC_TRANSB, operation(form.transposes_a));
    layouts_ = {make_layout(form.operands, form.n, form.k, form.transposes_b),
                make_layout(form.operands, form.k, form.m, form.transposes_a),
                make_layout(form.result, form.n, form.m, false)};
    if (bias == nullptr) return;
    set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_RELU_BIAS);
    set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);
  }
  ~cublas_product() {
    for (cublasLtMatrixLayout_t layout : layouts_) cublasLtMatrixLayoutDestroy(layout);
    cublasLtMatmulDescDestroy(operation_);
  }
  cublas_product(const cublas_product&) = delete;
  cublas_product& operator=(const cublas_product&) = delete;

  std::vector<cublasLtMatmulHeuristicResult_t> heuristics() const {
    cublasLtMatmulPreference_t preference = nullptr;
    check(cublasLtMatmulPreferenceCreate(&preference));
    check(cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                               &workspace_bytes, sizeof(workspace_bytes)));
    std::vector<cublasLtMatmulHeuristicResult_t> found(6);
    int count = 0;  // stays 0 where cuBLASLt has nothing for the form
    cublasLtMatmulAlgoGetHeuristic(shared().lt, operation_, layouts_[0], layouts_[1], layouts_[2],
                                   layouts_[2], preference, int(found.size()), found.data(),
                                   &count);
    cublasLtMatmulPreferenceDestroy(preference);
    found.resize(count);
    return found;
  }

  void run_lt(const product_pointers& at, const cublasLtMatmulAlgo_t& algorithm) const {
    check(cublasLtMatmul(shared().lt, operation_, constant(1), at.b, layouts_[0], at.a, layouts_[1],
                         constant(0), at.d, layouts_[2], at.d, layouts_[2], &algorithm,
                         shared().workspace, workspace_bytes, nullptr));
  }

  void run_classic(const product_pointers& at) const {
    const auto& [operands, result, m, n, k, transposes_a, transposes_b, batches, tf32] = form_;
    const int lda = transposes_a ? m : k;
    const int ldb = transposes_b ? k : n;
    if (batches == 1) {
      return check(cublasGemmEx(shared().blas, operation(transposes_b), operation(transposes_a), n,
                                m, k, constant(1), at.b, operands, ldb, at.a, operands, lda,
                                constant(0), at.d, result, n, compute_, CUBLAS_GEMM_DEFAULT));
    }
    check(cublasGemmStridedBatchedEx(
        shared().blas, operation(transposes_b), operation(transposes_a), n, m, k, constant(1), at.b,
        operands, ldb, std::int64_t{n} * k, at.a, operands, lda, std::int64_t{m} * k, constant(0),
        at.d, result, n, std::int64_t{m} * n, batches, compute_, CUBLAS_GEMM_DEFAULT));
  }

 private:
  template <class T>
  void set(cublasLtMatmulDescAttributes_t attribute, T value) {
    check(cublasLtMatmulDescSetAttribute(operation_, attribute, static_cast<const void*>(&value),
                                         sizeof(value)));
  }

  cublasLtMatrixLayout_t make_layout(cudaDataType type, int rows, int columns,
                                     bool transposed) const {
    if (transposed) std::swap(rows, columns);
    const std::int64_t stride = std::int64_t{rows} * columns;
    cublasLtMatrixLayout_t layout = nullptr;
    check(cublasLtMatrixLayoutCreate(&layout, type, rows, columns, rows));
    check(cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT,
                                           &form_.batches, sizeof(form_.batches)));
    check(cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                                           &stride, sizeof(stride)));
    return layout;
  }

  // Each is followed by a zero, which serves as an imaginary part.
  const void* constant(int value) const {
    static constexpr std::array<double, 3> doubles{1, 0, 0};
    static constexpr std::array<float, 3> floats{1, 0, 0};
    static constexpr std::array<int, 2> integers{1, 0};
    if (scale_ == CUDA_R_32I) return &integers.at(1 - value);
    return compute_ == CUBLAS_COMPUTE_64F ? static_cast<const void*>(&doubles.at(1 - value))
                                          : &floats.at(1 - value);
  }

  product_form form_;
  cudaDataType scale_;
  cublasComputeType_t compute_;
  cublasLtMatmulDesc_t operation_ = nullptr;
  std::array<cublasLtMatrixLayout_t, 3> layouts_{};
};

// Trials go in turn, so that no candidate gains from running first on a cool GPU.
call fastest(const std::vector<call>& candidates, double round_seconds = 3e-3) {
  for (const call& candidate : candidates) candidate(0);
  const int calls = std::max(1, int(round_seconds / gpu_seconds(candidates.at(0), 3)));
  std::vector<double> totals(candidates.size());
  for (int trial = 0; trial < 3; ++trial) {
    for (std::size_t i = 0; i < candidates.size(); ++i)
      totals[i] += gpu_seconds(candidates[i], calls);
  }
  return candidates.at(std::min_element(totals.begin(), totals.end()) - totals.begin());
}

call fastest_product(const product_form& form, const std::vector<product_pointers>& sets,
                     double round_seconds) {
  const auto product = std::make_shared<cublas_product>(form, sets[0].bias);
  std::vector<call> candidates;
  for (const cublasLtMatmulHeuristicResult_t& found : product->heuristics())
    candidates.emplace_back([=](int i) { product->run_lt(sets[i % sets.size()], found.algo); });
  if (sets[0].bias == nullptr && form.operands != CUDA_R_8F_E4M3)
    candidates.emplace_back([=](int i) { product->run_classic(sets[i % sets.size()]); });
  return fastest(candidates, round_seconds);
}

}  // namespace

void check(int status) {
  if (status != 0)
    throw std::runtime_error("a CUDA or cuBLAS call returned " + std::to_string(status));
}

cublasHandle_t cublas() { return shared().plain; }

cublasHandle_t cublas_with_workspace() { return shared().blas; }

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

call best_cublas_product(const product_form& form, const std::vector<product_pointers>& sets) {
  return fastest_product(form, sets, 3e-3);
}

call best_cublas_group(const std::vector<product_form>& forms,
                       const std::vector<product_pointers>& pointers) {
  const std::size_t count = forms.size();
  std::vector<call> singles;
  std::vector<int> ms;
  std::vector<const void*> addresses(3 * count);
  for (std::size_t i = 0; i < count; ++i) {
    singles.push_back(fastest_product(forms[i], {pointers[i]}, 2e-4));
    ms.push_back(forms[i].m);
    addresses[i] = pointers[i].a;
    addresses[count + i] = pointers[i].b;
    addresses[2 * count + i] = pointers[i].d;
  }
  void* memory = nullptr;
  check(cudaMalloc(&memory, addresses.size() * sizeof(void*)));
  const std::shared_ptr<void*> table(static_cast<void**>(memory), cudaFree);
  check(cudaMemcpy(memory, static_cast<const void*>(addresses.data()),
                   addresses.size() * sizeof(void*), cudaMemcpyDefault));

  const std::vector<cublasOperation_t> plain(count, CUBLAS_OP_N);
  const std::vector<int> ns(count, forms[0].n), ks(count, forms[0].k), sizes(count, 1);
  const std::vector<float> ones(count, 1), zeros(count, 0);
  const call grouped = [=](int) {
    check(cublasGemmGroupedBatchedEx(shared().blas, plain.data(), plain.data(), ns.data(),
                                     ms.data(), ks.data(), ones.data(), table.get() + count,
                                     CUDA_R_16BF, ns.data(), table.get(), CUDA_R_16BF, ks.data(),
                                     zeros.data(), table.get() + 2 * count, CUDA_R_16BF, ns.data(),
                                     int(count), sizes.data(), CUBLAS_COMPUTE_32F));
  };
  return fastest({grouped, [=](int) {
                    for (const call& single : singles) single(0);
                  }});
}

void cublas_saxpy(int n, float alpha, const float* x, float* y) {
  check(cublasSaxpy(shared().blas, n, &alpha, x, 1, y, 1));
}

void device_copy(void* to, const void* from, std::size_t bytes) {
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault));
}

}  // namespace bench
