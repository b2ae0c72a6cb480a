#include "ops/codegen/source.hpp"

#include <set>

namespace gx::detail::ops {
namespace {

// Standard headers are only ever included for the host, so their lines stay as they are.
std::string_view included_path(std::string_view line) {
  constexpr std::string_view directive = "#include ";
  if (!line.starts_with("#include <gx/") && !line.starts_with("#include \"")) return {};
  return line.substr(directive.size() + 1, line.find_last_of(">\"") - directive.size() - 1);
}

void expand(std::string_view path, std::set<std::string_view>& seen, std::string& out) {
  if (!seen.insert(path).second) return;
  for (std::string_view text = embedded_header(path); !text.empty();) {
    const std::string_view line = text.substr(0, text.find('\n') + 1);
    text.remove_prefix(line.size());
    if (const std::string_view included = included_path(line); !included.empty()) {
      expand(included, seen, out);
    } else if (!line.starts_with("#pragma once")) {
      out += line;
    }
  }
}

}  // namespace

std::string assemble(std::span<const kernel_source> kernels) {
  std::string text;
  std::set<std::string_view> seen;
  for (const kernel_source& kernel : kernels) {
    for (const std::string_view header : kernel.headers) expand(header, seen, text);
  }
  for (const kernel_source& kernel : kernels) {
    if (seen.insert(kernel.name).second) text += kernel.body;
  }
  return text;
}

}  // namespace gx::detail::ops
