// std::numeric_limits for the floating-point types narrower than float.
#pragma once

#include <gx/core/small_floats.hpp>

#include <limits>

template <class Format>
// NOLINTNEXTLINE(bugprone-std-namespace-modification): a specialisation that the standard allows
class std::numeric_limits<gx::detail::small_float<Format>> {
  using type = gx::detail::small_float<Format>;

  static type from_code(unsigned code) {
    return gx::detail::bit_cast<type>(static_cast<typename Format::bits>(code));
  }

 public:
  static constexpr bool is_specialized = true;
  static constexpr bool is_signed = true;
  static constexpr bool is_integer = false;
  static constexpr bool has_quiet_NaN = true;  // NOLINT(readability-identifier-naming)
  static constexpr bool has_infinity = Format::largest_finite + 1 < Format::not_a_number;
  static constexpr int radix = 2;
  static constexpr int digits = Format::mantissa_bits + 1;

  static type min() { return from_code(1U << Format::mantissa_bits); }
  static type denorm_min() { return from_code(1); }
  static type max() { return from_code(Format::largest_finite); }
  static type lowest() { return -static_cast<float>(max()); }
  static type epsilon() { return 1.0F / (1U << Format::mantissa_bits); }
  static type infinity() { return from_code(has_infinity ? Format::largest_finite + 1 : 0); }
  static type quiet_NaN() {  // NOLINT(readability-identifier-naming)
    return from_code(Format::not_a_number);
  }
};
