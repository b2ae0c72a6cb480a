// Functions that become vector code for their usual arguments, and leave the rest to the C library.
#pragma once

#include <gx/core/complex_functions.hpp>

#include <bit>
#include <cmath>
#include <cstdint>

namespace gx::detail::host::vectorised {

template <bool IsCosine>
struct sine {
  using operand = float;
  static bool is_usual(float x) { return std::abs(x) < 0x1p20F; }
  static float rare(float x) { return IsCosine ? std::cos(x) : std::sin(x); }

  float operator()(float x) const {
    constexpr double rounder = 0x1.8p52, shift = IsCosine ? 0.5 : 0;
    // The first has few enough bits for its product to be exact.
    constexpr double most_of_pi = 0x1.921fb544p1, rest_of_pi = 0x1.0b4611a626331p-33;
    const double rounded = (x * 0.3183098861837907 + shift) + rounder;
    const double half_turns = (rounded - rounder) - shift;
    const double r = x - half_turns * most_of_pi - half_turns * rest_of_pi;
    const double r2 = r * r, r4 = r2 * r2;
    const double high =
        1. / 362880 - r2 * (1. / 39916800) + r4 * (1. / 6227020800 - r2 * (1. / 1307674368000));
    const double value = r * (1 - r2 * (1. / 6) + r4 * (1. / 120 - r2 * (1. / 5040) + r4 * high));
    return float(std::bit_cast<double>(std::bit_cast<std::uint64_t>(value) ^
                                       std::bit_cast<std::uint64_t>(rounded) << 63));
  }
};

struct logarithm {
  using operand = float;
  static bool is_usual(float x) { return std::bit_cast<std::uint32_t>(x) - 0x800000 < 0x7f000000; }
  static float rare(float x) { return std::log(x); }

  float operator()(float x) const {
    constexpr std::int32_t root_of_half = 0x3f3504f3;
    const std::int32_t bits = std::bit_cast<std::int32_t>(x),
                       exponent = (bits - root_of_half) >> 23;
    const double near_one = std::bit_cast<float>(bits - exponent * (1 << 23));
    // The series of 2 atanh(s).
    const double s = (near_one - 1) / (near_one + 1), s2 = s * s, s4 = s2 * s2;
    return float(
        exponent * 0.6931471805599453 +
        s * (2 + s2 * (2. / 3) + s4 * (2. / 5 + s2 * (2. / 7) + s4 * (2. / 9 + s2 * (2. / 11)))));
  }
};

template <class T>
struct modulus {
  using operand = math::complex<T>;
  static double square(operand z) { return double(z.real) * z.real + double(z.imag) * z.imag; }
  static bool is_usual(operand z) { return square(z) > 0x1p-900 && square(z) < 0x1p900; }
  static T rare(operand z) { return math::abs(z); }

  T operator()(operand z) const { return T(std::sqrt(square(z))); }
};

}  // namespace gx::detail::host::vectorised
