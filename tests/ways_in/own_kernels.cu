// A CUDA program that shares its memory, its stream and its element types with gx.
#include <gx/cuda.hpp>
#include <gx/gx.hpp>
#include <gx/mdspan.hpp>

#include <cuda/std/mdspan>
#include <iostream>

namespace {

using strided = cuda::std::mdspan<float, cuda::std::dextents<int, 2>, cuda::std::layout_stride>;

__global__ void count(__half* values) { values[threadIdx.x] = float(threadIdx.x); }

__global__ void add(strided sums, const __nv_bfloat16* terms) {
  sums(threadIdx.x, threadIdx.y) += float(terms[threadIdx.y]);
}

bool works_on_the_host() {
  const gx::context_scope scope(gx::context::host());
  const __half halves[]{1.5F, -2.0F};
  float numbers[]{1, 2, 3, 4, 5, 6};
  const cuda::std::mdspan<float, cuda::std::extents<int, 2, 3>, cuda::std::layout_left> span(
      numbers);
  const gx::vector<float> product = gx::wrap(halves, 2) * gx::wrap(span);
  return product.to_host() == std::vector{-2.5F, -3.5F, -4.5F} &&
         gx::as_mdspan<strided>(gx::wrap(span).t())(2, 0) == 5;
}

bool works_on_the_gpu() {
  cudaStream_t stream = nullptr;
  __half* halves = nullptr;
  if (cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) != cudaSuccess ||
      cudaMalloc(&halves, 6 * sizeof(__half)) != cudaSuccess)
    return false;
  const gx::context_scope scope(gx::context::gpu(0, stream));
  count<<<1, 6, 0, stream>>>(halves);
  gx::matrix<float> sums = 2 * gx::wrap(halves, 2, 3);
  const gx::vector<gx::bfloat16> terms = 100 * gx::arange<float>(2);
  add<<<1, dim3(3, 2), 0, stream>>>(gx::as_mdspan<strided>(sums.t()), gx::cuda_data(terms));
  return (sums + 1).to_host() == std::vector<float>{1, 3, 5, 107, 109, 111};
}

}  // namespace

int main() {
  if (!works_on_the_host()) return 1;
  if (gx::gpu_count() > 0 && !works_on_the_gpu()) return 2;
  std::cout << (gx::gpu_count() > 0 ? "all right\n" : "the GPU's part was skipped\n");
}
