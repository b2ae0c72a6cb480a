// The kinds of parameter in the BLAS. Each has a type in Fortran and one in C, and `read` turns
// either into the argument of gx's pointer form.
#pragma once

#include <gx/blas.hpp>

namespace gx::detail::drop_in {

template <class T>
struct value {
  using fortran = const T*;
  // CBLAS passes complex numbers by address.
  using c = std::conditional_t<is_std_complex<T>, const T*, T>;

  static T read(const T* given) { return *given; }
  static T read(T given) { return given; }
};

template <class T>
struct array {
  using fortran = T*;
  using c = T*;

  static T* read(T* given) { return given; }
};

using integer = value<int>;
template <class T>
using in = array<const T>;
template <class T>
using out = array<T>;

// A letter in either case, or one of CBLAS's consecutive numbers. Anything else becomes a value
// that the enumeration lacks, which the routine's checks then report.
template <class Enumeration, int First, char... Letters>
struct option {
  using fortran = const char*;
  using c = int;

  // In the order of CBLAS's numbers.
  static constexpr std::array letters{Letters...};

  static Enumeration read(int number) {
    if (number < First || number >= First + int(letters.size())) return Enumeration(0xff);
    // CBLAS counts upper before lower.
    return Enumeration(std::is_same_v<Enumeration, triangle_part> ? First + 1 - number
                                                                  : number - First);
  }
  static Enumeration read(const char* letter) {
    int number = First;
    for (const char known : letters) {
      if ((*letter & ~0x20) == known) break;
      ++number;
    }
    return read(number);
  }
};

using order = option<storage_order, 101, 'R', 'C'>;
using transposes = option<op, 111, 'N', 'T', 'C'>;
using part = option<triangle_part, 121, 'U', 'L'>;
using diagonal = option<diagonal_kind, 131, 'N', 'U'>;
using side = option<matrix_side, 141, 'L', 'R'>;

}  // namespace gx::detail::drop_in
