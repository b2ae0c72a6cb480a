// Writing a file so that a reader sees the old one or the whole new one.
#pragma once

#include <filesystem>
#include <initializer_list>
#include <string_view>

namespace gx::detail {

// Writes beside `path` and renames. On failure, throws std::system_error and leaves nothing behind.
// `durable` also waits for the disk, so that a crash of the machine cannot lose both files.
void replace_file(const std::filesystem::path& path, std::initializer_list<std::string_view> parts,
                  bool durable);

}  // namespace gx::detail
