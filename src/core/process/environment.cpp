#include "core/process/environment.hpp"

#include <gx/core/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <sstream>

namespace gx::detail {
namespace {

// With a bit for each.
unsigned logged_topics() {
  unsigned mask = 0;
  std::istringstream list(environment_variable("GX_LOG").value_or(""));
  for (std::string name; std::getline(list >> std::ws, name, ',');) {
    constexpr std::array<std::string_view, 3> names{"plan", "compile", "ir"};
    const auto* const found = std::find(names.begin(), names.end(), name);
    if (found == names.end()) throw_bad_variable("GX_LOG", name, "plan, compile, ir or several");
    mask |= 1U << (found - names.begin());
  }
  return mask;
}

}  // namespace

std::optional<std::string> environment_variable(const char* name) {
  const char* const value = std::getenv(name);
  return value == nullptr || *value == '\0' ? std::nullopt : std::optional<std::string>(value);
}

void throw_bad_variable(std::string_view name, std::string_view value, std::string_view choices) {
  throw argument_error(fmt::format("{}: \"{}\" is not understood; use {}", name, value, choices));
}

// Threads race to read the variable. The drop-in has this file too, and there a static's lock could
// be held in a forked child.
bool is_logged(log_topic topic) {
  constexpr unsigned unread = ~0U;
  static constinit std::atomic<unsigned> topics = unread;
  if (topics == unread) topics = logged_topics();
  return (topics >> int(topic) & 1U) != 0;
}

void log_line(std::string_view message) {
  std::fputs(fmt::format("gx: {}\n", message).c_str(), stderr);
}

}  // namespace gx::detail
