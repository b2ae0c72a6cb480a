#include "jit/cublas.hpp"

#include <gx/core/error.hpp>

#include <fmt/format.h>

#include "jit/call_by_name.hpp"
#include "jit/toolkit.hpp"

namespace gx::detail::jit {
namespace {

template <class... Arguments>
int from_cublas(const char* name, Arguments... arguments) {
  static void* const library =
      open_toolkit_library("cuBLAS", {{13, "libcublas.so.13", {"libcublasLt.so.13"}},
                                      {12, "libcublas.so.12", {"libcublasLt.so.12"}}});
  return call_by_name(library, "cuBLAS", name, arguments...);
}

void call_cublas(const char* name, auto... arguments) {
  if (const int status = from_cublas(name, arguments...); status != 0)
    throw device_error(fmt::format("{} failed with status {}", name, status));
}

}  // namespace

cublas_handle::cublas_handle(void* stream) {
  call_cublas("cublasCreate_v2", &handle_);
  call_cublas("cublasSetStream_v2", handle_, stream);
}

// NOLINTNEXTLINE(bugprone-exception-escape): the library has been loaded by now
cublas_handle::~cublas_handle() { from_cublas("cublasDestroy_v2", handle_); }

void cublas_handle::multiply(dtype type, int order, const void* left, const void* right,
                             void* product) const {
  // As in cublas_api.h and library_types.h.
  constexpr int as_it_is = 0, any_algorithm = -1, sums_in_float = 68, sums_in_double = 70;
  const bool is_double = type == dtype::float64;
  const int stored = is_double ? 1 : type == dtype::float32 ? 0 : 2;
  static constexpr double doubles[]{0, 1};
  static constexpr float floats[]{0, 1};
  const auto number = [&](int value) -> const void* {
    return is_double ? static_cast<const void*>(&doubles[value]) : &floats[value];
  };
  // It is column-major, so it is given the transposed product.
  call_cublas("cublasGemmEx", handle_, as_it_is, as_it_is, order, order, order, number(1), right,
              stored, order, left, stored, order, number(0), product, stored, order,
              is_double ? sums_in_double : sums_in_float, any_algorithm);
}

}  // namespace gx::detail::jit
