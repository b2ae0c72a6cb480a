// CUDA's own element types. With this header, gx::wrap takes pointers to them. It is not part of
// <gx/gx.hpp>, and needs the toolkit's headers.
#pragma once

#include <gx/wrap.hpp>

#include <cuComplex.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

namespace gx {
namespace detail {

template <class T>
struct cuda_twin : std::type_identity<T> {};

#define GX_TWINS(ours, theirs)                           \
  static_assert(sizeof(ours) == sizeof(theirs));         \
  template <>                                            \
  struct own_twin<theirs> : std::type_identity<ours> {}; \
  template <>                                            \
  struct cuda_twin<ours> : std::type_identity<theirs> {};
GX_TWINS(float16, __half)
GX_TWINS(bfloat16, __nv_bfloat16)
GX_TWINS(fp8_e4m3, __nv_fp8_e4m3)
GX_TWINS(fp8_e5m2, __nv_fp8_e5m2)
GX_TWINS(std::complex<float>, cuFloatComplex)
GX_TWINS(std::complex<double>, cuDoubleComplex)
#undef GX_TWINS

template <class T>
struct cuda_twin<const T> : std::add_const<typename cuda_twin<T>::type> {};

}  // namespace detail

/// `source.data()`, as a pointer to CUDA's type for the same bits.
template <detail::in_memory E>
auto* cuda_data(E&& source) {
  using element = std::remove_pointer_t<decltype(source.data())>;
  return reinterpret_cast<typename detail::cuda_twin<element>::type*>(source.data());
}

}  // namespace gx
