// Products on the CPU, through the system's BLAS.
#pragma once

#include <functional>

#include "host/interpreter.hpp"

namespace gx::detail::host {

// Along each axis, of what the BLAS cannot read or write where it lies.
inline constexpr index_t panel_extent = 1024;

using epilogue_function = std::function<void(const region& where, const strided_matrix& sums)>;

// Computes the step's product a region at a time, and hands each region to the epilogue.
void run_product(const fusion::step& work, const bindings& bound,
                 const epilogue_function& epilogue);

}  // namespace gx::detail::host
