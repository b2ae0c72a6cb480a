// The launch for a step without a product.
#pragma once

#include "ops/codegen/command.hpp"

namespace gx::detail::ops {

launch elementwise_launch(const fusion::plan& whole, const fusion::step& work);

}  // namespace gx::detail::ops
