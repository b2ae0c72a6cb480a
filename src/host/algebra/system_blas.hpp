// The general product of the BLAS that gx was linked with.
#pragma once

#include <gx/core/dtype.hpp>

#include <cstddef>

namespace gx::detail::host {

// Fortran's signature for any of the four types, with the lengths of the two strings.
using gemm_function = void(const char* transposes_a, const char* transposes_b, const int* m,
                           const int* n, const int* k, const void* alpha, const void* a,
                           const int* lda, const void* b, const int* ldb, const void* beta, void* c,
                           const int* ldc, std::size_t, std::size_t);

// It never leads to libgx_blas, which exports the same names and calls gx. So it is looked up among
// gx's own dependencies, past whatever is preloaded, and it is the Fortran routine, which the
// reference CBLAS would call through the global names. Null if the linked BLAS is libgx_blas
// itself, or the type is none of the four.
gemm_function* system_gemm(dtype type);

// Any other routine, found in the same way.
void* system_routine(const char* name);

}  // namespace gx::detail::host
