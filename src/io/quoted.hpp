// Text from a file, as an error may show it.
#pragma once

#include <string>
#include <string_view>

namespace gx::detail {

// Short, and with nothing but printable ASCII.
inline std::string quoted(std::string_view word) {
  constexpr std::size_t longest = 40;
  std::string shown = "'";
  bool hides_bytes = false;
  for (const char letter : word.substr(0, longest)) {
    const bool is_printable = letter >= ' ' && letter <= '~';
    shown += is_printable ? letter : '?';
    hides_bytes |= !is_printable;
  }
  shown += word.size() > longest ? "...'" : "'";
  if (hides_bytes)
    shown +=
        " (? stands for a control character or part of a non-ASCII one, such as a no-break space)";
  return shown;
}

}  // namespace gx::detail
