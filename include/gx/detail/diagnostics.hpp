// What gx-info prints and does.
#pragma once

#include <cstddef>
#include <string>

namespace gx::detail {

struct system_description {
  std::string text;
  bool has_device = false;  // Whether programs would find something to run on.
};

system_description describe_system();

// Removes gx's own entries and nothing else. Returns how many.
std::size_t clear_disk_cache();

// What the cost model expects of all the work that has been given to GPUs so far.
double estimated_seconds();

}  // namespace gx::detail
