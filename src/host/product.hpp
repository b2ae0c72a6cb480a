// Steps with a product on the CPU: CBLAS, and then the epilogue.
#pragma once

#include "host/interpreter.hpp"

namespace gx::detail::host {

void run_product(const interpreter& epilogue, const bindings& bound);

}  // namespace gx::detail::host
