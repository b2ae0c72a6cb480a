// One function for each row of operations.hpp, on bool, integers, float and double. The device and
// the host compile this same text.
#pragma once

#include <gx/core/exponentials.hpp>
#include <gx/core/small_floats.hpp>

#ifndef __CUDACC__
#include <cmath>
#endif

namespace gx::detail::math {

#ifdef __CUDACC__
#define GX_MATH_LIBRARY
#else
#define GX_MATH_LIBRARY std
#endif

template <class T>
inline constexpr bool is_real = is_same<T, float> || is_same<T, double>;

template <class T>
inline constexpr bool lacks_sign = T(-1) > T(0);

template <class T>
GX_FUNCTION T not_a_number() {
  return T(bit_cast<float>(0x7fc00000U));
}

// Integers wrap, as in NumPy. Signed overflow is undefined, so they are computed unsigned.
template <class T>
GX_FUNCTION auto wrapping(T x) {
  if constexpr (is_real<T>) {
    return x;
  } else if constexpr (sizeof(T) == 8) {
    return uint64(x);
  } else {
    return uint32(int32(x));
  }
}

// clang-format off
#define GX_FROM_LIBRARY(name) \
  template <class T> GX_FUNCTION T name(T x) { return GX_MATH_LIBRARY::name(x); }
GX_FROM_LIBRARY(sqrt)  GX_FROM_LIBRARY(cbrt)  GX_FROM_LIBRARY(erf)   GX_FROM_LIBRARY(erfc)
GX_FROM_LIBRARY(exp2)  GX_FROM_LIBRARY(expm1)
GX_FROM_LIBRARY(log)   GX_FROM_LIBRARY(log2)  GX_FROM_LIBRARY(log10) GX_FROM_LIBRARY(log1p)
GX_FROM_LIBRARY(sin)   GX_FROM_LIBRARY(cos)   GX_FROM_LIBRARY(tan)
GX_FROM_LIBRARY(asin)  GX_FROM_LIBRARY(acos)  GX_FROM_LIBRARY(atan)
GX_FROM_LIBRARY(sinh)  GX_FROM_LIBRARY(cosh)
GX_FROM_LIBRARY(asinh) GX_FROM_LIBRARY(acosh) GX_FROM_LIBRARY(atanh)
#undef GX_FROM_LIBRARY

#define GX_ROUNDING(name, library_name)                            \
  template <class T> GX_FUNCTION T name(T x) {                     \
    if constexpr (is_real<T>) x = GX_MATH_LIBRARY::library_name(x); \
    return x;                                                      \
  }
GX_ROUNDING(floor, floor) GX_ROUNDING(ceil, ceil) GX_ROUNDING(trunc, trunc) GX_ROUNDING(round, rint)
#undef GX_ROUNDING

template <class T> GX_FUNCTION T add(T a, T b)      { return T(wrapping(a) + wrapping(b)); }
template <class T> GX_FUNCTION T subtract(T a, T b) { return T(wrapping(a) - wrapping(b)); }
template <class T> GX_FUNCTION T divide(T a, T b)   { return a / b; }
template <class T> GX_FUNCTION T negate(T x)        { return T(-wrapping(x)); }
template <class T> GX_FUNCTION T atan2(T y, T x)    { return GX_MATH_LIBRARY::atan2(y, x); }
template <class T> GX_FUNCTION T copysign(T a, T b) { return GX_MATH_LIBRARY::copysign(a, b); }
template <class T> GX_FUNCTION T nextafter(T a, T b) { return GX_MATH_LIBRARY::nextafter(a, b); }
template <class T> GX_FUNCTION T reciprocal(T x)    { return 1 / x; }

template <class T> GX_FUNCTION T bitwise_and(T a, T b) { return T(a & b); }
template <class T> GX_FUNCTION T bitwise_or(T a, T b)  { return T(a | b); }
template <class T> GX_FUNCTION T bitwise_xor(T a, T b) { return T(a ^ b); }
template <class T> GX_FUNCTION T bitwise_not(T x)      { return bitwise_xor(x, T(-1)); }

template <class T> GX_FUNCTION T hypot(T a, T b) {
  const T length = GX_MATH_LIBRARY::hypot(a, b);
#if GX_CUDA_ARCH
  // CUDA's errs by 2 ulp, which beside the largest double is infinity.
  if constexpr (is_same<T, double>) {
    if (::isinf(length) && ::fmin(::fabs(a), ::fabs(b)) < 0x1p996)
      return ::fmax(::fabs(a), ::fabs(b));
  }
#endif
  return length;
}

template <class T> GX_FUNCTION bool equal(T a, T b)         { return a == b; }
template <class T> GX_FUNCTION bool not_equal(T a, T b)     { return a != b; }
template <class T> GX_FUNCTION bool less(T a, T b)          { return a < b; }
template <class T> GX_FUNCTION bool less_equal(T a, T b)    { return a <= b; }
template <class T> GX_FUNCTION bool greater(T a, T b)       { return a > b; }
template <class T> GX_FUNCTION bool greater_equal(T a, T b) { return a >= b; }

GX_FUNCTION bool logical_and(bool a, bool b) { return a && b; }
GX_FUNCTION bool logical_or(bool a, bool b)  { return a || b; }
GX_FUNCTION bool logical_xor(bool a, bool b) { return a != b; }
GX_FUNCTION bool logical_not(bool x)         { return !x; }

template <class T> GX_FUNCTION T real(T x)       { return x; }
template <class T> GX_FUNCTION T imag(T /*x*/)   { return T(0); }
template <class T> GX_FUNCTION T conj(T x)       { return x; }
template <class T> GX_FUNCTION T where(bool condition, T a, T b) { return condition ? a : b; }
// clang-format on

template <class T>
GX_FUNCTION T mul(T a, T b) {
  const auto product = wrapping(a) * wrapping(b);
  return T(product);
}

template <class T>
GX_FUNCTION T square(T x) {
  return mul(x, x);
}

template <class T>
GX_FUNCTION T fma(T a, T b, T c) {
  if constexpr (is_real<T>) {
    return GX_MATH_LIBRARY::fma(a, b, c);
  } else {
    return add(mul(a, b), c);
  }
}

template <class T>
GX_FUNCTION T tanh(T x) {
  if constexpr (GX_CUDA_ARCH > 0 && is_same<T, double>) return branchless::tanh(x);
  return GX_MATH_LIBRARY::tanh(x);
}

template <class T>
GX_FUNCTION T exp(T x) {
  if constexpr (GX_CUDA_ARCH > 0 && is_same<T, double>) return branchless::exp(x);
  return GX_MATH_LIBRARY::exp(x);
}

template <class T>
GX_FUNCTION bool is_negative(T x) {
  if constexpr (lacks_sign<T>) {
    return false;
  } else {
    return x < T(0);
  }
}

template <class T>
GX_FUNCTION bool signbit(T x) {
  if constexpr (is_real<T>) x = copysign(T(1), x);
  return is_negative(x);
}

// As in NumPy, a count that is negative or as large as the width shifts every bit out.
template <class T>
GX_FUNCTION T shift_left(T x, T count) {
  return uint64(count) < 8 * sizeof(T) ? T(wrapping(x) << count) : T(0);
}

template <class T>
GX_FUNCTION T shift_right(T x, T count) {
  return uint64(count) < 8 * sizeof(T) ? T(x >> count) : T(is_negative(x) ? -1 : 0);
}

template <class T>
GX_FUNCTION T abs(T x) {
  if constexpr (is_real<T>) {
    return GX_MATH_LIBRARY::fabs(x);
  } else {
    return is_negative(x) ? negate(x) : x;
  }
}

template <class T>
GX_FUNCTION T sign(T x) {
  if (is_negative(x)) return T(-1);
  return x > T(0) ? T(1) : abs(x);  // 0 for either zero, and NaN for NaN
}

template <class T>
GX_FUNCTION bool isnan(T x) {
  return not_equal(x, x);
}

template <class T>
GX_FUNCTION bool isfinite(T x) {
  if constexpr (is_real<T>) {
    return GX_MATH_LIBRARY::isfinite(x);
  } else {
    return true;
  }
}

template <class T>
GX_FUNCTION bool isinf(T x) {
  return !isfinite(x) && !isnan(x);
}

template <class T>
GX_FUNCTION T maximum(T a, T b) {
#if GX_CUDA_ARCH >= 800
  if constexpr (is_same<T, float>) {
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
  }
#endif
  return a < b || isnan(b) ? b : a;
}

template <class T>
GX_FUNCTION T minimum(T a, T b) {
#if GX_CUDA_ARCH >= 800
  if constexpr (is_same<T, float>) {
    asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
  }
#endif
  return b < a || isnan(b) ? b : a;
}

template <class T>
GX_FUNCTION T clamp(T x, T low, T high) {
  return minimum(maximum(x, low), high);
}

// NaN is last in either direction. In this form a GPU needs no branch.
template <class T>
GX_FUNCTION bool sorts_before(T a, T b, bool descends) {
  return !(descends ? a <= b : b <= a) && !isnan(a);
}

template <class T>
GX_FUNCTION bool precedes(T a, T b) {
  return sorts_before(a, b, false);
}

template <class T>
GX_FUNCTION T logaddexp(T a, T b) {
  return maximum(a, b) + log1p(a == b ? T(1) : exp(-abs(a - b)));
}

// The result has the divisor's sign. An integer modulo zero is zero, as in NumPy.
template <class T>
GX_FUNCTION T mod(T a, T b) {
  T rest = 0;
  if constexpr (is_real<T>) {
    rest = GX_MATH_LIBRARY::fmod(a, b);
    if (rest == 0) return GX_MATH_LIBRARY::copysign(T(0), b);
  } else if (b != 0 && !(is_negative(b) && b == T(-1))) {
    rest = T(a % b);
  }
  return rest != 0 && is_negative(rest) != is_negative(b) ? T(rest + b) : rest;
}

// The quotient that goes with mod. An integer divided by zero is zero, as in NumPy.
template <class T>
GX_FUNCTION T floor_divide(T a, T b) {
  if constexpr (is_real<T>) {
    if (b == 0) return a / b;
    // Taking the remainder away first keeps a quotient just below a whole number from rounding up.
    const T rest = GX_MATH_LIBRARY::fmod(a, b);
    const T quotient = (a - rest) / b - T(rest != 0 && (rest < 0) != (b < 0));
    if (quotient == 0) return copysign(T(0), a / b);
    return floor(quotient) + T(quotient - floor(quotient) > T(0.5));
  } else {
    if (b == 0) return 0;
    if (is_negative(b) && b == T(-1)) return negate(a);
    return T(a / b - T(a % b != 0 && is_negative(a) != is_negative(b)));
  }
}

// An integer to a negative power is truncated toward zero.
template <class T>
GX_FUNCTION T pow(T base, T exponent) {
  if constexpr (is_real<T>) {
    // The commonest exponents, for which the library's takes dozens of instructions.
    if (exponent == 2) return base * base;
    if (exponent == 3) return base * base * base;
    if ((abs(exponent) == T(0.5) || abs(exponent) == T(1.5)) && base > T(1e-20) && base < T(1e20)) {
      const T power = sqrt(base) * (abs(exponent) > 1 ? base : 1);
      return exponent > 0 ? power : 1 / power;
    }
    return GX_MATH_LIBRARY::pow(base, exponent);
  } else {
    if (is_negative(exponent) && abs(base) != 1) return 0;
    T result = 1;
    for (auto bits = wrapping(exponent); bits != 0; bits >>= 1, base = square(base)) {
      if (bits & 1) result = mul(result, base);
    }
    return result;
  }
}

template <class T>
GX_FUNCTION T rsqrt(T x) {
#if GX_CUDA_ARCH
  return ::rsqrt(x);
#else
  return 1 / sqrt(x);
#endif
}

template <class T>
GX_FUNCTION T relu(T x) {
  return maximum(x, T(0));
}

// x * sigmoid(u).
template <class T>
GX_FUNCTION T times_sigmoid(T x, T u) {
#if GX_CUDA_ARCH
  // An exact division has a branch. This divisor lies between 1 and 2, and needs none.
  if constexpr (is_same<T, float>) {
    // As in the quotient, 0 where exp(-u) overflows: a subnormal has too few digits to multiply.
    const float unclipped = exp(-abs(u));
    const float decay = u < -88.72283F ? 0 : unclipped;
    float inverse = 1 + decay;
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(inverse));
    return (u < 0 ? x * decay : x) * inverse;
  }
#endif
  return x / (1 + exp(-u));
}

