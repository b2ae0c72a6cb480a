// As usual_cases.hpp, for doubles. No wider type hides their roundings, so each adds its largest
// term last. The series are Taylor's.
#pragma once

#include "host/loops/exponentials.hpp"

namespace gx::detail::host::vectorised {

// The coefficients are those of the lowest powers first.
inline double polynomial(double /*x*/, double constant) { return constant; }
inline double polynomial(double x, double constant, auto... higher) {
  return constant + x * polynomial(x, higher...);
}

struct double_exp {
  using operand = double;
  static bool is_usual(double x) { return std::abs(x) < precise_exponential::limit; }
  static double rare(double x) { return std::exp(x); }

  double operator()(double x) const { return precise_exponential(x).value(); }
};

template <bool IsSilu>
struct double_sigmoid {
  using operand = double;
  static bool is_usual(double x) { return double_exp::is_usual(x); }
  static double rare(double x) { return (IsSilu ? x : 1) / (1 + std::exp(-x)); }

  double operator()(double x) const {
    return (IsSilu ? x : 1) / (1 + precise_exponential(-x).value());
  }
};

struct double_tanh {
  using operand = double;
  static bool is_usual(double x) { return std::abs(x) < precise_exponential::limit / 2; }
  static double rare(double x) { return std::tanh(x); }

  double operator()(double x) const {
    const precise_exponential twice(2 * std::abs(x));
    const double less_one = twice.power - 1 + twice.power * twice.rest;
    return std::copysign(less_one / (less_one + 2), x);
  }
};

struct double_log {
  using operand = double;
  static bool is_usual(double x) { return x >= 0x1p-1022 && x < 0x1p1023; }
  static double rare(double x) { return std::log(x); }

  double operator()(double x) const {
    constexpr std::uint64_t one = 0x3ff0000000000000, root_of_half = 0x3fe6a09e667f3bcd;
    const auto bits = std::bit_cast<std::uint64_t>(x);
    const std::uint64_t biased = (bits + (one - root_of_half)) >> 52;
    const double exponent =
        std::bit_cast<double>(std::bit_cast<std::uint64_t>(0x1p52) | biased) - (0x1p52 + 1023);
    const double f = std::bit_cast<double>(bits + one - (biased << 52)) - 1;
    // log(1 + f) is 2 atanh(s), and 2 s is f - s f.
    const double s = f / (2 + f), s2 = s * s;
    const double series = s2 * polynomial(s2, 2. / 3, 2. / 5, 2. / 7, 2. / 9, 2. / 11, 2. / 13,
                                          2. / 15, 2. / 17, 2. / 19, 2. / 21);
    return exponent * most_of_ln2 + (f + (exponent * rest_of_ln2 - s * (f - series)));
  }
};

// Floats take this too.
template <class T>
struct log_of_one_plus {
  using operand = T;
  static bool is_usual(T x) { return x > -1 && x < T(0x1p50); }
  static T rare(T x) { return std::log1p(x); }

  T operator()(double x) const {
    const double sum = 1 + x, lost = x - (sum - 1);
    return T(std::copysign(double_log{}(sum) + lost / sum, x));
  }
};

template <bool IsCosine>
struct double_sine {
  using operand = double;
  static bool is_usual(double x) { return std::abs(x) < 0x1p20; }
  static double rare(double x) { return IsCosine ? std::cos(x) : std::sin(x); }

  double operator()(double x) const {
    constexpr double rounder = 0x1.8p52;
    const double rounded = std::abs(x) * 0.6366197723675814 + rounder, turns = rounded - rounder;
    // Half of pi, in parts of which the first three have exact products.
    const double r = std::abs(x) - turns * 0x1.921fb544p0 - turns * 0x1.0b4611a6p-34 -
                     turns * 0x1.3198a2ep-69 - turns * 0x1.b839a252049c1p-104;
    const double r2 = r * r;
    const double sine =
        r + r * r2 *
                polynomial(r2, -1. / 6, 1. / 120, -1. / 5040, 1. / 362880, -1. / 39916800,
                           1. / 6227020800, -1. / 1307674368000, 1. / 355687428096000);
    const double cosine =
        1 + r2 * polynomial(r2, -1. / 2, 1. / 24, -1. / 720, 1. / 40320, -1. / 3628800,
                            1. / 479001600, -1. / 87178291200, 1. / 20922789888000);
    const std::uint64_t quadrant = std::bit_cast<std::uint64_t>(rounded) + std::uint64_t{IsCosine};
    const std::uint64_t takes_cosine = -(quadrant & 1);
    const std::uint64_t sign =
        (quadrant >> 1 ^ (IsCosine ? 0 : std::bit_cast<std::uint64_t>(x) >> 63)) << 63;
    return std::bit_cast<double>(((std::bit_cast<std::uint64_t>(cosine) & takes_cosine) |
                                  (std::bit_cast<std::uint64_t>(sine) & ~takes_cosine)) ^
                                 sign);
  }
};

}  // namespace gx::detail::host::vectorised
