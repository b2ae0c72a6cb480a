// The BLAS on views, level 1, special values, and errors.
#include "support/support.hpp"

namespace gx::testing {
namespace {

using z = std::complex<double>;

TEST(Level1, OnViews) {
  matrix<double> a{{1, -2, 3}, {4, 5, -6}};
  blas::axpy(2, a.row(0), a.row(1));
  blas::scal(scalar<double>(-1), a.col(0));
  EXPECT_TRUE(holds(a, {-1, -2, 3, -6, 1, 0}));
  blas::swap(a.row(0), a.row(1));
  blas::swap(a.row(0), a.row(0));
  blas::copy(a.col(0) + 1, a.col(2));
  EXPECT_TRUE(holds(a, {-6, 1, -5, -1, -2, 0}));
  const double product = blas::dot(a.row(0), a.row(1));
  const index_t place = blas::iamax(a.row(1));
  EXPECT_EQ(product, 4);
  EXPECT_EQ(place, 1);
  EXPECT_TRUE(holds(blas::asum(a.row(0)), {12}));
  blas::rot(a.row(0), a.row(1), 0, 1);
  EXPECT_TRUE(holds(a, {-1, -2, 0, 6, -1, 5}));
}

TEST(Level1, OnComplexNumbers) {
  const vector<z> x{z(3, 3), z(0, 5)}, y{z(0, 1), z(2, 0)};
  EXPECT_EQ(blas::dotc(x, y).item(), z(3, -7));
  EXPECT_EQ(blas::dotu(x, y).item(), z(-3, 13));
  EXPECT_EQ(blas::asum(x).item(), 11);
  EXPECT_EQ(blas::iamax(x).item(), 0);  // by |real| + |imag|
}

TEST(Level1, OnExtremes) {
  EXPECT_TRUE(near(values(blas::nrm2(vector<float>{3e20F, 4e20F})), {5e20}, 0x1p-22));
  EXPECT_TRUE(near(values(blas::nrm2(vector<float>{3e-28F, 4e-28F})), {5e-28}, 0x1p-22));
  EXPECT_TRUE(near(values(blas::nrm2(vector<double>{3e200, 4e200})), {5e200}, 0x1p-51));
  EXPECT_EQ(blas::iamax(vector<double>{0, nan, 2}).item(), 1);
  EXPECT_EQ(blas::iamax(vector<double>()).item(), 0);
  const vector<float> x{0x1p24F, 1, -0x1p24F}, all_ones{1, 1, 1};
  EXPECT_EQ(blas::dsdot(x, all_ones).item(), 1);
  EXPECT_EQ(blas::sdsdot(2, x, all_ones).item(), 3);
  vector<double> y{nan, 1};
  blas::scal(0, y);
  EXPECT_TRUE(holds(y, {nan, 0}));
}

TEST(Level1, IncrementsThatAreNegativeOrZero) {
  vector<double> x{1, 2, 3}, y{10, 20, 30};
  blas::axpy(3, 1, x.data(), -1, y.data(), 1);
  blas::axpy(2, 2, x.data() + 1, 0, y.data(), -2);
  EXPECT_TRUE(holds(y, {17, 22, 35}));
  blas::axpy(3, 1, x.data(), 1, y.data(), 0);
  blas::copy(3, x.data(), -1, y.data() + 1, 0);
  blas::scal(3, 5, y.data(), -1);
  EXPECT_TRUE(holds(y, {23, 1, 35}));
  blas::swap(3, x.data(), 1, y.data(), 0);
  EXPECT_TRUE(holds(concat(x, y), {23, 1, 2, 3, 1, 35}));
  EXPECT_EQ(blas::dot(3, x.data(), 0, y.data(), 1).item(), 23 * 39);
  EXPECT_EQ(blas::asum(3, x.data(), 0).item(), 0);
  EXPECT_EQ(blas::dot(-1, x.data(), 1, y.data(), 1).item(), 0);
}

TEST(Level1, SwapsElementsThatInterleaveIrregularly) {
  vector<float> x = arange<float>(12);
  blas::swap(2, x.data(), 7, x.data() + 2, 6);
  EXPECT_TRUE(holds(x, {2, 1, 0, 3, 4, 5, 6, 8, 7, 9, 10, 11}));
}

TEST(Level1, RotationsZeroTheSecondElement) {
  double a = 3e200, b = -4e200, c = 0, s = 0;
  blas::rotg(a, b, c, s);
  EXPECT_TRUE(near({a, c, s}, {-5e200, -0.6, 0.8}, 0x1p-51));
  double d1 = 2e-10, d2 = 3, x1 = 5;
  std::array<double, 5> parameters{};
  blas::rotmg(d1, d2, x1, 7, parameters.data());
  vector<double> x{5}, y{7};
  blas::rotm(x, y, parameters.data());
  EXPECT_TRUE(near({x.item(), y.item(), d1 * x1 * x1}, {x1, 0, 147 + 5e-9}, 0x1p-50, 0x1p-50));
}

TEST(Blas, TheViewFormsOfTheContract) {
  const matrix<float> a{{1, float(nan)}, {2, 3}};
  const vector<float> x{1, -1};
  vector<float> y{float(nan), float(nan)};
  blas::symv(lower, 2, a, x, scalar<float>(0), y);
  EXPECT_TRUE(holds(y, {-2, -2}));
  blas::trmv(upper, non_unit_diagonal, a.t(), y);
  blas::trsv(lower, unit_diagonal, a, y);
  EXPECT_TRUE(holds(y, {-6, 6}));
  matrix<float> c{{float(nan), 77}, {float(nan), float(nan)}};
  blas::syrk(lower, 1, triangular(a, lower), 0, c);
  blas::syr(lower, 1, x, c);
  EXPECT_TRUE(holds(c, {2, 77, 1, 14}));
  matrix<float> b{{1, 11}};
  blas::trsm(right, upper, non_unit_diagonal, 2, a.t(), b);
  EXPECT_TRUE(holds(b, {2, 6}));
  // The second difference, by its three diagonals.
  vector<float> second(3);
  blas::gbmv(1, 1, 1, matrix<float>{{float(nan), 1, 1}, {-2, -2, -2}, {1, 1, float(nan)}},
             vector<float>{1, 4, 9}, 0, second);
  EXPECT_TRUE(holds(second, {2, 2, -14}));
}

TEST(Blas, TakesSixteenBitTypes) {
  const matrix<bfloat16> a = mod(counting<int>(40, 40), 3);
  matrix<bfloat16> c(40, 40);
  vector<float16> y(40);
  blas::syrk(upper, 1, a, 0, c);
  blas::symv(upper, 0.5, cast<float16>(c), eye<float16>(40).col(3), 0, y);
  EXPECT_TRUE(holds(y, values(0.5 * cast<float>(a) * cast<float>(a.row(3)))));
  vector<bfloat16> x{2, 4, 2};
  blas::tbsv(lower, non_unit_diagonal, matrix<bfloat16>{{2, 2, 2}, {2, 2, 0}}, x);
  EXPECT_TRUE(holds(x, {1, 1, 0}));
}

TEST(Blas, QuickReturnsAreTheReferences) {
  vector<double> y{1, 2};
  blas::gemv(1, matrix<double>(2, 0), vector<double>(), 0, y);
  blas::axpy(0, full<double>({2}, nan), y);
  EXPECT_TRUE(holds(y, {1, 2}));
  matrix<z> c{{z(1, 5)}};
  blas::herk(lower, 1, matrix<z>(1, 0), 1, c);
  EXPECT_EQ(c.item(), z(1, 5));
  blas::herk(lower, 0, matrix<z>{{nan}}, 2, c);
  EXPECT_EQ(c.item(), z(2, 0));
  for (const detail::coefficient& zero :
       {detail::coefficient(0), detail::coefficient(scalar<double>(0))}) {
    matrix<double> b = full<double>({3, 2}, nan);
    blas::trsm(left, lower, non_unit_diagonal, zero, matrix<double>(3, 3), b);
    EXPECT_TRUE(is_filled_with(b, 0));
  }
}

TEST(Blas, OutputsMayOverlapInputs) {
  matrix<double> a{{1, 2}, {3, 4}};
  blas::syr2k(lower, 1, a, a, 0, a);
  EXPECT_TRUE(holds(a, {10, 2, 22, 50}));
  blas::syr(upper, 1, a.row(0), a);
  EXPECT_TRUE(holds(a, {110, 22, 22, 54}));
}

TEST(Blas, PointersIntoTensorsAreTrackedLikeThem) {
  vector<float> x{1, 2};
  const auto doubled = 2 * x;
  blas::scal(2, 3, x.data(), 1);
  EXPECT_TRUE(throws<stale_expression>([&] { eval(doubled); }));
}

TEST(Blas, ErrorsNameBothSizesAndChangeNothing) {
  vector<double> x(5), y{1, 2, 3};
  matrix<double> a(3, 4);
  EXPECT_TRUE(throws<argument_error>([&] { blas::axpy(3, 1, x.data(), 3, y.data(), 1); },
                                     {"axpy", "x needs 7", "has 5"}));
  EXPECT_TRUE(throws<argument_error>(
      [&] { blas::gemv(row_major, op::none, 3, 4, 1, a.data(), 3, x.data(), 1, 0, y.data(), 1); },
      {"gemv", "leading dimension", "is 3", "at least 4"}));
  EXPECT_TRUE(throws<argument_error>(
      [&] { blas::gemv(row_major, op::none, 3, 4, 1, a.data(), 4, x.data(), 0, 0, y.data(), 1); },
      {"incx"}));
  EXPECT_TRUE(throws<shape_error>([&] { blas::gemv(1, a, x, 0, y); }, {"3x4", "5 elements"}));
  EXPECT_TRUE(throws<shape_error>([&] { blas::copy(x, y); }, {"5 elements", "3 elements"}));
  EXPECT_TRUE(
      throws<shape_error>([&] { blas::tpsv(lower, unit_diagonal, x, y); }, {"tpsv", "5 elements"}));
  EXPECT_TRUE(throws<argument_error>([&] { blas::scal(z(0, 1), y); }, {"scal", "complex"}));
  EXPECT_TRUE(throws<argument_error>([&] { blas::copy(vector<z>(3), y); }, {"copy", "complex"}));
  EXPECT_TRUE(holds(y, {1, 2, 3}));
}

}  // namespace
}  // namespace gx::testing
