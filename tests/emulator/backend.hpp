// A device that runs the generated kernels on the CPU, so that they are tested without a GPU.
#pragma once

#include "runtime/backends/backend.hpp"

namespace gx::testing {

// For options.older_architecture. It has no wgmma.
std::unique_ptr<detail::backend> make_emulated_backend(detail::backend_options options);
// This one only compiles them with NVRTC, and computes as the host does.
std::unique_ptr<detail::backend> make_compiling_backend(detail::backend_options options);

}  // namespace gx::testing
