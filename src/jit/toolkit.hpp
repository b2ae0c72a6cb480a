// Finding and loading the CUDA toolkit's libraries, whether apt, pip or conda put them there.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace gx::detail::jit {

// A library as one version of CUDA has it.
struct toolkit_library {
  int cuda_major = 0;
  std::string file;
  std::vector<std::string> dependencies;  // in the order in which they can load
};

// The first that loads and that the driver can run. A better place counts for more than an earlier
// place in the list. Throws device_error, with the reasons.
void* open_toolkit_library(std::string_view name, const std::vector<toolkit_library>& versions);

// The file behind a handle of dlopen's.
std::filesystem::path path_of_library(void* library);

}  // namespace gx::detail::jit
