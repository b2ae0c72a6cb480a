#include "host/steps/system_blas.hpp"

#include <dlfcn.h>

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" gx::detail::host::gemm_function sgemm_, dgemm_, cgemm_, zgemm_;

namespace gx::detail::host {
namespace {

void* library_of(void* address) {
  Dl_info found{};
  if (dladdr(address, &found) == 0) return nullptr;
  return dlopen(found.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
}

// `linked` is what the name means globally. Referring to it keeps the BLAS among the dependencies.
gemm_function* find(const char* name, gemm_function* linked) {
  void* const self = library_of(reinterpret_cast<void*>(&library_of));
  void* address = self != nullptr ? dlsym(self, name) : nullptr;
  if (address == nullptr) address = reinterpret_cast<void*>(linked);
  void* const provider = library_of(address);
  const bool is_drop_in = provider != nullptr && dlsym(provider, "gx_blas_marker") != nullptr;
  return is_drop_in ? nullptr : reinterpret_cast<gemm_function*>(address);
}

}  // namespace

gemm_function* system_gemm(dtype type) {
  static const std::array all{find("sgemm_", sgemm_), find("dgemm_", dgemm_),
                              find("cgemm_", cgemm_), find("zgemm_", zgemm_)};
  return type < dtype::float32 ? nullptr : all.at(int(type) - int(dtype::float32));
}

}  // namespace gx::detail::host
