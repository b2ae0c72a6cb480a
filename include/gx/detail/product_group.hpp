// Many independent products as one launch.
#pragma once

#include <gx/detail/blas_arguments.hpp>

namespace gx::detail {

struct grouped_product {
  window left, right, result;
};

// result = alpha * left * right + beta * result for each member, from the old values of all. Their
// shapes agree, and no result is empty.
void multiply_group(std::string_view name, const blas::coefficient& alpha,
                    std::vector<grouped_product> members, const blas::coefficient& beta);

}  // namespace gx::detail
