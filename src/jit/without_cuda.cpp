// Takes the place of the compiler and the driver in a build made without the CUDA toolkit.
#include <gx/core/error.hpp>

#include "jit/compiler.hpp"
#include "jit/gpu.hpp"
#include "jit/toolkit.hpp"

namespace gx::detail::jit {
namespace {

constexpr const char* reason = "gx was built without the CUDA toolkit";

}  // namespace

std::string compiler_version() { throw compile_error(reason); }
std::string compiler_file() { throw compile_error(reason); }
std::vector<int> compiler_capabilities() { throw compile_error(reason); }
compile_result compile(const compile_request& /*request*/) { throw compile_error(reason); }
std::string cache_key(const compile_request& /*request*/) { throw compile_error(reason); }
std::string load_or_compile(const compile_request& /*request*/) { throw compile_error(reason); }

void* open_toolkit_library(std::string_view /*name*/,
                           const std::vector<toolkit_library>& /*versions*/) {
  throw device_error(reason);
}

bool is_device_only(const void* /*pointer*/) { return false; }
bool is_shareable(const void* /*pointer*/) { return true; }
std::string describe_driver() { throw device_error(reason); }
int gpu::count() { return 0; }
gpu& gpu::open(int /*ordinal*/) { throw device_error(reason); }

}  // namespace gx::detail::jit
