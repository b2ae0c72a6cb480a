// NumPy's .npy format. Errors give only the cause: the caller knows the file's name.
#pragma once

#include <gx/detail/window.hpp>

#include "io/file_contents.hpp"

namespace gx::detail::npy {

inline constexpr int first_byte = 0x93;

window read(std::istream& file, dtype type, int rank);
file_contents format(const window& source);

}  // namespace gx::detail::npy
