// The table of primitive reductions. Each row has a reducer of its name in reducers.hpp, and the
// public reductions are formulas over these.
#pragma once

#include <gx/core/dtype.hpp>

// name, values in its state, whether it finds an index
#define GX_REDUCTIONS(X)    \
  X(sum, 1, false)          \
  X(prod, 1, false)         \
  X(recurrence, 2, false)   \
  X(min, 1, false)          \
  X(max, 1, false)          \
  X(argmin, 2, true)        \
  X(argmax, 2, true)        \
  X(deviations, 3, false)   \
  X(norm, 3, false)         \
  X(exponentials, 2, false) \
  X(normaliser, 2, false)

namespace gx::detail {

#define GX_ROW(name, ...) name,
enum class reduction : std::uint8_t { GX_REDUCTIONS(GX_ROW) };
#undef GX_ROW

struct reduction_properties {
  std::string_view name;
  int state_values;
  bool finds_index;
};

#define GX_ROW(name, ...) reduction_properties{#name, __VA_ARGS__},
inline constexpr std::array reduction_table{GX_REDUCTIONS(GX_ROW)};
#undef GX_ROW
#undef GX_REDUCTIONS

constexpr const reduction_properties& properties_of(reduction kind) {
  return reduction_table[std::size_t(kind)];
}

// Bit i stands for axis i.
using axis_set = unsigned;

constexpr bool contains(axis_set axes, int axis) { return (axes >> axis & 1U) != 0; }

}  // namespace gx::detail
