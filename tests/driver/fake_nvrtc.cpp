// A stand-in for NVRTC, whose images are one byte. That of CUDA 12 knows no GPU after Hopper, as
// the real one did before 12.8.
#include <dlfcn.h>
#include <nvrtc.h>

#include <algorithm>
#include <array>
#include <string>

namespace {

constexpr std::array capabilities{75, 80, 86, 89, 90, 100, 103, 120};
constexpr int known_capabilities = GX_FAKE_MAJOR == 12 ? 5 : capabilities.size();

template <class T>
nvrtcResult give(T* place, std::type_identity_t<T> value) {
  *place = value;
  return NVRTC_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,readability-named-parameter)
nvrtcResult nvrtcVersion(int* major, int* minor) {
  *major = GX_FAKE_MAJOR;
  return give(minor, 77);
}

nvrtcResult nvrtcGetNumSupportedArchs(int* count) { return give(count, known_capabilities); }

nvrtcResult nvrtcGetSupportedArchs(int* list) {
  std::copy_n(capabilities.begin(), known_capabilities, list);
  return NVRTC_SUCCESS;
}

// Like the real one, it opens its builtins by their bare name.
nvrtcResult nvrtcCompileProgram(nvrtcProgram, int, const char* const*) {
  const std::string builtins = "libnvrtc-builtins.so." + std::to_string(GX_FAKE_MAJOR) + ".77";
  return dlopen(builtins.c_str(), RTLD_LAZY) != nullptr ? NVRTC_SUCCESS
                                                        : NVRTC_ERROR_BUILTIN_OPERATION_FAILURE;
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram*, const char*, const char*, int, const char* const*,
                               const char* const*) {
  return NVRTC_SUCCESS;
}

const char* nvrtcGetErrorString(nvrtcResult) { return "the builtins were not found"; }
nvrtcResult nvrtcDestroyProgram(nvrtcProgram*) { return NVRTC_SUCCESS; }
nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram, size_t* size) { return give(size, 1); }
nvrtcResult nvrtcGetProgramLog(nvrtcProgram, char* log) { return give(log, 0); }
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram, size_t* size) { return give(size, 1); }
nvrtcResult nvrtcGetCUBIN(nvrtcProgram, char* image) { return give(image, 0); }
nvrtcResult nvrtcGetPTXSize(nvrtcProgram, size_t* size) { return give(size, 1); }
nvrtcResult nvrtcGetPTX(nvrtcProgram, char* image) { return give(image, 0); }
// NOLINTEND(readability-inconsistent-declaration-parameter-name,readability-named-parameter)
