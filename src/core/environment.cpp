#include "core/environment.hpp"

#include <gx/core/error.hpp>

#include <fmt/format.h>

#include <cstdio>
#include <cstdlib>
#include <sstream>

namespace gx::detail {

std::optional<std::string> environment_variable(const char* name) {
  const char* const value = std::getenv(name);
  return value == nullptr || *value == '\0' ? std::nullopt : std::optional<std::string>(value);
}

void throw_bad_variable(std::string_view name, std::string_view value, std::string_view choices) {
  throw argument_error(fmt::format("{}: \"{}\" is not understood; use {}", name, value, choices));
}

bool is_logged(log_topic topic) {
  static const unsigned topics = [] {
    unsigned mask = 0;
    std::istringstream list(environment_variable("GX_LOG").value_or(""));
    for (std::string name; std::getline(list >> std::ws, name, ',');) {
      if (name != "plan" && name != "compile")
        throw_bad_variable("GX_LOG", name, "plan, compile or both");
      mask |= 1U << int(name == "plan" ? log_topic::plan : log_topic::compile);
    }
    return mask;
  }();
  return (topics >> int(topic) & 1U) != 0;
}

void log_line(std::string_view message) {
  std::fputs(fmt::format("gx: {}\n", message).c_str(), stderr);
}

}  // namespace gx::detail
