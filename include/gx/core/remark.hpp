// Formulas that read as one thing and mean another. They keep their meaning, but the compiler warns
// of them, and explain repeats the warning.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

// Macros, because an attribute takes only a literal.
#define GX_CHAINED_COMPARISON "a < x < b compares the bool (a < x) with b: write a < x && x < b"
#define GX_IMPLICIT_AXIS                                                                        \
  "take and roll use axis 0 where NumPy flattens the array: name the axis, as in gx::axis(0), " \
  "or reshape to a vector"
#define GX_WIDENED_BY_SCALAR                                                                   \
  "a scalar made bool or integer elements double, and that widens the narrower floats beside " \
  "them: write gx::cast<T>(mask) first"

namespace gx::detail {

enum class remark : std::uint8_t { chained_comparison, implicit_axis, widened_by_scalar };

inline constexpr std::array<std::string_view, 3> remark_texts{
    GX_CHAINED_COMPARISON, GX_IMPLICIT_AXIS, GX_WIDENED_BY_SCALAR};

}  // namespace gx::detail
