// The elementwise functions, against the standard library in higher precision.
#include <cmath>
#include <numbers>

#include "support/support.hpp"

namespace gx::testing {
namespace {

// The kernel compiles are what takes the time, so several functions share a test.
template <class T>
class Functions : public ::testing::Test {
 protected:
  using unary = expr<T, 1> (*)(const vector<T>&);

  static void check(const char* name, unary function, long double (*reference)(long double),
                    double low, double high, double absolute = 0) {
    std::vector<T> points;
    std::vector<double> expected;
    for (int i = 0; i <= 400; ++i) {
      points.push_back(T(low + (high - low) * i / 400));
      expected.push_back(double(reference(points.back())));
    }
    const double epsilon = std::numeric_limits<T>::epsilon();
    EXPECT_TRUE(
        near(values(function(vector<T>(points))), expected, 5 * epsilon, absolute * epsilon))
        << name;
  }
};
using compute_types = ::testing::Types<float, double>;
TYPED_TEST_SUITE(Functions, compute_types, );

#define GX_CHECK(formula, reference, ...)                                               \
  this->check(                                                                          \
      #formula, [](const vector<TypeParam>& x) { return expr<TypeParam, 1>(formula); }, \
      [](long double x) -> long double { return reference; }, __VA_ARGS__)
#define GX_CHECK_STANDARD(name, ...) GX_CHECK(name(x), std::name(x), __VA_ARGS__)

TYPED_TEST(Functions, PowersAndLogarithms) {
  GX_CHECK_STANDARD(sqrt, 0, 50);
  GX_CHECK_STANDARD(cbrt, -50, 50);
  GX_CHECK_STANDARD(exp, -30, 30);
  GX_CHECK_STANDARD(exp2, -30, 30);
  GX_CHECK_STANDARD(expm1, -1e-3, 3);
  GX_CHECK_STANDARD(log, 0, 50);
  GX_CHECK_STANDARD(log2, 0, 50);
  GX_CHECK_STANDARD(log10, 0, 50);
  GX_CHECK_STANDARD(log1p, -1, 3);
  GX_CHECK(rsqrt(x), 1 / std::sqrt(x), 0, 50);
  GX_CHECK(square(x) / 3, x * x / 3, -5, 5);
  GX_CHECK(pow(x, 2.5), std::pow(x, 2.5L), 0, 9);
  GX_CHECK(pow(2, x), std::exp2(x), -9, 9);
  GX_CHECK(hypot(x, 2), std::hypot(x, 2.0L), -9, 9);
}

TYPED_TEST(Functions, TrigonometricAndHyperbolic) {
  GX_CHECK_STANDARD(sin, -20, 20);
  GX_CHECK_STANDARD(cos, -20, 20);
  GX_CHECK_STANDARD(tan, -20, 20);
  GX_CHECK_STANDARD(asin, -1, 1);
  GX_CHECK_STANDARD(acos, -1, 1);
  GX_CHECK_STANDARD(atan, -20, 20);
  GX_CHECK_STANDARD(sinh, -20, 20);
  GX_CHECK_STANDARD(cosh, -20, 20);
  GX_CHECK_STANDARD(tanh, -20, 20);
  GX_CHECK_STANDARD(asinh, -20, 20);
  GX_CHECK_STANDARD(acosh, 1, 20);
  GX_CHECK_STANDARD(atanh, -1, 1);
  GX_CHECK(atan2(x, -1), std::atan2(x, -1.0L), -5, 5);
}

TYPED_TEST(Functions, ActivationsAndRounding) {
  GX_CHECK_STANDARD(erf, -5, 5);
  GX_CHECK_STANDARD(erfc, -5, 8);
  GX_CHECK(sigmoid(x), 1 / (1 + std::exp(-x)), -30, 30);
  GX_CHECK(silu(x), x / (1 + std::exp(-x)), -30, 30);
  // The negative tails vanish, so there the error is judged against 1.
  GX_CHECK(gelu(x), x * std::erfc(-x / std::sqrt(2.0L)) / 2, -16, 16, 1);
  GX_CHECK(gelu_tanh(x),
           x * (1 + std::tanh(0.7978845608028653559L * (x + 0.044715L * x * x * x))) / 2, -16, 16,
           1);
  GX_CHECK_STANDARD(floor, -4, 4);
  GX_CHECK_STANDARD(ceil, -4, 4);
  GX_CHECK_STANDARD(trunc, -4, 4);
  GX_CHECK(round(x), std::nearbyint(x), -4, 4);
  GX_CHECK(clamp(x, -1, 2) % sign(x), std::abs(std::fmin(std::fmax(x, -1.0L), 2.0L)), -4, 4);
  GX_CHECK(where(x > 1 || !(x >= -1), abs(x), fma(x, x, 1)),
           std::abs(x) > 1 ? std::abs(x) : x * x + 1, -4, 4);
}

// In units of the last place of the exact result.
double worst_error(const vector<double>& x, const vector<double>& found,
                   long double (*exact)(long double)) {
  const std::vector<double> arguments = x.to_host(), results = found.to_host();
  double worst = 0;
  for (std::size_t i = 0; i < results.size(); ++i) {
    const long double wanted = exact(arguments[i]);
    const long double unit = std::ldexp(1.0L, std::max(std::ilogb(wanted), -1022) - 52);
    const auto error = double(std::abs(results[i] - wanted) / unit);
    worst = error <= worst ? worst : std::isnan(error) ? infinity : error;
  }
  return worst;
}

TEST(Doubles, AreAccurateAtEveryScale) {
  constexpr index_t count = 40000;
  rng random(3);
  const vector<double> sizes = exp2(random.uniform<double>({count}, -1074, 1024));
  const vector<double> x =
      mul(random.uniform<double>({count}, -1, 1), exp2(random.uniform<double>({count}, -12, 9.46)));
  const vector<double> near_one = 1 + x / 1024, above_minus_one = concat(x / 705, sizes, axis(0));
  const vector<double> angles =
      concat(x, sizes, arange<double>(count) * (17 * std::numbers::pi / 2), axis(0));
  EXPECT_LE(worst_error(x, exp(x), expl), 1.5);
  EXPECT_LE(worst_error(x, tanh(x), tanhl), 3);
  EXPECT_LE(worst_error(sizes, tanh(sizes), tanhl), 3);
  EXPECT_LE(worst_error(sizes, log(sizes), logl), 1.5);
  EXPECT_LE(worst_error(near_one, log(near_one), logl), 1.5);
  EXPECT_LE(worst_error(above_minus_one, log1p(above_minus_one), log1pl), 2);
  EXPECT_LE(worst_error(angles, sin(angles), sinl), 2);
  EXPECT_LE(worst_error(angles, cos(angles), cosl), 2);
  const vector<double> zero{0}, one{1};
  EXPECT_TRUE(
      holds(concat(exp(zero), cos(zero), sin(one * (std::numbers::pi / 2)), log(one), axis(0)),
            {1, 1, 1, 0}));
}

TEST(SpecialValues, NanPropagatesAndInfinitiesSurvive) {
  const vector<float> x{float(nan), -1, 2};
  EXPECT_TRUE(holds(relu(x), {nan, 0, 2}));
  EXPECT_TRUE(holds(maximum(x, -infinity), {nan, -1, 2}));
  EXPECT_TRUE(holds(minimum(0, cast<double>(x)), {nan, -1, 0}));
  EXPECT_TRUE(holds(x + nan, {nan, nan, nan}));
  EXPECT_TRUE(holds(sign(x), {nan, -1, 1}));
  EXPECT_TRUE(holds(isnan(x), {1, 0, 0}));
  EXPECT_TRUE(holds(isfinite(x / 0) || isinf(x), {0, 0, 0}));
  EXPECT_TRUE(holds(gelu(x / 0), {nan, 0, infinity}));
}

TEST(SpecialValues, ActivationsDoNotOverflow) {
  EXPECT_TRUE(holds(sigmoid(vector<float>{-1000, 89, 1000}), {0, 1, 1}));
  EXPECT_TRUE(holds(gelu_tanh(vector<float>{-14, 11, 40}), {0, 11, 40}));
}

TEST(Integers, FollowNumPy) {
  const vector<int> x{-7, 7, std::numeric_limits<int>::min()};
  EXPECT_TRUE(holds(mod(x, vector<int>{3, -3, -1}), {2, -2, 0}));
  EXPECT_TRUE(holds(mod(x, 0), {0, 0, 0}));
  EXPECT_TRUE(holds(mod(vector<float>{-7, 7.5}, 3), {2, 1.5}));
  EXPECT_TRUE(holds(x / 2, {-3.5, 3.5, -1073741824}));
  EXPECT_TRUE(holds(x - 1, {-8, 6, 2147483647}));
  EXPECT_TRUE(holds(pow(vector<int>{3, -1, 2, 0}, vector<int>{4, -3, -1, 0}), {81, -1, 0, 1}));
  const vector<std::uint8_t> bytes{200, 3};
  EXPECT_TRUE(holds(bytes + 100, {44, 103}));
  EXPECT_TRUE(holds(bytes < 300 && bytes != -1, {1, 1}));
  EXPECT_TRUE(throws<argument_error>([&] { bytes + 300; }, {"300", "uint8"}));
}

TEST(Complex, FunctionsMatchTheStandardLibrary) {
  using z = std::complex<double>;
  const std::vector<z> points{{0.5, -1.25}, {-2, 0.75}, {-3, 0}, {1e-3, 2}};
  const vector<z> x(points);
  const auto check = [&](const expr<z, 1>& formula, z (*reference)(z)) {
    const std::vector<z> actual = formula.to_host();
    for (std::size_t i = 0; i < points.size(); ++i) {
      EXPECT_LE(std::abs(actual[i] - reference(points[i])), 2e-15 * std::abs(reference(points[i])))
          << points[i];
    }
  };
  check(x % conj(x) / (x + z(0, 1)), [](z v) { return v * std::conj(v) / (v + z(0, 1)); });
  check(sqrt(x) + rsqrt(x), [](z v) { return std::sqrt(v) + 1.0 / std::sqrt(v); });
  check(exp(x) % log(x), [](z v) { return std::exp(v) * std::log(v); });
  check(sin(x) % cos(x) % tan(x), [](z v) { return std::sin(v) * std::cos(v) * std::tan(v); });
  check(sinh(x) % cosh(x) % tanh(x),
        [](z v) { return std::sinh(v) * std::cosh(v) * std::tanh(v); });
  check(pow(x, 1.5) % sign(x), [](z v) { return std::pow(v, 1.5) * v / std::abs(v); });
  check(abs(x) + real(x) - 2 * imag(x),
        [](z v) { return z(std::abs(v) + v.real() - 2 * v.imag()); });
  EXPECT_EQ((scalar<z>(z(1e300, 1e300)) / z(1e300, 1e300)).item(), z(1));
}

}  // namespace
}  // namespace gx::testing
