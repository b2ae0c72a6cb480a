#include "jit/compiler.hpp"

#include <gx/core/error.hpp>

#include <dlfcn.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nvrtc.h>

#include <chrono>
#include <filesystem>
#include <memory>
#include <vector>

#include "core/process/counters.hpp"
#include "core/process/environment.hpp"
#include "jit/disk_cache.hpp"
#include "jit/toolkit.hpp"

namespace gx::detail::jit {
namespace {

// clang-format off
#define GX_NVRTC_FUNCTIONS(X)                                                          \
  X(nvrtcVersion) X(nvrtcGetErrorString) X(nvrtcCreateProgram) X(nvrtcDestroyProgram)  \
  X(nvrtcCompileProgram) X(nvrtcGetProgramLogSize) X(nvrtcGetProgramLog)               \
  X(nvrtcGetCUBINSize) X(nvrtcGetCUBIN) X(nvrtcGetPTXSize) X(nvrtcGetPTX)         \
  X(nvrtcGetNumSupportedArchs) X(nvrtcGetSupportedArchs)
// clang-format on

void* open_nvrtc() {
  try {
    return open_toolkit_library("NVRTC", {{13, "libnvrtc.so.13"}, {12, "libnvrtc.so.12"}});
  } catch (const device_error& reason) {
    throw compile_error(reason.what());
  }
}

struct nvrtc_library {
#define GX_ROW(name) decltype(&::name) name = nullptr;  // NOLINT(bugprone-macro-parentheses)
  GX_NVRTC_FUNCTIONS(GX_ROW)                            // NOLINT(readability-identifier-naming)
#undef GX_ROW
  int major = 0;
  int minor = 0;
  std::filesystem::path file;

  nvrtc_library() {
    void* const library = open_nvrtc();
    file = path_of_library(library);
    const auto require = [&](const char* name) {
      if (void* const address = dlsym(library, name)) return address;
      throw compile_error(fmt::format("{} lacks {}; install NVRTC again", file.string(), name));
    };
#define GX_ROW(name) name = reinterpret_cast<decltype(name)>(require(#name));
    GX_NVRTC_FUNCTIONS(GX_ROW)
#undef GX_ROW
    nvrtcVersion(&major, &minor);
    // NVRTC opens this by its bare name, which fails for a toolkit off the loader's path.
    const auto builtins = fmt::format("libnvrtc-builtins.so.{}.{}", major, minor);
    dlopen((file.parent_path() / builtins).c_str(), RTLD_LAZY | RTLD_LOCAL);
  }

  bool at_least(int wanted_major, int wanted_minor) const {
    return std::pair(major, minor) >= std::pair(wanted_major, wanted_minor);
  }
};

const nvrtc_library& nvrtc() {
  static const nvrtc_library library;
  return library;
}

std::vector<std::string> options_for(const compile_request& request) {
  // The planner contracts to FMA itself, the same way wherever a value is computed.
  std::vector<std::string> options{"--gpu-architecture=" + request.architecture, "--std=c++17",
                                   "--fmad=false", "--device-as-default-execution-space",
                                   "--ptxas-options=--verbose"};
  if (nvrtc().at_least(12, 4)) options.emplace_back("--minimal");
  if (nvrtc().at_least(12, 9)) options.emplace_back("--no-cache");
  return options;
}

template <class GetSize, class Get>
std::string fetch(nvrtcProgram program, GetSize get_size, Get get) {
  std::size_t size = 0;
  get_size(program, &size);
  std::string bytes(size, '\0');
  if (size > 0) get(program, bytes.data());
  return bytes;
}

bool gives_ptx(const compile_request& request) {
  return request.architecture.starts_with("compute_");
}

// The log has a line for each function.
bool reports_spills(std::string_view log) {
  constexpr std::string_view label = " bytes spill stores";
  for (auto at = log.find(label); at != std::string_view::npos; at = log.find(label, at + 1)) {
    if (!log.substr(0, at).ends_with(" 0")) return true;
  }
  return false;
}

compile_result compile_once(const compile_request& request, bool may_spill) {
  const nvrtc_library& api = nvrtc();
  const auto start = std::chrono::steady_clock::now();
  std::vector<std::string> options = options_for(request);
  if (may_spill) options.emplace_back("-DGX_MAY_SPILL");
  std::vector<const char*> arguments;
  arguments.reserve(options.size());
  for (const std::string& option : options) arguments.push_back(option.c_str());

  nvrtcProgram program = nullptr;
  const std::unique_ptr<nvrtcProgram, decltype(api.nvrtcDestroyProgram)> guard(
      &program, api.nvrtcDestroyProgram);
  nvrtcResult status = api.nvrtcCreateProgram(&program, request.source.c_str(),
                                              (request.name + ".cu").c_str(), 0, nullptr, nullptr);
  if (status == NVRTC_SUCCESS) {
    status = api.nvrtcCompileProgram(program, int(arguments.size()), arguments.data());
  }
  counters.compiles.add();

  compile_result result{.log = fetch(program, api.nvrtcGetProgramLogSize, api.nvrtcGetProgramLog)};
  std::erase(result.log, '\0');
  if (status != NVRTC_SUCCESS) {
    throw compile_error(fmt::format("NVRTC {} could not compile {} for {} ({}):\n{}",
                                    compiler_version(), request.name, request.architecture,
                                    api.nvrtcGetErrorString(status), result.log));
  }
  result.image = gives_ptx(request) ? fetch(program, api.nvrtcGetPTXSize, api.nvrtcGetPTX)
                                    : fetch(program, api.nvrtcGetCUBINSize, api.nvrtcGetCUBIN);
  if (is_logged(log_topic::compile)) {
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    log_line(fmt::format("compiled {} for {} in {:.2f} s\n{}", request.name, request.architecture,
                         elapsed.count(), result.log));
  }
  return result;
}

}  // namespace

std::string compiler_version() { return fmt::format("{}.{}", nvrtc().major, nvrtc().minor); }
std::string compiler_file() { return nvrtc().file; }

std::vector<int> compiler_capabilities() {
  int count = 0;
  nvrtc().nvrtcGetNumSupportedArchs(&count);
  std::vector<int> capabilities(count);
  nvrtc().nvrtcGetSupportedArchs(capabilities.data());
  return capabilities;
}

compile_result compile(const compile_request& request) {
  if (request.source.find("GX_MAY_SPILL") == std::string::npos) return compile_once(request, false);
  // Nothing tells what the driver will make of PTX.
  if (!gives_ptx(request)) {
    if (compile_result first = compile_once(request, false); !reports_spills(first.log))
      return first;
  }
  return compile_once(request, true);
}

std::string cache_key(const compile_request& request) {
  return fmt::format("NVRTC {} {}\n{}", compiler_version(), fmt::join(options_for(request), " "),
                     request.source);
}

std::string load_or_compile(const compile_request& request) {
  const disk_cache& cache = default_disk_cache();
  const std::string key = cache_key(request);
  if (std::optional<std::string> image = cache.find(key)) {
    counters.disk_cache_hits.add();
    if (is_logged(log_topic::compile))
      log_line(fmt::format("found {} in the disk cache", request.name));
    return std::move(*image);
  }
  std::string image = compile(request).image;
  cache.insert(key, image);
  return image;
}

}  // namespace gx::detail::jit
