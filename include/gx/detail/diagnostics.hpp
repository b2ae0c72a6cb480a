// What gx-info prints and does.
#pragma once

#include <cstddef>
#include <iosfwd>
#include <string>

namespace gx::detail {

struct system_description {
  std::string text;
  bool has_device = false;  // Whether programs would find something to run on.
};

system_description describe_system();

// Times a few formulas in the current context, and prints a table in Markdown.
void report_speed(std::ostream& out);

// Removes gx's own entries and nothing else. Returns how many.
std::size_t clear_disk_cache();

// What the cost model expects of all the work that has been given to GPUs so far.
double estimated_seconds();

}  // namespace gx::detail
