// A kernel's source: the skeletons that it needs, and the few lines generated for it.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace gx::detail::ops {

struct kernel_source {
  std::string name;
  std::vector<std::string_view> headers;
  std::string body;  // equal bodies are the same kernel
  // The parts of that which a kernel needs to call this one.
  std::string functions, definitions;
  int shared_bytes = 0;        // to which a launch may add
  bool takes_a_place = false;  // see block_place in basics.cuh
};

// One translation unit that includes nothing, with each header and each distinct kernel once.
std::string assemble(std::span<const kernel_source> kernels);

// The text of a header that was embedded when gx was built, by the path it is included with.
std::string_view embedded_header(std::string_view path);

}  // namespace gx::detail::ops
