// Many independent products as one launch.
#pragma once

#include <gx/core/host_value.hpp>
#include <gx/detail/window.hpp>

#include <vector>

namespace gx::detail {

struct grouped_product {
  window left, right, result;
};

struct group_coefficient {
  host_value value;  // Its type counts for one on the device too.
  bool is_zero = false;
  window on_device;  // if it has an owner
};

// result = alpha * left * right + beta * result for each member, from the old values of all. Their
// shapes agree, and no result is empty.
void multiply_group(std::string_view name, const group_coefficient& alpha,
                    std::vector<grouped_product> members, const group_coefficient& beta);

}  // namespace gx::detail
