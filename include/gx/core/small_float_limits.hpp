// std::numeric_limits for the floating-point types narrower than float.
#pragma once

#include <gx/core/small_floats.hpp>

#include <bit>
#include <limits>

template <class Format>
// NOLINTNEXTLINE(bugprone-std-namespace-modification): a specialisation that the standard allows
class std::numeric_limits<gx::detail::small_float<Format>> {
  using type = gx::detail::small_float<Format>;

  static constexpr int bias = Format::bias;
  static constexpr int fraction_bits = Format::mantissa_bits;

  static constexpr type from_code(unsigned code) {
    return std::bit_cast<type>(static_cast<typename Format::bits>(code));
  }
  static constexpr type power_of_two(int exponent) {
    return from_code(unsigned(bias + exponent) << fraction_bits);
  }
  static constexpr int decimal_digits(int bits) { return bits * 30103 / 100000; }

 public:
  // NOLINTBEGIN(readability-identifier-naming)
  static constexpr bool is_specialized = true, is_signed = true, is_bounded = true;
  static constexpr bool is_integer = false, is_exact = false, is_modulo = false, is_iec559 = false;
  static constexpr bool traps = false, tinyness_before = false, has_denorm_loss = false;
  static constexpr bool has_quiet_NaN = true, has_signaling_NaN = false;
  static constexpr bool has_infinity = Format::largest_finite + 1 < Format::not_a_number;
  static constexpr float_denorm_style has_denorm = denorm_present;
  static constexpr float_round_style round_style = round_to_nearest;
  static constexpr int radix = 2;
  static constexpr int digits = fraction_bits + 1;
  static constexpr int digits10 = decimal_digits(fraction_bits);
  static constexpr int max_digits10 = decimal_digits(digits) + 2;
  static constexpr int min_exponent = 2 - bias;
  static constexpr int max_exponent = int(Format::largest_finite >> fraction_bits) - bias + 1;
  static constexpr int min_exponent10 = -decimal_digits(bias - 1);
  static constexpr int max_exponent10 = decimal_digits(max_exponent);

  static constexpr type min() noexcept { return power_of_two(1 - bias); }
  static constexpr type denorm_min() noexcept { return from_code(1); }
  static constexpr type max() noexcept { return from_code(Format::largest_finite); }
  static constexpr type lowest() noexcept {
    return from_code(1U << Format::sign_bit | Format::largest_finite);
  }
  static constexpr type epsilon() noexcept { return power_of_two(-fraction_bits); }
  static constexpr type round_error() noexcept { return power_of_two(-1); }
  static constexpr type infinity() noexcept {
    return from_code(has_infinity ? Format::largest_finite + 1 : 0);
  }
  static constexpr type quiet_NaN() noexcept { return from_code(Format::not_a_number); }
  static constexpr type signaling_NaN() noexcept { return quiet_NaN(); }
  // NOLINTEND(readability-identifier-naming)
};
