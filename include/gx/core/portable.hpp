// What lets one header compile for the host and, without any standard header, for the device.
#pragma once

#ifdef __CUDACC__
#define GX_FUNCTION __host__ __device__ __forceinline__
#else
#define GX_FUNCTION inline
#endif

// The compute capability being compiled for, times ten, or 0 on the host.
#ifdef __CUDA_ARCH__
#define GX_CUDA_ARCH __CUDA_ARCH__
#else
#define GX_CUDA_ARCH 0
#endif

namespace gx::detail {

// Types that users hold live here, so that argument-dependent lookup on them cannot prefer one of
// this namespace's functions to a user's own of the same name.
namespace isolated {}
using namespace isolated;

#ifdef __CUDACC_RTC__
using int8 = signed char;
using int64 = long long;
using uint64 = unsigned long long;
#else
using int8 = __INT8_TYPE__;
using int64 = __INT64_TYPE__;
using uint64 = __UINT64_TYPE__;
#endif
using uint8 = unsigned char;
using int16 = short;
using uint16 = unsigned short;
using int32 = int;
using uint32 = unsigned;

template <class A, class B>
inline constexpr bool is_same = false;
template <class A>
inline constexpr bool is_same<A, A> = true;

template <class To, class From>
GX_FUNCTION To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
#if GX_CUDA_ARCH
  memcpy(&to, &from, sizeof(To));
#else
  __builtin_memcpy(static_cast<void*>(&to), &from, sizeof(To));
#endif
  return to;
}

}  // namespace gx::detail