template <class T>
GX_FUNCTION T sigmoid(T x) {
  return times_sigmoid(T(1), x);
}

template <class T>
GX_FUNCTION T silu(T x) {
  return times_sigmoid(x, x);
}

// (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel for negative u.
template <class T>
GX_FUNCTION T gelu_tanh(T x) {
  return times_sigmoid(x, x * fma(x * x, T(0.07135481627260025), T(1.5957691216057308)));
}

// 2^x to 2 ulp, but 0 where that would be subnormal: one instruction on a GPU.
GX_FUNCTION float quick_exp2(float x) {
#if GX_CUDA_ARCH
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
#else
  return x < -126 ? 0 : exp2(x);
#endif
}

GX_FUNCTION double gelu(double x) { return 0.5 * x * erfc(-0.7071067811865476 * x); }

// x * Phi(x) is relu(x) - |x| * Phi(-|x|), and log2 Phi(-|x|) is close to a polynomial. This
// minimax fit gives Phi to 7e-8 in half the instructions of erf, which an epilogue waits for.
GX_FUNCTION float gelu(float x) {
  const float distance = GX_MATH_LIBRARY::fmin(abs(x), 13.0F);  // The tail is 0 from there on.
  float exponent = fma(9.83925617e-08F, distance, -3.04057744e-06F);
  exponent = fma(exponent, distance, 3.34086617e-05F);
  exponent = fma(exponent, distance, -0.000145215512F);
  exponent = fma(exponent, distance, -0.000249291334F);
  exponent = fma(exponent, distance, 0.00721779326F);
  exponent = fma(exponent, distance, -0.0526036546F);
  exponent = fma(exponent, distance, -0.459174126F);
  exponent = fma(exponent, distance, -1.15110874F);
  exponent = fma(exponent, distance, -1.0F);
  return fma(-distance, quick_exp2(exponent), relu(x));
}

