// Finding plane rotations. These are a few operations on host numbers.
#include <gx/blas/level1.hpp>

#include <cmath>

namespace gx::blas {
namespace {

// In long double, whose range leaves nothing to scale.
using wide = long double;

template <class T>
void find_rotation(T& a, T& b, T& c, T& s) {
  const bool a_leads = std::abs(a) > std::abs(b);
  if (b == 0) {
    c = 1;
    s = b = 0;
    return;
  }
  const wide length = std::copysign(std::hypot(wide(a), wide(b)), wide(a_leads ? a : b));
  c = a == 0 ? 0 : T(a / length);
  s = T(b / length);
  a = T(length);
  b = a_leads ? s : c != 0 ? 1 / c : 1;
}

template <class T>
void find_rotation(std::complex<T>& a, const std::complex<T>& b, T& c, std::complex<T>& s) {
  const std::complex<wide> f = a;
  const std::complex<wide> g = b;
  if (g == wide(0)) {
    c = 1;
    s = 0;
    return;
  }
  const wide length = std::hypot(std::abs(f), std::abs(g));
  const std::complex<wide> phase = f == wide(0) ? 1 : f / std::abs(f);
  c = T(std::abs(f) / length);
  s = std::complex<T>(phase * std::conj(g) / length);
  a = std::complex<T>(phase * length);
}

// Lawson, Hanson, Kincaid and Krogh's modified rotation. The flag says which entries of H differ
// from 1 and -1: those off the diagonal (0), those on it (1), or any (-1).
template <class T>
struct modified_rotation {
  T flag = -1;
  T h11 = 0, h12 = 0, h21 = 0, h22 = 0;

  // Keeps a weight within 4096^-2 and 4096^2, by scaling its row of H. Returns that factor.
  T rescale(T& weight, T& first, T& second) {
    constexpr T step = 4096;
    T total = 1;
    while (weight != 0 && std::isfinite(weight) &&
           (std::abs(weight) <= 1 / (step * step) || std::abs(weight) >= step * step)) {
      const T factor = std::abs(weight) < 1 ? 1 / step : step;
      weight /= factor * factor;
      total *= factor;
      flag = -1;
    }
    first *= total;
    second *= total;
    return total;
  }

  void write(T* parameters) const {
    parameters[0] = flag;
    if (flag != 0) {
      parameters[1] = h11;
      parameters[4] = h22;
    }
    if (flag <= 0) {
      parameters[2] = h21;
      parameters[3] = h12;
    }
  }
};

template <class T>
void find_modified_rotation(T& d1, T& d2, T& x1, T y1, T* parameters) {
  const T p1 = d1 * x1;
  const T p2 = d2 * y1;
  if (!(d1 < 0) && p2 == 0) {
    parameters[0] = -2;
    return;
  }
  const bool x_leads = std::abs(p1 * x1) > std::abs(p2 * y1);
  modified_rotation<T> h = x_leads ? modified_rotation<T>{0, 1, p2 / p1, -y1 / x1, 1}
                                   : modified_rotation<T>{1, p1 / p2, 1, -1, x1 / y1};
  const T determinant = h.h11 * h.h22 - h.h12 * h.h21;
  if (d1 < 0 || (x_leads ? determinant <= 0 : p2 * y1 < 0)) {
    d1 = d2 = x1 = 0;
    return modified_rotation<T>{}.write(parameters);
  }
  if (!x_leads) std::swap(d1, d2);
  d1 /= determinant;
  d2 /= determinant;
  x1 = (x_leads ? x1 : y1) * determinant * h.rescale(d1, h.h11, h.h12);
  h.rescale(d2, h.h21, h.h22);
  h.write(parameters);
}

}  // namespace

void rotg(float* a, float* b, float* c, float* s) { find_rotation(*a, *b, *c, *s); }
void rotg(double* a, double* b, double* c, double* s) { find_rotation(*a, *b, *c, *s); }

void rotg(std::complex<float>* a, const std::complex<float>* b, float* c, std::complex<float>* s) {
  find_rotation(*a, *b, *c, *s);
}

void rotg(std::complex<double>* a, const std::complex<double>* b, double* c,
          std::complex<double>* s) {
  find_rotation(*a, *b, *c, *s);
}

void rotmg(float* d1, float* d2, float* x1, float y1, float* parameters) {
  find_modified_rotation(*d1, *d2, *x1, y1, parameters);
}

void rotmg(double* d1, double* d2, double* x1, double y1, double* parameters) {
  find_modified_rotation(*d1, *d2, *x1, y1, parameters);
}

}  // namespace gx::blas
