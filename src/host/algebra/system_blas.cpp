#include "host/algebra/system_blas.hpp"

#include <dlfcn.h>

#include "core/process/fork_guard.hpp"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" gx::detail::host::gemm_function sgemm_, dgemm_, cgemm_, zgemm_;

namespace gx::detail::host {
namespace {

void* library_of(void* address) {
  Dl_info found{};
  if (dladdr(address, &found) == 0) return nullptr;
  return dlopen(found.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
}

void* find(const char* name, void* otherwise) {
  const fork_guard no_fork;
  void* const self = library_of(reinterpret_cast<void*>(&library_of));
  void* address = self != nullptr ? dlsym(self, name) : nullptr;
  if (address == nullptr) address = otherwise;
  void* const provider = library_of(address);
  return provider != nullptr && dlsym(provider, "gx_blas_marker") != nullptr ? nullptr : address;
}

// `linked` is what the name means globally. Referring to it keeps the BLAS among the dependencies.
gemm_function* find_gemm(const char* name, gemm_function* linked) {
  return reinterpret_cast<gemm_function*>(find(name, reinterpret_cast<void*>(linked)));
}

}  // namespace

void* system_routine(const char* name) { return find(name, nullptr); }

gemm_function* system_gemm(dtype type) {
  static const std::array all{find_gemm("sgemm_", sgemm_), find_gemm("dgemm_", dgemm_),
                              find_gemm("cgemm_", cgemm_), find_gemm("zgemm_", zgemm_)};
  return type < dtype::float32 ? nullptr : all.at(int(type) - int(dtype::float32));
}

}  // namespace gx::detail::host
