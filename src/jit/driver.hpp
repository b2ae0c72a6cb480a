// The CUDA driver, loaded on first use, so that one binary starts with or without a GPU.
#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>

#include <optional>

namespace gx::detail::jit {

// Each function with the CUDA version that introduced the signature used here.
#define GX_DRIVER_FUNCTIONS(X)          \
  X(cuInit, 2000)                       \
  X(cuDriverGetVersion, 2020)           \
  X(cuGetErrorName, 6000)               \
  X(cuGetErrorString, 6000)             \
  X(cuDeviceGet, 2000)                  \
  X(cuDeviceGetCount, 2000)             \
  X(cuDeviceGetName, 2000)              \
  X(cuDeviceGetAttribute, 2000)         \
  X(cuDevicePrimaryCtxRetain, 7000)     \
  X(cuCtxGetCurrent, 4000)              \
  X(cuCtxSetCurrent, 4000)              \
  X(cuMemGetInfo, 3020)                 \
  X(cuMemAlloc, 3020)                   \
  X(cuMemHostAlloc, 2020)               \
  X(cuMemPoolCreate, 11020)             \
  X(cuMemPoolSetAttribute, 11020)       \
  X(cuMemPoolTrimTo, 11020)             \
  X(cuMemAllocFromPoolAsync, 11020)     \
  X(cuMemFreeAsync, 11020)              \
  X(cuMemcpyAsync, 4000)                \
  X(cuPointerGetAttributes, 7000)       \
  X(cuStreamCreate, 2000)               \
  X(cuStreamSynchronize, 2000)          \
  X(cuStreamWaitEvent, 3020)            \
  X(cuStreamDestroy, 4000)              \
  X(cuStreamBeginCapture, 10010)        \
  X(cuStreamEndCapture, 10000)          \
  X(cuStreamIsCapturing, 10000)         \
  X(cuGraphInstantiateWithFlags, 11040) \
  X(cuGraphLaunch, 10000)               \
  X(cuGraphDestroy, 10000)              \
  X(cuGraphExecDestroy, 10000)          \
  X(cuEventCreate, 2000)                \
  X(cuEventDestroy, 4000)               \
  X(cuEventElapsedTime, 2000)           \
  X(cuEventRecord, 2000)                \
  X(cuEventSynchronize, 2000)           \
  X(cuModuleLoadData, 2000)             \
  X(cuModuleGetFunction, 2000)          \
  X(cuFuncSetAttribute, 9000)           \
  X(cuLaunchKernelEx, 11060)            \
  X(cuTensorMapEncodeTiled, 12000)

// The members are named through a prefix, because cuda.h defines some of the names as macros.
struct driver_table {
#define GX_ROW(name, version) PFN_##name##_v##version call_##name = nullptr;
  GX_DRIVER_FUNCTIONS(GX_ROW)
#undef GX_ROW
};

// Initialised. Throws device_error, with the reason, if there is no driver that gx can use.
const driver_table& driver();

// As CUDA `version` has it. Null if the driver is older.
void* later_driver_function(const char* name, int version);

// Whether driver() has succeeded in this process.
bool driver_is_running();

// Does not initialise the driver.
std::optional<int> driver_major_version();

[[noreturn]] void throw_driver_error(CUresult status, const char* function);

inline void check(CUresult status, const char* function) {
  if (status != CUDA_SUCCESS) throw_driver_error(status, function);
}

#define GX_DRIVER(name, ...) check(driver().call_##name(__VA_ARGS__), #name)

}  // namespace gx::detail::jit
