// Element types: how they combine, convert and round.
#include <gx/core/scalar_functions.hpp>

#include <algorithm>
#include <cmath>

#include "support/support.hpp"

namespace gx::testing {
namespace {

using std::complex, std::int64_t, std::int8_t, std::uint8_t;

template <class T>
const matrix<T>& any();
template <class Expected, class E>
constexpr bool gives = std::is_same_v<typename E::value_type, Expected>;

static_assert(gives<float, decltype(any<int64_t>() + any<float>())>);
static_assert(gives<complex<double>, decltype(any<double>() + any<complex<float>>())>);
static_assert(gives<int, decltype(any<int8_t>() + any<uint8_t>())>);
static_assert(gives<float, decltype(any<float16>() + any<bfloat16>())>);
static_assert(gives<float, decltype(any<fp8_e4m3>() + any<fp8_e5m2>())>);
static_assert(gives<float16, decltype(any<int>() + any<float16>())>);
static_assert(gives<float, decltype(2.0 * any<float>())>);
static_assert(gives<int8_t, decltype(2 * any<int8_t>())>);
static_assert(gives<double, decltype(2.0F * any<int>())>);
static_assert(gives<double, decltype(any<int>() / any<int>())>);
static_assert(gives<complex<float>, decltype(complex<double>() * any<float>())>);
static_assert(gives<float, decltype(abs(any<complex<float>>()))>);
static_assert(gives<bool, decltype(any<float>() < 1)>);
static_assert(gives<float, decltype(where(any<bool>(), 1, any<float>()))>);
static_assert(gives<int, decltype(any<int8_t>() * any<int8_t>())>);
static_assert(gives<float, decltype(any<fp8_e4m3>() * any<fp8_e4m3>())>);
static_assert(gives<bfloat16, decltype(any<bfloat16>() * any<bfloat16>())>);

template <class T>
class SmallFloats : public ::testing::Test {
 protected:
  // Every finite value that is not negative, in order.
  static std::vector<T> ladder() {
    std::vector<T> all{T(0)};
    while (all.back().bits != std::numeric_limits<T>::max().bits) {
      all.push_back(all.back());
      ++all.back().bits;
    }
    return all;
  }
};
using small_types = ::testing::Types<float16, bfloat16, fp8_e4m3, fp8_e5m2>;
TYPED_TEST_SUITE(SmallFloats, small_types, );

TYPED_TEST(SmallFloats, RoundToNearestEvenOnTheHostAndTheDevice) {
  using T = TypeParam;
  const std::vector<T> ladder = this->ladder();
  std::vector<double> points;
  std::vector<double> expected;
  for (std::size_t i = 0; i + 1 < ladder.size(); ++i) {
    const double low = ladder[i], high = ladder[i + 1], middle = (low + high) / 2;
    // Rounding these neighbours of the tie to float first would make them ties.
    points.insert(points.end(),
                  {low, std::nextafter(middle, 0.0), -middle, std::nextafter(middle, infinity)});
    expected.insert(expected.end(), {low, low, i % 2 == 0 ? -low : -high, high});
  }
  const std::vector<T> on_host(points.begin(), points.end());
  EXPECT_TRUE(same({on_host.begin(), on_host.end()}, expected));
  EXPECT_TRUE(holds(cast<T>(vector<double>(points)), expected));
  EXPECT_TRUE(holds(cast<float>(vector<T>(on_host)), expected));
  const vector<float> ties = vector<double>(points)(range(2, end, 4));
  EXPECT_TRUE(same(values(cast<T>(ties)), values(vector<double>(expected)(range(2, end, 4)))));
}

TEST(SmallFloat, BitsAndLimitsAreCudas) {
  EXPECT_EQ(float16(1).bits, 0x3c00);
  EXPECT_EQ(bfloat16(-2).bits, 0xc000);
  EXPECT_EQ(fp8_e4m3(1).bits, 0x38);
  EXPECT_EQ(fp8_e5m2(1).bits, 0x3c);
  EXPECT_EQ(std::numeric_limits<float16>::max(), 65504);
  EXPECT_EQ(std::numeric_limits<float16>::denorm_min(), std::ldexp(1.0F, -24));
  EXPECT_EQ(std::numeric_limits<fp8_e4m3>::denorm_min(), std::ldexp(1.0F, -9));
}

TYPED_TEST(SmallFloats, HaveLimitsThatAgreeWithTheirValues) {
  using limits = std::numeric_limits<TypeParam>;
  constexpr TypeParam most = limits::max(), least = limits::min();
  EXPECT_EQ(limits::lowest(), -most);
  EXPECT_EQ(limits::epsilon(), std::ldexp(1.0F, 1 - limits::digits));
  EXPECT_EQ(limits::round_error(), 0.5F);
  EXPECT_EQ(limits::max_exponent, std::ilogb(float(most)) + 1);
  EXPECT_EQ(limits::min_exponent, std::ilogb(float(least)) + 1);
  EXPECT_EQ(limits::max_exponent10, std::floor(std::log10(float(most))));
  EXPECT_EQ(limits::min_exponent10, std::ceil(std::log10(float(least))));
}

TEST(HostScalars, AsAConditionAreTrueUnlessZero) {
  const vector<uint8_t> a{1}, b{2};
  EXPECT_TRUE(holds(where(0.5, a, b), {1}));
  EXPECT_TRUE(holds(where(256, a, b), {1}));
  EXPECT_TRUE(holds(where(0.0, a, b), {2}));
}

TEST(SmallFloat, CastsToFp8SaturateAndOthersOverflow) {
  EXPECT_TRUE(is_filled_with(cast<fp8_e4m3>(vector<float>{448, 464, 465, 1000}), 448));
  const vector<double> x{1e300, -infinity, nan};
  EXPECT_TRUE(holds(cast<fp8_e4m3>(x), {448, -448, nan}));
  EXPECT_TRUE(holds(cast<fp8_e5m2>(x), {57344, -57344, nan}));
  EXPECT_TRUE(holds(cast<float16>(x), {infinity, -infinity, nan}));
  EXPECT_TRUE(holds(cast<bfloat16>(x), {infinity, -infinity, nan}));
}

TEST(SmallFloat, IsRoundedOnlyWhenAssignedCastOrMultiplied) {
  for (const context& device : {current_context(), unfused_context()}) {
    const context_scope scope(device);
    const matrix<bfloat16> big{{256}}, one{{1}};
    EXPECT_TRUE(holds(big + one - big, {1}));
    EXPECT_TRUE(holds(cast<bfloat16>(big + one) - big, {0}));
    EXPECT_TRUE(holds((big + one) * one - big, {0}));
    EXPECT_TRUE(holds(matrix<bfloat16>{{256, 1}} * matrix<bfloat16>{{1}, {1}} - big, {1}));
    EXPECT_TRUE(holds(matrix<float>(big + one), {257}));
  }
}

TEST(SmallFloat, SlicesAtOddOffsets) {
  const vector<float16> x = arange<float16>(10);
  EXPECT_TRUE(holds(2 * x(range(1, 9)), {2, 4, 6, 8, 10, 12, 14, 16}));
  EXPECT_TRUE(holds(2 * counting<float16>(2, 9).block(0, 1, 2, 2), {2, 4, 20, 22}));
}

TEST(Cast, RealToIntegerTruncatesAndSaturates) {
  const vector<float> x{-1.9F, 2.9F, 1e30F, -1e30F, float(nan)};
  EXPECT_TRUE(holds(cast<int>(x), {-1, 2, 2147483647, -2147483648.0, 0}));
  EXPECT_TRUE(holds(cast<uint8_t>(x), {0, 2, 255, 0, 0}));
  EXPECT_TRUE(holds(cast<bool>(x - 2.9F), {1, 0, 1, 1, 1}));
  EXPECT_EQ(cast<int64_t>(x)(2).item(), std::numeric_limits<int64_t>::max());
}

TEST(Sources, HaveTheirValuesAndTakeNoMemory) {
  reset_stats();
  const auto huge = ones<double>({index_t{1} << 20, 1 << 20}) + eye<double>(1 << 20);
  EXPECT_EQ(stats().peak_bytes, stats().bytes_in_use);
  EXPECT_TRUE(holds(huge.block(999999, 1000000, 2, 1), {1, 2}));
  EXPECT_TRUE(holds(zeros<complex<float>>({2}) == 0, {1, 1}));
  EXPECT_TRUE(holds(full<int>({1, 2}, 7), {7, 7}));
  EXPECT_TRUE(holds(diag(vector<float>{float(infinity), 2}), {infinity, 0, 0, 2}));
  EXPECT_TRUE(holds(linspace<float>(1, 2, 5), {1, 1.25, 1.5, 1.75, 2}));
  EXPECT_TRUE(holds(linspace<double>(0.1, 0.7, 7)(range(0, end, 6)), {0.1, 0.7}));
  EXPECT_TRUE(holds(linspace<double>(3, 9, 1), {3}));
  EXPECT_TRUE(holds(outer(arange<int>(2), arange<int>(3)), {0, 0, 0, 0, 1, 2}));
}

std::pair<double, double> mean_and_variance(const std::vector<double>& sample) {
  double sum = 0;
  double squares = 0;
  for (const double x : sample) {
    sum += x;
    squares += x * x;
  }
  const double mean = sum / double(sample.size());
  return {mean, squares / double(sample.size()) - mean * mean};
}

TEST(Exponential, OfTheGpuIsWithinOneLastPlace) {
  using detail::branchless::exp;
  for (int i = -750000; i <= 709000; i += 7) {
    const double x = 0.001 * i, found = exp(x);
    const long double exact = std::exp(static_cast<long double>(x));
    ASSERT_LE(std::abs(found - exact), std::nextafter(found, infinity) - found) << x;
  }
  EXPECT_TRUE(same({exp(0), exp(710), exp(1e300), exp(infinity), exp(-infinity), exp(nan)},
                   {1, infinity, infinity, infinity, 0, nan}));
}

TEST(HyperbolicTangent, OfTheGpuIsWithinTwoLastPlaces) {
  using detail::branchless::tanh;
  for (int i = -40000; i <= 3100; ++i) {
    const double x = std::exp(0.001 * i), found = tanh(x);
    const long double exact = std::tanh(static_cast<long double>(x));
    ASSERT_LE(std::abs(found - exact), 2 * (std::nextafter(found, infinity) - found)) << x;
  }
  EXPECT_TRUE(same({tanh(0), tanh(-1e300), tanh(infinity), tanh(nan)}, {0, -1, 1, nan}));
}

TEST(Functions, OfFloatsOnTheHostAreWithinOneLastPlace) {
  const context_scope scope(context::host());
  // Of every exponent, and beside the zeros of the sine and the cosine.
  const vector<float> x = cast<float>(concat(exp2(linspace<double>(-149, 127.9, 100'000)),
                                             -1.5707963267948966 * arange<double>(1, 700'000, 7)));
  const std::vector<double> given = values(x);
  const auto check = [&](const auto& found, double (*exact)(double)) {
    const auto at = [&](index_t i, index_t /*j*/) { return exact(given[i]); };
    return near(values(found), tabulate(x.size(), 1, at), 0x1p-23);
  };
  EXPECT_TRUE(check(sin(x), std::sin));
  EXPECT_TRUE(check(cos(x), std::cos));
  EXPECT_TRUE(check(log(x), std::log));
}

TEST(Powers, OfHalvesKeepTheRulesOfPow) {
  const std::vector<double> bases{0.3,  4,  1e19,     1e-30,     1e250, 0,
                                  -0.0, -2, infinity, -infinity, nan};
  for (const double exponent : {0.5, -0.5, 1.5, -1.5}) {
    const auto power = [&](index_t i, index_t /*j*/) { return std::pow(bases[i], exponent); };
    EXPECT_TRUE(near(values(pow(vector<double>(bases), exponent)),
                     tabulate(std::ssize(bases), 1, power), 5e-16));
  }
}

TEST(Random, MatchesThePublishedPhiloxVectors) {
  EXPECT_EQ(std::uint64_t(detail::math::random_bits(0, 0, 0)), 0xe169c58d6627e8d5);
  EXPECT_EQ(std::uint64_t(detail::math::random_bits(-1, -1, -1)), 0x41c83b0e408f276d);
}

TEST(Random, HasTheRightMoments) {
  rng generator(7);
  const auto [normal_mean, normal_variance] =
      mean_and_variance(values(generator.normal<float>({40000}, 3, 2)));
  EXPECT_NEAR(normal_mean, 3, 0.04);
  EXPECT_NEAR(normal_variance, 4, 0.12);
  const auto [uniform_mean, uniform_variance] =
      mean_and_variance(values(generator.uniform<double>({40000}, -1, 5)));
  EXPECT_NEAR(uniform_mean, 2, 0.04);
  EXPECT_NEAR(uniform_variance, 3, 0.06);
  EXPECT_NEAR(
      mean_and_variance(values(square(abs(generator.normal<complex<float>>({40000}))))).first, 1,
      0.02);
}

TEST(Random, StaysWithinItsHalfOpenRange) {
  rng generator(8);
  const std::vector<double> coarse = values(generator.uniform<bfloat16>({20000}, 0.1, 1));
  EXPECT_GE(*std::min_element(coarse.begin(), coarse.end()), 0.1);
  EXPECT_EQ(*std::max_element(coarse.begin(), coarse.end()), 1 - 1.0 / 256);
  const std::vector<double> dice = values(generator.integers<int8_t>({1000}, -3, 3));
  EXPECT_EQ(*std::min_element(dice.begin(), dice.end()), -3);
  EXPECT_EQ(*std::max_element(dice.begin(), dice.end()), 2);
  EXPECT_TRUE(
      throws<argument_error>([&] { generator.integers<int8_t>({1}, 0, 200); }, {"[0, 200)"}));
  EXPECT_TRUE(throws<argument_error>([&] { generator.uniform<float>({1}, 2, 1); }, {"[2, 1)"}));
  EXPECT_TRUE(throws<argument_error>([&] { generator.normal<float>({1}, 0, -1); }, {"-1"}));
}

TEST(Random, ADrawIsFixedAndTheSameOnEveryDevice) {
  rng generator(9);
  const auto uniform = generator.uniform<float>({30, 20}, -0.3, 0.9);
  const auto normal = generator.normal<double>({600});
  const auto integers = generator.integers<int64_t>({600}, -5, int64_t{1} << 50);
  const std::vector<double> first = values(uniform), second = values(normal),
                            third = values(integers);
  EXPECT_NE(first, values(generator.uniform<float>({30, 20}, -0.3, 0.9)));
  EXPECT_TRUE(same(values(uniform.t().col(1)), {first.begin() + 20, first.begin() + 40}));
  const context_scope scope(context::host());
  EXPECT_TRUE(holds(rng(9).uniform<float>({30, 20}, -0.3, 0.9), first));
  EXPECT_TRUE(near(values(normal), second, 1e-14));
  EXPECT_TRUE(holds(integers, third));
}

TEST(SmallFloats, AreNotRoundedOnTheirWayToAWiderHostType) {
  const vector<float16> h = ones<float16>({100000});
  const float total = sum(h);
  EXPECT_EQ(total, 100000);
  std::array<double, 1> copied{};
  sum(h, keepdims).copy_to(copied);
  EXPECT_EQ(copied[0], 100000);
  EXPECT_EQ(sum(h).item(), float16(infinity));
}

TEST(SmallFloats, AreComparedWithTheScalarRoundedToTheirType) {
  const vector<float16> h = full<float16>({3}, 0.1);
  EXPECT_TRUE(all_of(h == 0.1 && 0.1F == h && h >= 0.1 && h <= 0.1));
  EXPECT_FALSE(any_of(h != 0.1 || h < 0.1 || 0.1 < h));
  EXPECT_TRUE(all_of(-h == -0.1 && 2 * h == 0.2 && max(h) == 0.1));
  // A formula's value is exact, and so are scalars that the type cannot hold.
  const vector<float16> many = ones<float16>({2049});
  EXPECT_TRUE(sum(many) == 2049 && !(sum(many) > 2049));
  EXPECT_TRUE(50 * sum(many) > 70000);
  EXPECT_TRUE(all_of(vector<fp8_e4m3>{448.0F} < 1000));
}

TEST(ComplexFunctions, AreExactWhereTheAnswerIs) {
  using complex = std::complex<double>;
  EXPECT_EQ(sqrt(scalar<complex>(5e-324)).item(), std::sqrt(5e-324));
  EXPECT_EQ(pow(scalar<complex>(complex(0, 1)), 2).item(), -1.0);
  const scalar<complex> huge(complex(1e308, 1e308));
  EXPECT_EQ((huge / huge).item(), 1.0);
}

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#pragma GCC diagnostic ignored "-Wparentheses"
TEST(MisleadingFormulas, KeepTheirValuesAndAreExplained) {
  const auto warning_of = [](const auto& formula) {
    const std::string text = text_of(explain(formula));
    return text.substr(std::min(text.find("warning"), text.size()));
  };
  using ::testing::IsSubstring;
  const vector<float> x{-1, 1, 3};
  const expr<bool, 1> chained = 0 < x < 2;  // NOLINT(bugprone-chained-comparison): the subject
  EXPECT_TRUE(holds(chained, {1, 1, 1}));
  EXPECT_PRED_FORMAT2(IsSubstring, "a < x && x < b", warning_of(chained && x > 0));
  const matrix<int> a{{1, 2}, {3, 4}};
  EXPECT_TRUE(holds(roll(a, 1), {3, 4, 1, 2}));
  EXPECT_PRED_FORMAT2(IsSubstring, "NumPy flattens", warning_of(roll(a, 1)));
  EXPECT_PRED_FORMAT2(IsSubstring, "NumPy flattens", warning_of(take(a, vector<int>{1})));
  const vector<bfloat16> scores = x;
  const auto masked = scores + -1e9F * (x > 0);
  static_assert(std::is_same_v<decltype(masked)::value_type, double>);
  EXPECT_PRED_FORMAT2(IsSubstring, "gx::cast<T>(mask)", warning_of(masked));
  EXPECT_PRED_FORMAT2(IsSubstring, "gx::cast<T>(mask)",
                      warning_of(maximum(x, (1 - (x > 0)) * 2.F)));

  EXPECT_EQ(warning_of(results(roll(x, 1), (x > 0) == (x < 2), (x > 0) == 0, x + 0.5 * (x > 0),
                               scores + where(x > 0, -1e9F, 0.F), scores + cast<double>(x > 0))),
            "");
}

}  // namespace
}  // namespace gx::testing
