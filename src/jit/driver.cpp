#include "jit/driver.hpp"

#include <gx/core/error.hpp>

#include <dlfcn.h>
#include <fmt/format.h>
#include <pthread.h>

#include <atomic>

namespace gx::detail::jit {
namespace {

// Asking for a fixed version keeps the signatures the same under newer drivers.
constexpr int pinned_version = 12000;

std::atomic<bool> running = false;
std::atomic<bool> forked = false;

// Not when the driver starts, because a fork that has begun by then would miss the handler.
[[gnu::constructor]] void notice_forks() {
  pthread_atfork(nullptr, nullptr, [] { forked = running.load(); });
}

template <class Function>
Function driver_symbol(const char* name) {
  static void* const library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
  return reinterpret_cast<Function>(library == nullptr ? nullptr : dlsym(library, name));
}

auto address_finder() { return driver_symbol<PFN_cuGetProcAddress_v12000>("cuGetProcAddress_v2"); }

void* function_of(const char* name, int version) {
  void* address = nullptr;
  address_finder()(name, &address, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, nullptr);
  return address;
}

std::string describe(const driver_table& table, CUresult status) {
  const char* name = nullptr;
  const char* meaning = nullptr;
  if (table.call_cuGetErrorName(status, &name) != CUDA_SUCCESS ||
      table.call_cuGetErrorString(status, &meaning) != CUDA_SUCCESS) {
    return fmt::format("error {}", int(status));
  }
  return fmt::format("{}, {}", name, meaning);
}

driver_table load() {
  const std::optional<int> major = driver_major_version();
  if (!major) throw device_error("no NVIDIA driver is installed");
  if (address_finder() == nullptr) {
    throw device_error(
        fmt::format("the NVIDIA driver is for CUDA {}, and gx needs 12 or later", *major));
  }
  const auto require = [&](const char* name) {
    void* const address = function_of(name, pinned_version);
    if (address == nullptr) throw device_error(fmt::format("the NVIDIA driver lacks {}", name));
    return address;
  };
  driver_table table;
#define GX_ROW(name, version) \
  table.call_##name = reinterpret_cast<decltype(table.call_##name)>(require(#name));
  GX_DRIVER_FUNCTIONS(GX_ROW)
#undef GX_ROW
  if (const CUresult status = table.call_cuInit(0); status != CUDA_SUCCESS) {
    throw device_error(
        fmt::format("the NVIDIA driver did not start ({})", describe(table, status)));
  }
  running = true;
  return table;
}

}  // namespace

const driver_table& driver() {
  static const driver_table table = load();
  if (forked.load(std::memory_order_relaxed)) {
    throw device_error(
        "CUDA does not survive fork(); fork before the first use of the GPU, or use "
        "gx::context::host() in the child");
  }
  return table;
}

void* later_driver_function(const char* name, int version) {
  int own = 0;
  GX_DRIVER(cuDriverGetVersion, &own);
  return own < version ? nullptr : function_of(name, version);
}

bool driver_is_running() { return running && !forked; }

std::optional<int> driver_major_version() {
  const auto get_version = driver_symbol<PFN_cuDriverGetVersion_v2020>("cuDriverGetVersion");
  int version = 0;
  if (get_version == nullptr || get_version(&version) != CUDA_SUCCESS) return std::nullopt;
  return version / 1000;
}

void throw_driver_error(CUresult status, const char* function) {
  throw device_error(fmt::format("{} failed ({})", function, describe(driver(), status)));
}

}  // namespace gx::detail::jit
