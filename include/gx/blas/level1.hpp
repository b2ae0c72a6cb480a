// Level 1 of the BLAS: vectors. Results are scalars on the device, for which nothing waits.
#pragma once

#include <gx/blas/parameters.hpp>

namespace gx {
namespace detail::blas {

enum class measure : std::uint8_t { nrm2, asum, iamax };
enum class dot_kind : std::uint8_t { conjugated, plain, in_double };

window measured(measure kind, const input<1>& x);
window measured(measure kind, index_t n, const_pointer x, index_t incx);
window dot(dot_kind kind, const input<1>& x, const input<1>& y);
window dot(dot_kind kind, index_t n, const_pointer x, index_t incx, const_pointer y, index_t incy);

template <class T>
scalar<T> as_scalar(window result) {
  return access::make<scalar<T>>(std::move(result));
}

template <class X, class Y>
using dot_of = type_of<product_type(promote(dtype_of<X>, dtype_of<Y>))>;

}  // namespace detail::blas

namespace blas {

/// y += alpha x.
void axpy(const detail::coefficient& alpha, const detail::input<1>& x, const detail::output<1>& y);
void axpy(index_t n, const detail::coefficient& alpha, detail::const_pointer x, index_t incx,
          detail::pointer y, index_t incy);

/// x *= alpha. NaN stays NaN, even if alpha is 0.
void scal(const detail::coefficient& alpha, const detail::output<1>& x);
void scal(index_t n, const detail::coefficient& alpha, detail::pointer x, index_t incx);

/// y = x.
void copy(const detail::input<1>& x, const detail::output<1>& y);
void copy(index_t n, detail::const_pointer x, index_t incx, detail::pointer y, index_t incy);

// NOLINTNEXTLINE(performance-noexcept-swap)
void swap(const detail::output<1>& x, const detail::output<1>& y);
void swap(index_t n, detail::pointer x, index_t incx, detail::pointer y, index_t incy);

/// x, y = c x + s y, c y - conj(s) x.
void rot(const detail::output<1>& x, const detail::output<1>& y, const detail::coefficient& c,
         const detail::coefficient& s);
void rot(index_t n, detail::pointer x, index_t incx, detail::pointer y, index_t incy,
         const detail::coefficient& c, const detail::coefficient& s);

/// Applies what rotmg found. Its five parameters are on the host.
void rotm(const detail::output<1>& x, const detail::output<1>& y, detail::const_pointer parameters);
void rotm(index_t n, detail::pointer x, index_t incx, detail::pointer y, index_t incy,
          detail::const_pointer parameters);

/// On the host: the rotation that takes (a, b) to (r, 0). `a` becomes r, and a real `b` becomes the
/// reference's code for c and s.
void rotg(float* a, float* b, float* c, float* s);
void rotg(double* a, double* b, double* c, double* s);
void rotg(std::complex<float>* a, const std::complex<float>* b, float* c, std::complex<float>* s);
void rotg(std::complex<double>* a, const std::complex<double>* b, double* c,
          std::complex<double>* s);
template <detail::host_scalar T, class Real>
void rotg(T& a, T& b, Real& c, T& s) {
  rotg(&a, &b, &c, &s);
}

/// On the host: the modified rotation that zeroes y1 in (sqrt(d1) x1, sqrt(d2) y1).
void rotmg(float* d1, float* d2, float* x1, float y1, float* parameters);
void rotmg(double* d1, double* d2, double* x1, double y1, double* parameters);
template <std::floating_point T>
void rotmg(T& d1, T& d2, T& x1, std::type_identity_t<T> y1, T* parameters) {
  rotmg(&d1, &d2, &x1, y1, parameters);
}

/// nrm2 is the Euclidean norm, which neither overflows nor underflows. asum adds up |real| +
/// |imag|, and iamax gives the first place, from 0, at which that is largest or NaN.
#define GX_DEFINE(name, Result)                                                                \
  template <expression X, class T = typename X::value_type>                                    \
  scalar<Result> name(const X& x) {                                                            \
    return detail::blas::as_scalar<Result>(measured(detail::blas::measure::name, x));          \
  }                                                                                            \
  template <class T>                                                                           \
  scalar<Result> name(index_t n, const T* x, index_t incx) {                                   \
    return detail::blas::as_scalar<Result>(measured(detail::blas::measure::name, n, x, incx)); \
  }
GX_DEFINE(nrm2, detail::magnitude_t<T>)
GX_DEFINE(asum, detail::magnitude_t<T>)
GX_DEFINE(iamax, index_t)
#undef GX_DEFINE

/// dot and dotc conjugate x, and dotu does not. dsdot sums floats in double.
#define GX_DEFINE(name, kind, ...)                                                          \
  template <expression A, expression B, class X = typename A::value_type,                   \
            class Y = typename B::value_type>                                               \
  scalar<__VA_ARGS__> name(const A& x, const B& y) {                                        \
    return detail::blas::as_scalar<__VA_ARGS__>(                                            \
        detail::blas::dot(detail::blas::dot_kind::kind, x, y));                             \
  }                                                                                         \
  template <class X, class Y>                                                               \
  scalar<__VA_ARGS__> name(index_t n, const X* x, index_t incx, const Y* y, index_t incy) { \
    return detail::blas::as_scalar<__VA_ARGS__>(                                            \
        detail::blas::dot(detail::blas::dot_kind::kind, n, x, incx, y, incy));              \
  }
GX_DEFINE(dot, conjugated, detail::blas::dot_of<X, Y>)
GX_DEFINE(dotc, conjugated, detail::blas::dot_of<X, Y>)
GX_DEFINE(dotu, plain, detail::blas::dot_of<X, Y>)
GX_DEFINE(dsdot, in_double, double)
#undef GX_DEFINE

/// start + dsdot(...), rounded to float.
scalar<float> sdsdot(const detail::coefficient& start, const detail::input<1>& x,
                     const detail::input<1>& y);
scalar<float> sdsdot(index_t n, const detail::coefficient& start, const float* x, index_t incx,
                     const float* y, index_t incy);

}  // namespace blas
}  // namespace gx
