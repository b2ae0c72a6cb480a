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

// The checks and the wait of gx::mpi_data.
void ready_for_mpi(const window& elements);

// Calls `work` with the CUDA context of `elements` current, and with the stream on which gx would
// compute with them. The ordinal is -1 on the host.
void on_device_of(const window& elements,
                  const std::function<void(int ordinal, void* stream)>& work);

// A handle of dlopen's. Throws device_error if there is no cuSOLVER that the driver can run.
void* open_cusolver();

}  // namespace gx::detail
