// Sharing memory and streams with other libraries.
#pragma once

#include <gx/detail/window.hpp>

#include <functional>

namespace gx::detail {

// As wrap_memory. `owner` goes when the last view has gone, and gx's work on the memory is done.
window adopt_memory(const void* pointer, dtype type, const layout& where,
                    std::shared_ptr<void> owner);

// Returns once gx's work on the elements is done.
void wait_for(const window& elements);

// Calls `work` with the CUDA context of `elements` current, and with the stream on which gx would
// compute with them. The ordinal is -1 on the host.
void on_device_of(const window& elements,
                  const std::function<void(int ordinal, void* stream)>& work);

// The first of the CUDA toolkit's libraries with that name that loads, or null.
void* open_toolkit_library(const char* file, int cuda_major);

}  // namespace gx::detail
