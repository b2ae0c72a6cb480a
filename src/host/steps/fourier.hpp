// Fourier transforms on the CPU.
#pragma once

#include "core/fourier.hpp"

namespace gx::detail::host {

void run_fourier(const fourier_shape& sizes, void* source, void* result);

}  // namespace gx::detail::host
