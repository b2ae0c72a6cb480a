// Environment variables, and the log that one of them turns on.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace gx::detail {

// An empty variable counts as unset.
std::optional<std::string> environment_variable(const char* name);

[[noreturn]] void throw_bad_variable(std::string_view name, std::string_view value,
                                     std::string_view choices);

enum class log_topic { plan, compile, ir };

// Whether GX_LOG names the topic.
bool is_logged(log_topic topic);
// To stderr, in one write.
void log_line(std::string_view message);

// A singleton that is never destroyed, so that destructors of static objects may still use it.
#pragma GCC diagnostic push
#if __GNUC__ >= 13  // It takes the result for a reference into a temporary argument.
#pragma GCC diagnostic ignored "-Wdangling-reference"
#endif
template <class T, class... Arguments>
T& immortal(Arguments&&... arguments) {
  return *new T(std::forward<Arguments>(arguments)...);
}
#pragma GCC diagnostic pop

}  // namespace gx::detail
