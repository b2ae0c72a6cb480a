// wgmma as a generated function, because its operands are too many to write out for each type and
// width.
#pragma once

#include <gx/core/dtype.hpp>

#include <string>

namespace gx::detail::ops {

struct wgmma_form {
  dtype left, right;
  int columns;
  std::string_view partial = "float";  // what it sums in; uint32 for pairs of float16
  // Whether the depth is an operand's outer axis, which only 2-byte elements allow.
  bool transposes_left = false, transposes_right = false;
  bool left_is_in_registers = false;
};

// The static member name(sums, left, right, add). The operands are descriptors, or four words.
std::string wgmma_function(std::string_view name, const wgmma_form& form);

}  // namespace gx::detail::ops
