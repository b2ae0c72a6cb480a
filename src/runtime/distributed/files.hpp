// What the file formats need in order to move only each rank's part.
#pragma once

#include <gx/detail/window.hpp>

#include <filesystem>
#include <functional>

namespace gx::detail {

// Whether a new tensor of the current context would be split.
bool would_be_split(dtype type, const shape& extents);

// Gives the elements with these places in row-major order.
using part_reader = std::function<std::vector<std::byte>(index_t first, index_t count)>;

// Throws io_error on every rank if `read` fails on any. A column-major file has its axes in
// reverse.
window read_by_parts(dtype type, const shape& extents, bool is_reversed, const part_reader& read);

// The header, and then the elements of a split tensor in row-major order. As with replace_file, a
// failure on any rank leaves the old file, and then this throws io_error on all.
void replace_file_by_parts(const std::filesystem::path& path, std::string_view header,
                           const window& source);

}  // namespace gx::detail
