// NumPy's .npy format. Errors give only the cause: the caller knows the file's name.
#pragma once

#include <gx/detail/window.hpp>

#include "io/file_contents.hpp"
#include "io/npy_header.hpp"

namespace gx::detail::npy {

inline constexpr int first_byte = 0x93;

window read(std::istream& file, dtype type, int rank);
// bfloat16 and fp8, which NumPy lacks, become float.
file_contents format(const window& source);
void save(const std::string& path, const window& source);

// For other formats whose elements are stored alike.
header header_for(dtype type, std::vector<index_t> extents);
shape checked_shape(const header& described, int rank);
window read_elements(std::istream& file, const header& described, dtype type, int rank);

}  // namespace gx::detail::npy
