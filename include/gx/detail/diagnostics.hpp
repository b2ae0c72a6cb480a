// What gx-info prints and does.
#pragma once

#include <cstddef>
#include <string>

namespace gx::detail {

std::string describe_system();

// Removes gx's own entries and nothing else. Returns how many.
std::size_t clear_disk_cache();

}  // namespace gx::detail
