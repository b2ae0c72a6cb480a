// Declares what NVRTC has built in, so that clang-tidy can read the kernels without the toolkit.
#pragma once
#pragma clang system_header

#define __CUDACC__
#define __CUDACC_RTC__
#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define __forceinline__ inline
#define __align__(bytes) __attribute__((aligned(bytes)))

#include <__clang_cuda_builtin_vars.h>

// clang-format off
#define GX_DECLARE(name) template <class T, class... Rest> __device__ T name(T, Rest...);
GX_DECLARE(sqrt) GX_DECLARE(rsqrt) GX_DECLARE(cbrt) GX_DECLARE(erf) GX_DECLARE(erfc) GX_DECLARE(exp)
GX_DECLARE(exp2) GX_DECLARE(expm1) GX_DECLARE(log) GX_DECLARE(log2) GX_DECLARE(log10)
GX_DECLARE(log1p) GX_DECLARE(sin) GX_DECLARE(cos) GX_DECLARE(tan) GX_DECLARE(asin) GX_DECLARE(acos)
GX_DECLARE(atan) GX_DECLARE(atan2) GX_DECLARE(sinh) GX_DECLARE(cosh) GX_DECLARE(tanh)
GX_DECLARE(asinh) GX_DECLARE(acosh) GX_DECLARE(atanh) GX_DECLARE(floor) GX_DECLARE(ceil)
GX_DECLARE(trunc) GX_DECLARE(rint) GX_DECLARE(hypot) GX_DECLARE(fma) GX_DECLARE(fabs)
GX_DECLARE(fmin) GX_DECLARE(fmod) GX_DECLARE(pow) GX_DECLARE(copysign) GX_DECLARE(isfinite)
GX_DECLARE(memcpy) GX_DECLARE(__umul64hi) GX_DECLARE(__shfl_sync) GX_DECLARE(__clz)
GX_DECLARE(fmax) GX_DECLARE(isinf) GX_DECLARE(__any_sync) GX_DECLARE(__match_any_sync) GX_DECLARE(__nanosleep)
GX_DECLARE(nextafter) GX_DECLARE(__popc) GX_DECLARE(__ffs) GX_DECLARE(__ballot_sync)
GX_DECLARE(__syncthreads_or) GX_DECLARE(__funnelshift_r)
template <class T> __device__ T atomicMax(T*, T);
template <class T> __device__ T atomicCAS(T*, T, T);
template <class T> __device__ T atomicAdd(T*, T);
template <class T> __device__ T atomicExch(T*, T);
// clang-format on

struct alignas(16) ulonglong2 {
  unsigned long long x, y;
};

__device__ void __syncwarp();
__device__ unsigned __activemask();
__device__ unsigned __cvta_generic_to_shared(const void*);
