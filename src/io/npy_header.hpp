// The part of a .npy file before its elements.
#pragma once

#include <gx/core/dtype.hpp>
#include <gx/core/shape.hpp>

#include <iosfwd>
#include <vector>

namespace gx::detail::npy {

struct header {
  char kind = 'f';  // as in NumPy: b, i, u, f, c, or V for bytes of no stated type
  int element_bytes = 0;
  bool big_endian = false;
  bool names_an_order = false;  // with < or >
  bool fortran_order = false;
  std::vector<index_t> extents;
  std::optional<dtype> small_float;  // of the kind V, where another format names it

  // Such as "<f8".
  std::string description() const;
};

[[noreturn]] void refuse_other_file();

// Versions 1 to 3. Throws io_error with the cause, to which the caller adds the file's name.
header read_header(std::istream& file);

std::string format_header(const header& described);

}  // namespace gx::detail::npy
