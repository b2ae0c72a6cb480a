// The BLAS near the ends of the range, where the answer fits but a careless order would not.
#include "support/support.hpp"

namespace gx::testing {
namespace {

template <class T>
class BlasRange : public ::testing::Test {
 protected:
  using real_part = decltype(std::abs(T()));
  using limits = std::numeric_limits<real_part>;

  // Powers of two, so that all is exact. The square of `large` overflows.
  static constexpr real_part large = sizeof(real_part) == 4 ? 0x1p70 : 0x1p600;
  static constexpr real_part small = 1 / large;
  static constexpr real_part very_large = sizeof(real_part) == 4 ? 0x1p100 : 0x1p900;

  struct factors {
    real_part alpha, a, b;
    double product;
  };
  // The first two need alpha applied early, and the others need it kept from one operand.
  static constexpr std::array<factors, 6> cases{
      {{small, large, large, large},
       {very_large, 1 / very_large, 1 / very_large, 1 / very_large},
       {small, very_large, 1 / very_large, small},
       {small, 1 / very_large, very_large, small},
       {large, very_large, 1 / very_large, large},
       {large, 1 / very_large, very_large, large}}};

  static matrix<T> square(real_part value) { return full<T>({2, 2}, value); }
  static vector<T> line(real_part value, index_t size = 2) { return full<T>({size}, value); }

  template <expression E>
  static ::testing::AssertionResult is(const E& actual, const std::vector<double>& expected) {
    if (auto verdict = is_filled_with(imag(actual), 0); !verdict) return verdict;
    return holds(real(actual), expected);
  }

