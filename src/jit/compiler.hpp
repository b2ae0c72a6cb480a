// CUDA C++ to machine code, through NVRTC and the disk cache.
#pragma once

#include <string>
#include <vector>

namespace gx::detail::jit {

struct compile_request {
  std::string name;  // for messages
  std::string source;
  // "sm_90a" gives a cubin. "compute_80" gives PTX, which the driver finishes for a newer GPU.
  std::string architecture;
};

struct compile_result {
  std::string image;
  std::string log;  // with ptxas's count of registers and spills
};

// Such as "13.0". These throw compile_error if there is no NVRTC.
std::string compiler_version();
std::string compiler_file();
// The capabilities that it compiles for: 90 for sm_90.
std::vector<int> compiler_capabilities();
// A source that mentions the macro GX_MAY_SPILL gets it defined, unless it is known to spill no
// registers without it.
compile_result compile(const compile_request& request);

// Everything that the image depends on.
std::string cache_key(const compile_request& request);

// The image, from the disk cache if it is there.
std::string load_or_compile(const compile_request& request);

}  // namespace gx::detail::jit
