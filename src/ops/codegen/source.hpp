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
};

// One translation unit that includes nothing, with each header and each distinct kernel once.
std::string assemble(std::span<const kernel_source> kernels);

// The text of a header that was embedded when gx was built, by the path it is included with.
std::string_view embedded_header(std::string_view path);

}  // namespace gx::detail::ops
