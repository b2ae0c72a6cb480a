// A number from host code, on its way to a kernel's arguments.
#pragma once

#include <gx/core/dtype.hpp>

#include <cstddef>

namespace gx::detail {

// Copies share an identity, so the planner merges them without looking at the value.
struct host_value {
  alignas(8) std::array<std::byte, 16> bytes{};
  dtype type = dtype::float32;
  std::uint64_t identity = 0;
};

host_value make_host_value(dtype type, const void* value);

}  // namespace gx::detail