// Of complex numbers, the one whose two parts are their real parts.
template <class T>
GX_FUNCTION T with_imag(T a, T /*b*/) {
  return a;
}

// The upper half of the unsigned product: maps uniform bits `a` onto [0, b).
GX_FUNCTION int64 multiply_high(int64 a, int64 b) {
#if GX_CUDA_ARCH
  return int64(__umul64hi(a, b));
#else
  __extension__ using uint128 = unsigned __int128;
  return int64(uint128(uint64(a)) * uint64(b) >> 64);
#endif
}

// The first 64 bits of Philox4x32-10 (Salmon et al., 2011) for the counter (position, stream).
GX_FUNCTION int64 random_bits(int64 seed, int64 stream, int64 position) {
  uint32 key[2] = {uint32(seed), uint32(seed >> 32)};
  uint32 word[4] = {uint32(position), uint32(position >> 32), uint32(stream), uint32(stream >> 32)};
  for (int pass = 0; pass < 10; ++pass) {
    const uint64 first = uint64(0xd2511f53U) * word[0];
    const uint64 second = uint64(0xcd9e8d57U) * word[2];
    word[0] = uint32(second >> 32) ^ word[1] ^ key[0];
    word[1] = uint32(second);
    word[2] = uint32(first >> 32) ^ word[3] ^ key[1];
    word[3] = uint32(first);
    key[0] += 0x9e3779b9U;
    key[1] += 0xbb67ae85U;
  }
  return int64(uint64(word[1]) << 32 | word[0]);
}

