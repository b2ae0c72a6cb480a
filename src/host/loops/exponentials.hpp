// Functions that the compiler can turn into vector code, as it cannot the C library's.
// Those of floats work in double, so that their one real error is the last rounding.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

namespace gx::detail::host::vectorised {

// exp(x) is power * (1 + rest).
struct exponential {
  double power, rest;

  explicit exponential(double x) {
    constexpr double limit = 200;         // Far past the range of float. NaN passes.
    constexpr double rounder = 0x1.8p52;  // leaves the nearest integer in the low bits
    x = x < -limit ? -limit : x;
    x = x > limit ? limit : x;
    const double rounded = x * 1.4426950408889634 + rounder;
    const double r = x - (rounded - rounder) * 0.6931471805599453;
    power = std::bit_cast<double>((std::bit_cast<std::uint64_t>(rounded) + 1023) << 52);
    // Taylor's series, in pairs of terms to shorten the chain.
    const double r2 = r * r;
    rest =
        r + r2 * (1. / 2 + r * (1. / 6) +
                  r2 * (1. / 24 + r * (1. / 120) +
                        r2 * (1. / 720 + r * (1. / 5040) + r2 * (1. / 40320 + r * (1. / 362880)))));
  }

  double value() const { return power + power * rest; }
};

inline float exp(float x) { return float(exponential(x).value()); }

// The first has few enough bits for its product with an exponent to be exact.
inline constexpr double most_of_ln2 = 0x1.62e42feep-1, rest_of_ln2 = 0x1.a39ef35793c76p-33;

// The same within one last place of a double, up to a magnitude of `limit`.
struct precise_exponential {
  static constexpr double limit = 708;
  double power, rest;

  explicit precise_exponential(double x) {
    constexpr double rounder = 0x1.8p52;
    const double rounded = x * 1.4426950408889634 + rounder, whole = rounded - rounder;
    const double r = x - whole * most_of_ln2 - whole * rest_of_ln2, r2 = r * r, r4 = r2 * r2;
    const double low = 1. / 2 + r * (1. / 6) + r2 * (1. / 24 + r * (1. / 120));
    const double middle = 1. / 720 + r * (1. / 5040) + r2 * (1. / 40320 + r * (1. / 362880));
    const double high =
        1. / 3628800 + r * (1. / 39916800) + r2 * (1. / 479001600 + r * (1. / 6227020800));
    power = std::bit_cast<double>((std::bit_cast<std::uint64_t>(rounded) + 1023) << 52);
    rest = r + r2 * (low + r4 * (middle + r4 * high));
  }

  double value() const { return power * (1 + rest); }
};

// For the terms of a sum of doubles, so x is not positive. It is 0 where it would be subnormal.
inline double exp_of_negative(double x) {
  const double value = precise_exponential(x).value();
  return x < -precise_exponential::limit ? 0 : value;
}

inline float sigmoid(float x) { return 1 / (1 + exp(-x)); }

inline float silu(float x) { return x / (1 + exp(-x)); }

inline float tanh(float x) {
  const exponential twice(2.0 * std::abs(x));
  const double less_one = twice.power - 1 + twice.power * twice.rest;
  return std::copysign(float(less_one / (less_one + 2)), x);
}

}  // namespace gx::detail::host::vectorised
