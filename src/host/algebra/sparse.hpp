// Sparse products on the CPU.
#pragma once

#include "host/algebra/product.hpp"

namespace gx::detail::host {

// Computes some rows of the step's sparse product at a time, and hands them to the epilogue.
void run_sparse_product(const fusion::step& work, const bindings& bound,
                        const epilogue_function& epilogue);

}  // namespace gx::detail::host