  // Calls routine(output), and compares the output with multiples of `unit`.
  template <class Output, class Routine>
  static ::testing::AssertionResult gives(Output output, Routine routine, double unit,
                                          std::vector<double> multiples) {
    routine(output);
    for (double& each : multiples) each *= unit;
    return is(output, multiples);
  }
};

using Types = ::testing::Types<float, double, std::complex<float>, std::complex<double>>;
TYPED_TEST_SUITE(BlasRange, Types, );

TYPED_TEST(BlasRange, UpdatesOfLowRank) {
  for (const auto& each : this->cases) {
    SCOPED_TRACE(::testing::Message() << each.alpha << " * " << each.a << " * " << each.b);
    const auto alpha = each.alpha;
    const auto x = this->line(each.a), y = this->line(each.b);
    const auto whole = [&](auto routine, const std::vector<double>& multiples) {
      return this->gives(this->square(0), routine, each.product, multiples);
    };
    const auto packed = [&](auto routine, const std::vector<double>& multiples) {
      return this->gives(this->line(0, 3), routine, each.product, multiples);
    };
    EXPECT_TRUE(whole([&](auto& a) { blas::ger(alpha, x, y, a); }, {1, 1, 1, 1}));
    EXPECT_TRUE(whole([&](auto& a) { blas::gerc(alpha, x, y, a.t()); }, {1, 1, 1, 1}));
    EXPECT_TRUE(whole([&](auto& a) { blas::syr2(upper, alpha, x, y, a); }, {2, 2, 0, 2}));
    EXPECT_TRUE(whole([&](auto& a) { blas::her2(lower, alpha, x, y, a); }, {2, 0, 2, 2}));
    EXPECT_TRUE(packed([&](auto& a) { blas::spr2(upper, alpha, x, y, a); }, {2, 2, 2}));
    EXPECT_TRUE(packed([&](auto& a) { blas::hpr2(lower, alpha, x, y, a); }, {2, 2, 2}));
    if (each.a != each.b) continue;
    EXPECT_TRUE(whole([&](auto& a) { blas::syr(lower, alpha, x, a); }, {1, 0, 1, 1}));
    EXPECT_TRUE(whole([&](auto& a) { blas::her(upper, alpha, x, a); }, {1, 1, 0, 1}));
    EXPECT_TRUE(packed([&](auto& a) { blas::spr(lower, alpha, x, a); }, {1, 1, 1}));
    EXPECT_TRUE(packed([&](auto& a) { blas::hpr(upper, alpha, x, a); }, {1, 1, 1}));
    const scalar<decltype(std::abs(alpha))> on_device(alpha);
    EXPECT_TRUE(whole([&](auto& a) { blas::ger(on_device, x, y, a); }, {1, 1, 1, 1}));
    EXPECT_TRUE(whole([&](auto& a) { blas::her(lower, on_device, x, a); }, {1, 0, 1, 1}));
  }
}

TYPED_TEST(BlasRange, UpdatesScaleFirstByAnOrdinaryAlpha) {
  const auto root =
      std::ldexp(typename TestFixture::real_part(1), TestFixture::limits::max_exponent / 2);
  const double quarter = double(root / 4) * root;
  const auto x = this->line(root);
  EXPECT_TRUE(this->gives(this->square(0), [&](auto& a) { blas::ger(0.25, x, x, a); }, quarter,
                          {1, 1, 1, 1}));
  EXPECT_TRUE(this->gives(this->square(0), [&](auto& a) { blas::syr(lower, 0.25, x, a); }, quarter,
                          {1, 0, 1, 1}));
  auto y = this->line(0, 1);
  const auto terms = this->line(typename TestFixture::real_part(2 * quarter));
  blas::axpy(2, 0.25, terms.data(), 1, y.data(), 0);
  EXPECT_TRUE(this->is(y, {quarter}));
}

TYPED_TEST(BlasRange, Products) {
  for (const auto& each : this->cases) {
    SCOPED_TRACE(::testing::Message() << each.alpha << " * " << each.a << " * " << each.b);
    const auto alpha = each.alpha;
    const auto a = this->square(each.a), b = this->square(each.b);
    const auto x = this->line(each.b), ap = this->line(each.a, 3);
    const auto old = typename TestFixture::real_part(each.product);
    const auto to_vector = [&](auto routine, const std::vector<double>& multiples) {
      return this->gives(this->line(old), routine, each.product, multiples);
    };
    const auto to_matrix = [&](auto routine, const std::vector<double>& multiples) {
      return this->gives(this->square(old), routine, each.product, multiples);
    };
    EXPECT_TRUE(to_vector([&](auto& y) { blas::gemv(alpha, a, x, 2, y); }, {4, 4}));
    EXPECT_TRUE(to_vector([&](auto& y) { blas::gbmv(1, 0, alpha, a, x, 0, y); }, {1, 2}));
    EXPECT_TRUE(to_vector([&](auto& y) { blas::hemv(lower, alpha, a, x, 1, y); }, {3, 3}));
    EXPECT_TRUE(to_vector([&](auto& y) { blas::sbmv(upper, alpha, a, x, 0, y); }, {2, 2}));
    EXPECT_TRUE(to_vector([&](auto& y) { blas::hpmv(lower, alpha, ap, x, 0, y); }, {2, 2}));
    EXPECT_TRUE(to_matrix([&](auto& c) { blas::gemm(alpha, a, b, 2, c); }, {4, 4, 4, 4}));
    EXPECT_TRUE(
        to_matrix([&](auto& c) { blas::symm(right, lower, alpha, a, b, 0, c); }, {2, 2, 2, 2}));
    EXPECT_TRUE(to_matrix([&](auto& c) { blas::her2k(upper, alpha, a, b, 1, c); }, {5, 5, 1, 5}));
    EXPECT_TRUE(
        this->gives(b, [&](auto& c) { blas::trmm(left, lower, non_unit_diagonal, alpha, a, c); },
                    each.product, {1, 1, 2, 2}));
    std::vector cs{this->square(old), this->square(old)};
    blas::grouped_gemm(alpha, std::vector{a, a}, std::vector{b, b}, 2, cs);
    EXPECT_TRUE(this->is(cs[1], std::vector(4, 4 * each.product)));
    if (each.a != each.b) continue;
    EXPECT_TRUE(to_matrix([&](auto& c) { blas::syrk(lower, alpha, a, 0, c); }, {2, 1, 2, 2}));
    EXPECT_TRUE(to_matrix([&](auto& c) { blas::herk(upper, alpha, a, 2, c); }, {4, 4, 1, 4}));
  }
}

TYPED_TEST(BlasRange, SolvesWithAnExtremeAlpha) {
  for (const auto& each : this->cases) {
    SCOPED_TRACE(::testing::Message() << each.alpha << " * " << each.a << " * " << each.b);
    const matrix<TypeParam> a = eye<TypeParam>(2) / each.a;
    for (const matrix_side side : {left, right}) {
      const auto solve = [&](auto& b) {
        blas::trsm(side, lower, non_unit_diagonal, each.alpha, a, b);
      };
      EXPECT_TRUE(this->gives(this->square(each.b), solve, each.product, {1, 1, 1, 1}));
    }
  }
}

TYPED_TEST(BlasRange, SolvesWithDiagonalsThatHaveNoReciprocal) {
  using limits = typename TestFixture::limits;
  // The reciprocal of the first overflows, and that of the second is subnormal.
  for (const auto pivot :
       {limits::denorm_min() * 48,
        std::ldexp(typename TestFixture::real_part(1.5), limits::max_exponent - 1)}) {
    SCOPED_TRACE(pivot);
    const matrix<TypeParam> a{{pivot, 0}, {pivot / 2, pivot}};
    const vector<TypeParam> given{pivot, pivot};
    const auto solves = [&](auto routine) { return this->gives(given, routine, 1, {1, 0.5}); };
    EXPECT_TRUE(solves([&](auto& x) { blas::trsv(lower, non_unit_diagonal, a, x); }));
    const matrix<TypeParam> band{{pivot, pivot}, {pivot / 2, 0}};
    EXPECT_TRUE(solves([&](auto& x) { blas::tbsv(lower, non_unit_diagonal, band, x); }));
    const vector<TypeParam> packed{pivot, pivot / 2, pivot};
    EXPECT_TRUE(solves([&](auto& x) { blas::tpsv(lower, non_unit_diagonal, packed, x); }));
    EXPECT_TRUE(this->gives(this->square(pivot),
                            [&](auto& b) { blas::trsm(left, lower, non_unit_diagonal, 1, a, b); },
                            1, {1, 1, 0.5, 0.5}));
  }
}

TEST(BlasRanges, AProductWithAnOrdinaryAlphaIsAsManyLaunchesAsWithout) {
  const matrix<float> a = ones<float>({64, 64});
  matrix<float> c(64, 64);
  reset_stats();
  c = a * a + c;
  const auto without = stats().launches;
  for (const double alpha : {1.0, -0.5, 1e-9, 1e9}) {
    reset_stats();
    blas::gemm(alpha, a, a, 1, c);
    EXPECT_EQ(stats().launches, without) << alpha;
  }
}

TEST(BlasRanges, ComplexNumbersAreTakenPartByPart) {
  using z = std::complex<double>;
  vector<z> x{z(infinity, 1), z(7, 7), z(3, -infinity)};
  blas::scal(2, 2.0, x.data(), 2);
  EXPECT_TRUE(holds(concat(real(x), imag(x)), {infinity, 7, 6, 2, 7, -infinity}));
  constexpr double least = std::numeric_limits<double>::denorm_min();
  EXPECT_TRUE(near(values(blas::nrm2(full<z>({5000}, z(least, least)))), {100 * least}, 0, least));
  EXPECT_TRUE(holds(blas::nrm2(vector<z>{z(0x3p1000, 0x4p1000)}), {0x5p1000}));
}

TEST(BlasRanges, AnInfinityStaysOutOfRowsThatDoNotDependOnIt) {
  const matrix<float> a{{1, 0}, {2, 3}};
  const auto after = [](auto routine) {
    vector<float> x{1, float(infinity)};
    routine(x);
    return x;
  };
  EXPECT_TRUE(
      holds(after([&](auto& x) { blas::trmv(lower, non_unit_diagonal, a, x); }), {1, infinity}));
  EXPECT_TRUE(holds(after([&](auto& x) {
                      blas::tpmv(lower, non_unit_diagonal, vector<float>{1, 2, 3}, x);
                    }),
                    {1, infinity}));
  EXPECT_TRUE(
      holds(after([&](auto& x) { blas::tbmv(lower, unit_diagonal, a, x); }), {1, infinity}));
  EXPECT_TRUE(
      holds(after([&](auto& x) { blas::trsv(lower, non_unit_diagonal, a, x); }), {1, infinity}));
  EXPECT_TRUE(holds(after([&](auto& x) {
                      blas::tbsv(upper, non_unit_diagonal, matrix<float>{{2, 4}}, x);
                    }),
                    {0.5, infinity}));
}

}  // namespace
}  // namespace gx::testing
