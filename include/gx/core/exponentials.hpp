// exp and tanh of doubles for GPUs. CUDA's own have branches, across which the work on a thread's
// elements can neither overlap nor be shared. The host compiles these only to test their accuracy.
#pragma once

#include <gx/core/portable.hpp>

#ifndef __CUDACC__
#include <cmath>
#endif

namespace gx::detail::branchless {

#ifndef __CUDACC__
using std::copysign, std::fabs, std::fma;
#endif

// exp(x) is 2^exponent * (1 + rest + rest^2 * curve).
struct exponential_parts {
  int32 exponent;
  double rest, curve;
};

GX_FUNCTION exponential_parts parts_of_exp(double x) {
  constexpr double rounder = 0x1.8p52;  // leaves the nearest integer in the low bits
  const double rounded = fma(x, 1.4426950408889634, rounder), whole = rounded - rounder;
  const double rest = fma(whole, -0x1.abc9e3b39803fp-56, fma(whole, -0x1.62e42fefa39efp-1, x));
  // A Chebyshev fit.
  double sum = fma(2.510038549551032e-08, rest, 2.7620088445409746e-07);
  sum = fma(fma(sum, rest, 2.7557268459997064e-06), rest, 2.4801521295954376e-05);
  sum = fma(fma(sum, rest, 0.00019841269863053618), rest, 0.0013888888917213717);
  sum = fma(fma(sum, rest, 0.008333333333330062), rest, 0.04166666666662413);
  sum = fma(fma(sum, rest, 0.16666666666666669), rest, 0.5000000000000001);
  return {int32(bit_cast<uint64>(rounded)), rest, sum};
}

GX_FUNCTION double two_to_the(int32 exponent) {
  return bit_cast<double>(uint64(exponent + 1023) << 52);
}

// Within one last place.
GX_FUNCTION double exp(double x) {
  constexpr double limit = 750;  // past the range of double either way
  if (fabs(x) > limit) x = copysign(limit, x);
  const auto [exponent, rest, curve] = parts_of_exp(x);
  // Each half of the exponent fits a double, and only the last product can round.
  return fma(fma(curve, rest, 1.0), rest, 1.0) * two_to_the(exponent >> 1) *
         two_to_the(exponent - (exponent >> 1));
}

// As expm1(2x) / (expm1(2x) + 2), within two last places.
GX_FUNCTION double tanh(double x) {
  constexpr double limit = 20;  // from where it rounds to 1
  const double size = fabs(x);
  const auto [exponent, rest, curve] = parts_of_exp(2 * (size > limit ? limit : size));
  const double scale = two_to_the(exponent);
  const double excess = fma(scale * rest, rest * curve, fma(scale, rest, scale - 1));
  double inverse = excess + 2;
#if GX_CUDA_ARCH
  asm("rcp.approx.ftz.f64 %0, %0;" : "+d"(inverse));
#else
  inverse = float(1 / inverse);
#endif
  const double error = fma(-(excess + 2), inverse, 1.0);
  inverse = fma(fma(error, error, error), inverse, inverse);
  const double rough = excess * inverse;
  const double remainder = fma(-rough, excess, fma(-2.0, rough, excess));
  return copysign(fma(remainder, inverse, rough), x);
}

}  // namespace gx::detail::branchless
