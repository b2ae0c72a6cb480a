// The scalar functions on complex numbers, for the device and the host alike.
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
GX_COMPLEX complex<T> negate(complex<T> z) { return {-z.real, -z.imag}; }
GX_COMPLEX complex<T> add(complex<T> a, complex<T> b) { return {a.real + b.real, a.imag + b.imag}; }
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

// Smith's method, which never squares the divisor.
GX_COMPLEX complex<T> divide(complex<T> a, complex<T> b) {
  if (b.imag == 0) return {a.real / b.real, a.imag / b.real};
  if (abs(b.real) < abs(b.imag)) {
    a = {a.imag, -a.real};
    b = {b.imag, -b.real};
  }
  const T ratio = b.imag / b.real;
  const T scale = b.real + b.imag * ratio;
  return {(a.real + a.imag * ratio) / scale, (a.imag - a.real * ratio) / scale};
}

GX_COMPLEX complex<T> sign(complex<T> z) {
  const T length = abs(z);
  return length == 0 ? z : complex<T>{z.real / length, z.imag / length};
}

GX_COMPLEX complex<T> sqrt(complex<T> z) {
  if (z.real == 0 && z.imag == 0) return {0, z.imag};
  const T larger = sqrt(abs(z) / 2 + abs(z.real) / 2);
  const T smaller = abs(z.imag) / (2 * larger);
  if (z.real >= 0) return {larger, GX_MATH_LIBRARY::copysign(smaller, z.imag)};
  return {smaller, GX_MATH_LIBRARY::copysign(larger, z.imag)};
}

GX_COMPLEX complex<T> rsqrt(complex<T> z) { return divide(complex<T>{1, 0}, sqrt(z)); }

GX_COMPLEX complex<T> exp(complex<T> z) {
  const T length = exp(z.real);
  return {length * cos(z.imag), z.imag == 0 ? z.imag : length * sin(z.imag)};
}

GX_COMPLEX complex<T> log(complex<T> z) { return {log(abs(z)), atan2(z.imag, z.real)}; }

GX_COMPLEX complex<T> pow(complex<T> base, complex<T> exponent) {
  if (exponent.real == 0 && exponent.imag == 0) return {1, 0};
  if (base.real == 0 && base.imag == 0 && exponent.real > 0) return {0, 0};
  return exp(mul(exponent, log(base)));
}

GX_COMPLEX complex<T> sinh(complex<T> z) {
  return {sinh(z.real) * cos(z.imag), cosh(z.real) * sin(z.imag)};
}

GX_COMPLEX complex<T> cosh(complex<T> z) {
  return {cosh(z.real) * cos(z.imag), sinh(z.real) * sin(z.imag)};
}

// The addition theorem in terms of tanh and tan stays finite where sinh and cosh overflow.
GX_COMPLEX complex<T> tanh(complex<T> z) {
  const T hyperbolic = tanh(z.real);
  const T circular = tan(z.imag);
  return divide(complex<T>{hyperbolic, circular}, complex<T>{1, hyperbolic * circular});
}

GX_COMPLEX complex<T> times_i(complex<T> z) { return {-z.imag, z.real}; }
GX_COMPLEX complex<T> sin(complex<T> z) { return negate(times_i(sinh(times_i(z)))); }
GX_COMPLEX complex<T> cos(complex<T> z) { return cosh(times_i(z)); }
GX_COMPLEX complex<T> tan(complex<T> z) { return negate(times_i(tanh(times_i(z)))); }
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
