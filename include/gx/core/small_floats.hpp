// The floating-point types narrower than float. They only store: arithmetic happens in float.
#pragma once

#include <gx/core/portable.hpp>

namespace gx {
namespace detail {
namespace isolated {

// A binary format, with conversions that round to nearest even. Codes exclude the sign bit.
template <class Bits, int MantissaBits, uint32 LargestFinite, uint32 Overflow>
struct float_format {
  using bits = Bits;
  static constexpr int mantissa_bits = MantissaBits;
  static constexpr int sign_bit = 8 * sizeof(Bits) - 1;
  static constexpr uint32 bias = (1U << (sign_bit - MantissaBits - 1)) - 1;
  static constexpr uint32 largest_finite = LargestFinite;
  static constexpr uint32 not_a_number = (1U << sign_bit) - 1;
  static constexpr int dropped_bits = 23 - MantissaBits;

  static GX_FUNCTION Bits encode(float value) {
    const uint32 sign = bit_cast<uint32>(value) >> 31 << sign_bit;
    const uint32 magnitude = bit_cast<uint32>(value) & 0x7fffffffU;
    if (magnitude > 0x7f800000U) return Bits(not_a_number);
    // Adding a number whose last place is the smallest subnormal makes the hardware round.
    constexpr uint32 anchor = (128 - bias + dropped_bits) << 23;
    const uint32 subnormal =
        bit_cast<uint32>(bit_cast<float>(magnitude) + bit_cast<float>(anchor)) - anchor;
    const uint32 to_even = (1U << (dropped_bits - 1)) - 1 + (magnitude >> dropped_bits & 1);
    const uint32 normal = (magnitude - ((127 - bias) << 23) + to_even) >> dropped_bits;
    const uint32 code = bias != 127 && magnitude < (128 - bias) << 23 ? subnormal : normal;
    return Bits(sign | (code > LargestFinite ? Overflow : code));
  }

  static GX_FUNCTION float decode(Bits stored) {
    if constexpr (bias == 127) {
      return bit_cast<float>(uint32(stored) << 16);
    } else {
      const uint32 code = stored & not_a_number;
      const float finite =
          bit_cast<float>(code << dropped_bits) * bit_cast<float>((254 - bias) << 23);
      const uint32 special = 0x7f800000U | code << dropped_bits;
      const uint32 magnitude = code > LargestFinite ? special : bit_cast<uint32>(finite);
      return bit_cast<float>(uint32(stored) >> sign_bit << 31 | magnitude);
    }
  }
};

using float16_format = float_format<uint16, 10, 0x7bff, 0x7c00>;
using bfloat16_format = float_format<uint16, 7, 0x7f7f, 0x7f80>;
using e4m3_format = float_format<uint8, 3, 0x7e, 0x7e>;
using e5m2_format = float_format<uint8, 2, 0x7b, 0x7b>;

// Rounds to odd, so that rounding the result again to fewer bits equals rounding once.
GX_FUNCTION float narrow_without_ties(double value) {
  const auto nearest = float(value);
  const double widened = nearest;
  if (!(widened < value || widened > value)) return nearest;
  const bool rounded_away = (widened > value) == (value > 0);
  return bit_cast<float>((bit_cast<uint32>(nearest) - uint32(rounded_away)) | 1U);
}

// Of all types, only the built-in numbers are no class and can be multiplied.
template <class T, bool = __is_class(T), class = T>
struct if_arithmetic {};
template <class T>
struct if_arithmetic<T, false, decltype(T(T() * T()))> {
  using type = T;
};

template <class Format>
struct small_float {
  typename Format::bits bits;

  small_float() = default;
  GX_FUNCTION small_float(float value) : bits(encode(value)) {}
  template <class Number, class = typename if_arithmetic<Number>::type>
  GX_FUNCTION small_float(Number value) : bits(encode(narrow_without_ties(double(value)))) {}

  GX_FUNCTION operator float() const {
#if GX_CUDA_ARCH
    if constexpr (is_same<Format, float16_format>) {
      float value;
      asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
      return value;
    }
#endif
    return Format::decode(bits);
  }

 private:
  static GX_FUNCTION typename Format::bits encode(float value) {
    [[maybe_unused]] uint16 code = 0;
#if GX_CUDA_ARCH
    if constexpr (is_same<Format, float16_format>) {
      asm("cvt.rn.f16.f32 %0, %1;" : "=h"(code) : "f"(value));
      return code;
    }
#endif
#if GX_CUDA_ARCH >= 800
    if constexpr (is_same<Format, bfloat16_format>) {
      uint32 pair;  // The instruction for a single value has a quarter of the rate.
      asm("cvt.rn.bf16x2.f32 %0, %1, 0f00000000;" : "=r"(pair) : "f"(value));
      return uint16(pair >> 16);
    }
#endif
#if GX_CUDA_ARCH >= 890
    if constexpr (is_same<Format, e4m3_format>) {
      asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %1;" : "=h"(code) : "f"(value));
      return uint8(code);
    } else if constexpr (is_same<Format, e5m2_format>) {
      asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %1;" : "=h"(code) : "f"(value));
      return uint8(code);
    }
#endif
    return Format::encode(value);
  }
};

}  // namespace isolated

template <class T>
inline constexpr bool is_small_float = false;
template <class Format>
inline constexpr bool is_small_float<small_float<Format>> = true;

}  // namespace detail

/// Bit-compatible with CUDA's types. Conversions to the two fp8 types saturate.
using float16 = detail::small_float<detail::float16_format>;
using bfloat16 = detail::small_float<detail::bfloat16_format>;
using fp8_e4m3 = detail::small_float<detail::e4m3_format>;
using fp8_e5m2 = detail::small_float<detail::e5m2_format>;

}  // namespace gx
