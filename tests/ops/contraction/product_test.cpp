// What matrix products mean. layout_test.cpp covers their kernels' edges.
#include "support/support.hpp"

namespace gx::testing {
namespace {

TEST(Product, OfMatricesAndVectors) {
  const matrix<double> a{{1, 2, 3}, {4, 5, 6}};
  const vector<double> x{1, 0, -1}, y{1, 2};
  EXPECT_TRUE(holds(a * a.t(), {14, 32, 32, 77}));
  EXPECT_TRUE(holds(a * x + y, {-1, 0}));
  EXPECT_TRUE(holds(y * a, {9, 12, 15}));
  EXPECT_EQ(matmul(x, x).item(), 2);
  EXPECT_TRUE(holds(scalar<double>(2) * a.row(0), {2, 4, 6}));
  EXPECT_TRUE(holds(a * x + as_col(y) + a * a.t(), {13, 31, 32, 77}));
}

TEST(Product, BiasGoesWithRowsUnlessItIsAColumn) {
  const matrix<float> a = eye<float>(2);
  const vector<float> bias{10, 20};
  EXPECT_TRUE(holds(a * a + bias, {11, 20, 10, 21}));
  EXPECT_TRUE(holds(a * a + as_col(bias), {11, 10, 20, 21}));
}

TEST(Product, BatchAxesBroadcast) {
  const tensor<float, 4> a = reshape(arange<float>(2 * 5 * 3), {2, 1, 5, 3});
  const tensor<float, 3> b = reshape(arange<float>(4 * 3 * 2), {4, 3, 2});
  const auto element = [](index_t left_row, index_t batch, index_t j) {
    double sum = 0;
    for (index_t k = 0; k < 3; ++k) sum += double((left_row * 3 + k) * ((batch * 3 + k) * 2 + j));
    return sum;
  };
  EXPECT_TRUE(holds(a * b + 1, tabulate(40, 2, [&](index_t i, index_t j) {
                      return element(i / 20 * 5 + i % 5, i / 5 % 4, j) + 1;
                    })));
  EXPECT_TRUE(holds(a * b(1, all, all),
                    tabulate(10, 2, [&](index_t i, index_t j) { return element(i, 1, j); })));
  EXPECT_TRUE(holds(a(0, 0, 2, all) * b,
                    tabulate(4, 2, [&](index_t i, index_t j) { return element(2, i, j); })));
  EXPECT_TRUE(throws<shape_error>([&] { b.t() * tensor<float, 3>(3, 3, 1); }, {"4x2x3", "3x3x1"}));
}

TEST(Product, OfEveryOtherElementType) {
  const matrix<std::int8_t> bytes = full<std::int8_t>({3, 1100}, -128);
  EXPECT_TRUE(is_filled_with(bytes * bytes.t(), 1100 * 16384));
  const matrix<std::int64_t> wide{{index_t{1} << 31, 1}};
  EXPECT_EQ((wide * wide.t()).item(), (index_t{1} << 62) + 1);
  EXPECT_TRUE(
      holds(matrix<bool>{{true, true}, {false, false}} * matrix<bool>{{true}, {true}}, {1, 0}));
  EXPECT_TRUE(holds(matrix<fp8_e4m3>{{448, 1}} * matrix<fp8_e4m3>{{448}, {0.5}}, {200704.5}));
  EXPECT_TRUE(holds(matrix<int>{{1, 2}} * matrix<double>{{0.5}, {0.25}}, {1}));
  using z = std::complex<float>;
  const matrix<z> a{{z(1, 2), z(0, 1)}};
  EXPECT_EQ((a * a.t()).item(), z(-4, 4));
  EXPECT_EQ((cast<std::complex<double>>(a) * adjoint(a)).item(), 6.0);
}

// The left operand picks one row of the right one for each of its own, so every sum is exact.
template <class T, class Result>
void check_accumulation(index_t m, index_t n, index_t k) {
  SCOPED_TRACE(::testing::Message() << m << 'x' << n << 'x' << k);
  const auto i = as_col(arange<int>(m));
  const auto j = arange<int>(n);
  const auto picked = mod(i * 37, int(k));
  const matrix<T> a = cast<T>(picked == arange<int>(k));
  const matrix<T> b = cast<T>(mod(as_col(j) + 3 * arange<int>(k), 61));
  matrix<Result> c(m, n);
  with_every_algorithm(
      prepare(c, c + a * b.t()),
      [&] { EXPECT_TRUE(all_of(c == mod(i + j, 59) + mod(j + 3 * picked, 61))); },
      [&] { c = cast<Result>(mod(i + j, 59)); });
}

TEST(Product, OfThinOperandsAccumulatesInPlace) {
  check_accumulation<bfloat16, float>(13, 704, 200);
  check_accumulation<bfloat16, bfloat16>(700, 24, 200);
  check_accumulation<std::int8_t, std::int32_t>(29, 16, 400);
}

TEST(Product, OfSmallUnalignedOperandsNeedsNoCopies) {
  const matrix<bfloat16> a(7, 107), b(107, 5);
  EXPECT_EQ(explain(relu(a * b), target("sm_90")).temporary_bytes(), 0U);
  check_accumulation<bfloat16, float>(7, 5, 107);
  check_accumulation<float16, float16>(33, 150, 61);
}

// The lanes trade their sums before they store them.
TEST(Product, WithRowsThatStartAnywhereInASector) {
  check_accumulation<bfloat16, bfloat16>(301, 443, 16);
  check_accumulation<bfloat16, bfloat16>(301, 442, 16);
  check_accumulation<double, double>(299, 445, 5);
}

TEST(Product, OfManyRowsThatStartAnywhereInASector) {
  check_accumulation<float16, float>(1101, 923, 40);
  check_accumulation<float, float>(1101, 922, 40);
  check_accumulation<std::int8_t, std::int8_t>(1101, 923, 40);
}

// Only at this size does a persistent kernel store one tile while it multiplies the next.
TEST(Product, OfManyTilesAccumulatesInPlace) {
  if (!has_real_gpu()) GTEST_SKIP() << "needs a GPU";
  check_accumulation<bfloat16, bfloat16>(4100, 3336, 520);
  check_accumulation<float16, float>(4100, 3336, 136);
}

TEST(Product, OverNothingIsZero) {
  matrix<float> d = full<float>({2, 3}, float(nan));
  d = matrix<float>(2, 0) * matrix<float>(0, 3);
  EXPECT_TRUE(is_filled_with(d, 0));
  EXPECT_TRUE(is_filled_with(matrix<bfloat16>(2, 0) * matrix<bfloat16>(0, 3) + 1, 1));
}

TEST(Product, DropsNoBitOfAFloatByDefault) {
  const matrix<float> a = full<float>({256, 256}, 1 + 1.0F / 4096);
  EXPECT_TRUE(is_filled_with(a * eye<float>(256), 1.000244140625));
}

TEST(Product, PrecisionIsAPermissionPerProductOrPerContext) {
  const context device = fresh_context();
  EXPECT_EQ(device.precision(), precision::full);
  const context_scope scope(device);
  current_context().set_precision(precision::tf32);
  EXPECT_EQ(device.precision(), precision::tf32);
  const matrix<float> a{{1, 2}, {3, 4}};
  EXPECT_TRUE(holds(a * a - matmul(a, a, precision::full), {0, 0, 0, 0}));
}

TEST(Product, NanPassesThroughTheEpilogue) {
  const matrix<float> x{{float(nan)}, {-1}, {2}};
  EXPECT_TRUE(holds(relu(x * ones<float>({1, 1})), {nan, 0, 2}));
  const matrix<bfloat16> wide = mul(x, eye<float>(1, 256));
  EXPECT_TRUE(holds(eval(relu(wide * ones<bfloat16>({256, 64}))).col(9), {nan, 0, 2}));
}

TEST(Product, AFunctionOfAProductOfSources) {
  EXPECT_TRUE(is_filled_with(sqrt(ones<float>({9, 9}) * ones<float>({9, 9})), 3));
}

TEST(Product, AMismatchThrowsWhereItIsWrittenAndChangesNothing) {
  const matrix<float> a(3, 4), b(5, 6);
  matrix<float> d{{7}};
  EXPECT_TRUE(throws<shape_error>([&] { a* b; }, {"3x4", "5x6"}));
  EXPECT_TRUE(throws<shape_error>([&] { d = relu(a * a.t() + b.row(0)); }, {"add", "3x3", "6"}));
  EXPECT_TRUE(holds(d, {7}));
}

TEST(Product, AFusedOneAllocatesNothingButItsResult) {
  const matrix<bfloat16> a(256, 128), b(128, 64), gate(256, 64);
  const vector<bfloat16> bias(64);
  reset_stats();
  const std::int64_t before = stats().bytes_in_use;
  const matrix<bfloat16> d = gelu(0.5 * a * b + bias) % gate;
  EXPECT_EQ(stats().peak_bytes - before, d.size() * 2);
  EXPECT_EQ(stats().launches, 1);
  EXPECT_EQ(stats().syncs, 0);
}

}  // namespace
}  // namespace gx::testing
