// The scalar functions on complex numbers, for the device and the host alike. At zeros, infinities
// and NaN the functions follow Annex G of the C standard, and the operators follow NumPy.
#pragma once

#include <gx/core/scalar_functions.hpp>

namespace gx::detail::math {

// Laid out as std::complex<T>.
template <class T>
struct complex {
  T real;
  T imag;
};

// clang-format off
#define GX_COMPLEX template <class T> GX_FUNCTION
GX_COMPLEX T real(complex<T> z) { return z.real; }
GX_COMPLEX T imag(complex<T> z) { return z.imag; }
GX_COMPLEX T abs(complex<T> z)  { return hypot(z.real, z.imag); }

GX_COMPLEX bool isnan(complex<T> z)    { return isnan(z.real) || isnan(z.imag); }
GX_COMPLEX bool isinf(complex<T> z)    { return isinf(z.real) || isinf(z.imag); }
GX_COMPLEX bool isfinite(complex<T> z) { return isfinite(z.real) && isfinite(z.imag); }
GX_COMPLEX bool equal(complex<T> a, complex<T> b) { return a.real == b.real && a.imag == b.imag; }
GX_COMPLEX bool not_equal(complex<T> a, complex<T> b) { return !equal(a, b); }

GX_COMPLEX complex<T> conj(complex<T> z)   { return {z.real, -z.imag}; }
GX_COMPLEX complex<T> round(complex<T> z)  { return {round(z.real), round(z.imag)}; }
GX_COMPLEX complex<T> negate(complex<T> z) { return {-z.real, -z.imag}; }
GX_COMPLEX complex<T> add(complex<T> a, complex<T> b) { return {a.real + b.real, a.imag + b.imag}; }
GX_COMPLEX complex<T> with_imag(complex<T> a, complex<T> b) { return {a.real, b.real}; }
GX_COMPLEX complex<T> subtract(complex<T> a, complex<T> b) { return add(a, negate(b)); }
// clang-format on

GX_COMPLEX complex<T> mul(complex<T> a, complex<T> b) {
  return {a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real};
}

GX_COMPLEX complex<T> square(complex<T> z) { return mul(z, z); }

GX_COMPLEX complex<T> fma(complex<T> a, complex<T> b, complex<T> c) {
  return {fma(a.real, b.real, fma(-a.imag, b.imag, c.real)),
          fma(a.real, b.imag, fma(a.imag, b.real, c.imag))};
}

GX_COMPLEX complex<T> scaled(complex<T> z, T factor) { return {z.real * factor, z.imag * factor}; }

// A power of two that takes z far enough from overflow and from the subnormals for a few sums and
// quotients. It is 1 for all but extreme values, and its square root is exact.
GX_COMPLEX T taming_factor(complex<T> z) {
  constexpr bool is_float = is_same<T, float>;
  const T larger = GX_MATH_LIBRARY::fmax(abs(z.real), abs(z.imag));
  if (larger > T(is_float ? 0x1p125 : 0x1p1021)) return T(0.25);
  return larger < T(is_float ? 0x1p-100 : 0x1p-960) ? T(0x1p60) : T(1);
}

// Smith's method, which never squares the divisor.
GX_COMPLEX complex<T> divide(complex<T> a, complex<T> b) {
  if (b.imag == 0) return {a.real / b.real, a.imag / b.real};
  const T dividend_factor = taming_factor(a);
  const T divisor_factor = taming_factor(b);
  a = scaled(a, dividend_factor);
  b = scaled(b, divisor_factor);
  if (abs(b.real) < abs(b.imag)) {
    a = {a.imag, -a.real};
    b = {b.imag, -b.real};
  }
  const T ratio = b.imag / b.real;
  const T scale = b.real + b.imag * ratio;
  const complex<T> quotient{(a.real + a.imag * ratio) / scale, (a.imag - a.real * ratio) / scale};
  if (dividend_factor == divisor_factor) return quotient;
  return scaled(quotient, divisor_factor / dividend_factor);
}

GX_COMPLEX complex<T> sign(complex<T> z) {
  if (isinf(z.real) && !isinf(z.imag)) return {sign(z.real), 0};
  if (isinf(z.imag) && !isinf(z.real)) return {0, sign(z.imag)};
  z = scaled(z, taming_factor(z));
  const T length = abs(z);
  return length == 0 ? complex<T>{} : complex<T>{z.real / length, z.imag / length};
}

GX_COMPLEX complex<T> sqrt(complex<T> z) {
  if (isinf(z.imag) || (z.real == 0 && z.imag == 0)) return {abs(z.imag), z.imag};
  const T factor = taming_factor(z);
  const complex<T> tame = scaled(z, factor);
  const T larger = sqrt(abs(tame) / 2 + abs(tame.real) / 2) / sqrt(factor);
  const T smaller = abs(z.imag) / (2 * larger);
  if (z.real >= 0) return {larger, GX_MATH_LIBRARY::copysign(smaller, z.imag)};
  return {smaller, GX_MATH_LIBRARY::copysign(larger, z.imag)};
}

GX_COMPLEX complex<T> reciprocal(complex<T> z) { return divide(complex<T>{1, 0}, z); }
GX_COMPLEX complex<T> rsqrt(complex<T> z) { return reciprocal(sqrt(z)); }

// Above this, e^x is about to overflow.
template <class T>
inline constexpr T large_exponent = is_same<T, float> ? 88 : 709;

// `share` times e^x times z, which may fit where e^x does not.
GX_COMPLEX complex<T> times_large_exp(complex<T> z, T x, T share) {
  const T root = exp(x / 4);
  return scaled(scaled(scaled(scaled(z, root * share), root), root), root);
}

GX_COMPLEX complex<T> exp(complex<T> z) {
  const T length = exp(z.real);
  if (z.imag == 0) return {length, z.imag};
  if (isinf(z.real) && !isfinite(z.imag))
    return {length, z.real < 0 ? GX_MATH_LIBRARY::copysign(T(0), z.imag) : not_a_number<T>()};
  const complex<T> direction{cos(z.imag), sin(z.imag)};
  if (z.real > large_exponent<T>) return times_large_exp(direction, z.real, T(1));
  return scaled(direction, length);
}

GX_COMPLEX complex<T> log(complex<T> z) {
  const T angle = atan2(z.imag, z.real);
  const T factor = taming_factor(z);
  const T length = abs(scaled(z, factor));
  if (factor != 1) return {log(length) - log(factor), angle};
  if (!(abs(length - 1) < T(0.125))) return {log(length), angle};
  // Near the unit circle, the rounding of the length would be most of the result.
  const T larger = maximum(abs(z.real), abs(z.imag));
  const T smaller = minimum(abs(z.real), abs(z.imag));
  const T first = larger * larger;
  const T second = smaller * smaller;
  const T excess = first >= T(0.5) ? (first - 1) + second : (first - T(0.5)) + (second - T(0.5));
  const T roundings = fma(larger, larger, -first) + fma(smaller, smaller, -second);
  return {log1p(excess + roundings) / 2, angle};
}

GX_COMPLEX complex<T> log2(complex<T> z) { return scaled(log(z), T(1.4426950408889634)); }
GX_COMPLEX complex<T> log10(complex<T> z) { return scaled(log(z), T(0.4342944819032518)); }

GX_COMPLEX complex<T> log1p(complex<T> z) {
  const auto [x, y] = z;
  if (!(abs(z) < T(0.5))) return log(complex<T>{1 + x, y});
  return {log1p(fma(y, y, x * (2 + x))) / 2, atan2(y, 1 + x)};
}

GX_COMPLEX complex<T> expm1(complex<T> z) {
  const auto [x, y] = z;
  const complex<T> power = exp(z);
  if (!(abs(x) < 1)) return {power.real - 1, power.imag};
  return {expm1(x) * cos(y) - 2 * square(sin(y / 2)), power.imag};
}

// For a count of at least 1. Starting from 1 would turn an infinity into NaN.
GX_COMPLEX complex<T> whole_power(complex<T> base, int count) {
  for (; count % 2 == 0; count /= 2) base = square(base);
  complex<T> power = base;
  for (count /= 2; count != 0; count /= 2) {
    base = square(base);
    if (count % 2 != 0) power = mul(power, base);
  }
  return power;
}

// As in NumPy, whole exponents below 100 multiply, so that the powers of i are exact.
GX_COMPLEX complex<T> pow(complex<T> base, complex<T> exponent) {
  if (exponent.real == 0 && exponent.imag == 0) return {1, 0};
  if (base.real == 0 && base.imag == 0) {
    const T part = exponent.real > 0 ? 0 : not_a_number<T>();
    return {part, part};
  }
  if (exponent.imag != 0 || !(abs(exponent.real) < 100) || exponent.real != trunc(exponent.real))
    return exp(mul(exponent, log(base)));
  const int count = int(abs(exponent.real));
  const complex<T> power = whole_power(base, count);
  if (exponent.real > 0) return power;
  constexpr complex<T> one{1, 0};
  return isfinite(power) ? divide(one, power) : whole_power(divide(one, base), count);
}

GX_COMPLEX complex<T> sinh(complex<T> z) {
  const auto [x, y] = z;
  if (y == 0) return {sinh(x), y};
  if (!isfinite(y) && (x == 0 || isinf(x))) return {x, not_a_number<T>()};
  if (abs(x) > large_exponent<T>)
    return times_large_exp(complex<T>{sign(x) * cos(y), sin(y)}, abs(x), T(0.5));
  return {sinh(x) * cos(y), cosh(x) * sin(y)};
}

GX_COMPLEX complex<T> cosh(complex<T> z) {
  const auto [x, y] = z;
  if (y == 0) return {cosh(x), GX_MATH_LIBRARY::copysign(T(0), x) * y};
  if (!isfinite(y) && x == 0) return {not_a_number<T>(), 0};
  if (!isfinite(y) && isinf(x)) return {abs(x), not_a_number<T>()};
  if (abs(x) > large_exponent<T>)
    return times_large_exp(complex<T>{cos(y), sign(x) * sin(y)}, abs(x), T(0.5));
  return {cosh(x) * cos(y), sinh(x) * sin(y)};
}

// Kahan's form, in which nothing cancels.
GX_COMPLEX complex<T> tanh(complex<T> z) {
  const auto [x, y] = z;
  if (y == 0) return {tanh(x), y};
  if (!isfinite(y) && isinf(x)) return {sign(x), GX_MATH_LIBRARY::copysign(T(0), y)};
  if (!isfinite(y)) return {x == 0 ? x : not_a_number<T>(), not_a_number<T>()};
  const T tangent = tan(y);
  const T secant_squared = 1 + tangent * tangent;
  if (abs(x) > T(is_same<T, float> ? 11 : 22)) {
    const T decay = exp(-abs(x));
    return {sign(x), 4 * tangent / secant_squared * decay * decay};
  }
  const T sine = sinh(x);
  const T divisor = 1 + secant_squared * sine * sine;
  return {secant_squared * sqrt(1 + sine * sine) * sine / divisor, tangent / divisor};
}

GX_COMPLEX complex<T> times_i(complex<T> z) { return {-z.imag, z.real}; }
GX_COMPLEX complex<T> sin(complex<T> z) { return negate(times_i(sinh(times_i(z)))); }
GX_COMPLEX complex<T> cos(complex<T> z) { return cosh(times_i(z)); }
GX_COMPLEX complex<T> tan(complex<T> z) { return negate(times_i(tanh(times_i(z)))); }

// The inverses are Kahan's, from "Branch cuts for complex elementary functions". Where 1 is lost
// beside z, they are a logarithm or a reciprocal, which also gives their values at infinity.
GX_COMPLEX bool dwarfs_one(complex<T> z) { return abs(z) > T(is_same<T, float> ? 0x1p13 : 0x1p28); }

GX_COMPLEX complex<T> acosh(complex<T> z) {
  if (dwarfs_one(z)) return {log(z).real + T(0.6931471805599453), log(z).imag};
  if (z.real == 0 && isnan(z.imag)) return {z.imag, T(1.5707963267948966)};
  const complex<T> a = sqrt(complex<T>{z.real - 1, z.imag});
  const complex<T> b = sqrt(complex<T>{z.real + 1, z.imag});
  return {asinh(a.real * b.real + a.imag * b.imag), 2 * atan2(a.imag, b.real)};
}

GX_COMPLEX complex<T> acos(complex<T> z) {
  const complex<T> turned = acosh(z);
  return {abs(turned.imag), copysign(turned.real, -z.imag)};
}

GX_COMPLEX complex<T> asinh(complex<T> z) {
  const auto [x, y] = z;
  if (y == 0) return {asinh(x), y};
  if (dwarfs_one(z)) {
    const complex<T> half = acosh(complex<T>{abs(x), y});
    return {copysign(half.real, x), half.imag};
  }
  const complex<T> a = sqrt(complex<T>{1 + y, -x});
  const complex<T> b = sqrt(complex<T>{1 - y, x});
  return {asinh(a.real * b.imag - a.imag * b.real), atan2(y, a.real * b.real - a.imag * b.imag)};
}

GX_COMPLEX complex<T> atanh(complex<T> z) {
  constexpr auto right_angle = T(1.5707963267948966);
  const T x = abs(z.real), y = z.imag;
  if (isinf(z)) return {copysign(T(0), z.real), isnan(y) ? y : copysign(right_angle, y)};
  if (x == 0) return {z.real, atan(y)};
  if (dwarfs_one(z))
    return {copysign(reciprocal(z).real, z.real), copysign(right_angle, y) + reciprocal(z).imag};
  // The square of a tiny y would be lost.
  const T length = x == 1 && abs(y) < T(0x1p-30) ? (T(0.6931471805599453) - log(abs(y))) / 2
                                                 : log1p(4 * x / (square(1 - x) + y * y)) / 4;
  const T angle = x == 1 && y != 0 ? atan2(copysign(T(2), y), -abs(y))
                                   : atan2(2 * y, fma(-y, y, (1 - x) * (1 + x)));
  return {copysign(length, z.real), angle / 2};
}

GX_COMPLEX complex<T> asin(complex<T> z) { return negate(times_i(asinh(times_i(z)))); }
GX_COMPLEX complex<T> atan(complex<T> z) { return negate(times_i(atanh(times_i(z)))); }
#undef GX_COMPLEX

template <class To, class From>
struct conversion<complex<To>, From> {
  static GX_FUNCTION complex<To> apply(From x) { return {cast<To>(x), 0}; }
};

template <class To, class From>
struct conversion<To, complex<From>> {
  static GX_FUNCTION To apply(complex<From> z) {
    if constexpr (is_same<To, bool>) {
      return z.real != 0 || z.imag != 0;
    } else {
      return cast<To>(z.real);
    }
  }
};

template <class To, class From>
struct conversion<complex<To>, complex<From>> {
  static GX_FUNCTION complex<To> apply(complex<From> z) { return {To(z.real), To(z.imag)}; }
};

}  // namespace gx::detail::math