// Indexing computes addresses with the same integer operations as everything else.
template <class T>
GX_FUNCTION T* at_address(int64 address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

// Where an index out of range is reported. The extent is 0 while there is none.
struct index_fault {
  int64 index;
  int64 extent;
};

// The index, or 0 if it is out of range. That is reported at the address `fault`, unless it is 0.
GX_FUNCTION int64 checked_index(int64 index, int64 extent, int64 fault) {
  if (uint64(index) < uint64(extent)) return index;
  if (fault != 0) *at_address<index_fault>(fault) = {index, extent};
  return 0;
}

// An element some way from an address. A thread with no element to find has the address 0.
template <class T>
GX_FUNCTION T fetch(int64 address, int64 distance) {
  return address == 0 ? T{} : at_address<const T>(address)[distance];
}

// Truncates and saturates, and NaN gives 0: C++ leaves these undefined, and devices differ.
template <class Integer, class Real>
GX_FUNCTION Integer saturate(Real x) {
  constexpr bool is_unsigned = lacks_sign<Integer>;
  constexpr uint64 highest = ~uint64(0) >> (64 - 8 * sizeof(Integer) + !is_unsigned);
  constexpr auto lowest = Integer(is_unsigned ? 0 : ~highest);
  if (isnan(x)) return 0;
  if (x >= Real(highest)) return Integer(highest);
  return x <= Real(lowest) ? lowest : Integer(x);
}

// A class, so that complex_functions.hpp can add its cases.
template <class To, class From>
struct conversion {
  static GX_FUNCTION To apply(From x) {
    if constexpr (is_same<To, From>) {
      return x;
    } else if constexpr (is_small_float<From>) {
      return conversion<To, float>::apply(float(x));
    } else if constexpr (is_same<To, bool>) {
      return x != 0;
    } else if constexpr (is_real<From> && !is_real<To> && !is_small_float<To>) {
      return saturate<To>(x);
    } else if constexpr (GX_CUDA_ARCH > 0 && is_same<To, float> && sizeof(From) <= 2) {
      // A GPU's conversion takes as long as eight additions. This float's last place is 1.
      constexpr float anchor = 0x1.8p23F;
      return bit_cast<float>(bit_cast<int32>(anchor) + int32(x)) - anchor;
    } else {
      return To(x);
    }
  }
};

template <class To, class From>
GX_FUNCTION To cast(From x) {
  return conversion<To, From>::apply(x);
}

}  // namespace gx::detail::math
