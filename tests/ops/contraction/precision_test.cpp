// The accuracy of products on hard data, and what decides their operands' types.
#include <cmath>

#include "support/placed.hpp"

namespace gx::testing {
namespace {

bool mentions(const plan_report& report, std::string_view text) {
  return text_of(report).find(text) != std::string::npos;
}

constexpr index_t side = 72;
constexpr index_t depth = 200;

// Each element is within the bound of a chain of FMAs, or is the infinity or NaN that it gives.
// The right operand is given by columns.
void expect_as_a_chain_of_fmas(const std::vector<float>& a, const std::vector<float>& b) {
  std::vector<double> bounds;
  const std::vector<double> expected = tabulate(side, side, [&](index_t i, index_t j) {
    double sum = 0, size = 0;
    float chain = 0;
    for (index_t k = 0; k < depth; ++k) {
      const float x = a[i * depth + k], y = b[j * depth + k];
      sum += double(x) * y;
      size += std::abs(double(x) * y);
      chain = std::fma(x, y, chain);
    }
    bounds.push_back(depth * (0x1p-24 * size + 0x1p-150));
    return std::isfinite(chain) ? sum : chain;
  });
  matrix<float> d;
  with_every_algorithm(
      prepare(d, matrix<float>(side, depth, a) * matrix<float>(side, depth, b).t()),
      [&] { EXPECT_TRUE(within(values(d), expected, bounds)); }, [&] { d = 77; });
}

// Normal numbers, each times ten to a power that `exponent(line, k)` gives.
std::vector<float> scaled_normals(unsigned seed,
                                  const std::function<double(index_t, index_t)>& exponent) {
  std::mt19937 engine(seed);
  std::vector<float> all;
  for (index_t i = 0; i < side * depth; ++i)
    all.push_back(
        float(random_value<double>(engine) * std::pow(10.0, exponent(i / depth, i % depth))));
  return all;
}

std::vector<float> normals(unsigned seed, double exponent = 0) {
  return scaled_normals(seed, [=](index_t, index_t) { return exponent; });
}

TEST(FloatProducts, OnWideRanges) {
  const auto rising = [](index_t, index_t k) { return 60.0 * double(k) / depth - 30; };
  const auto falling = [&](index_t line, index_t k) { return -rising(line, k); };
  expect_as_a_chain_of_fmas(scaled_normals(1, rising), scaled_normals(2, falling));
  expect_as_a_chain_of_fmas(scaled_normals(1, rising), normals(2));
  expect_as_a_chain_of_fmas(scaled_normals(1, [](index_t i, index_t) { return double(i) - 36; }),
                            normals(2));
  // Subnormal operands, and then subnormal results.
  expect_as_a_chain_of_fmas(normals(1, -42), normals(2, 20));
  expect_as_a_chain_of_fmas(normals(1, -21), normals(2, -21));
}

TEST(FloatProducts, OnSumsThatCancelOrNeverDo) {
  std::vector<float> a = normals(3), b = normals(4);
  for (index_t i = 0; i < side * depth; i += 2) {
    a[i + 1] = -std::nextafter(a[i], 0.0F);
    b[i + 1] = b[i];
  }
  expect_as_a_chain_of_fmas(a, b);
  for (float& x : a) x = std::abs(x);
  expect_as_a_chain_of_fmas(a, a);
}

TEST(FloatProducts, OnInfinitiesAndNan) {
  std::vector<float> a = normals(5), b = normals(6);
  a[3] = a[9 * depth + 1] = b[70 * depth + 150] = float(infinity);
  a[9 * depth + 199] = -float(infinity);
  a[40 * depth + 77] = float(nan);
  b[5 * depth + 3] = 0;
  b[6 * depth + 3] = 1;  // has no lower pieces
  // The largest float rounds to infinity in bfloat16.
  a[60 * depth + 8] = std::numeric_limits<float>::max();
  for (index_t j = 0; j < side; ++j) b[j * depth + 8] = j % 2 == 0 ? 0.25F : 4;
  expect_as_a_chain_of_fmas(a, b);
}

TEST(FloatProducts, OnNanInRowsAndColumns) {
  std::vector<float> a = normals(7), b = normals(8);
  a[2 * depth + 199] = a[43 * depth] = b[11 * depth + 33] = b[depth * side - 1] = float(nan);
  expect_as_a_chain_of_fmas(a, b);
  // Beside them, an infinity must still be multiplied whole.
  b[12 * depth + 5] = float(infinity);
  expect_as_a_chain_of_fmas(a, b);
  a[20 * depth + 150] = -float(infinity);
  expect_as_a_chain_of_fmas(a, b);
  // Then no row shows which columns are spoilt.
  for (index_t row = 0; row < side; ++row) a[row * depth + 77] = float(infinity);
  expect_as_a_chain_of_fmas(a, b);
}

TEST(FloatProducts, OnRandomPlacesThatAreNotFinite) {
  // The last overflows once it is scaled, but not in a chain of FMAs.
  const std::array specials{float(nan), float(infinity), -float(infinity), 1e33F};
  const unsigned seeds = has_real_gpu() ? 60 : 2;  // Only a GPU splits floats.
  for (unsigned seed = 0; seed < seeds; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 engine(seed);
    std::vector<float> a = normals(seed), b = normals(seed + seeds);
    for (unsigned count = 0; count <= seed % 12; ++count) {
      const float special = specials[engine() % specials.size()];
      // Two large ones must not meet.
      const bool is_left = std::isfinite(special) ? seed % 2 == 0 : engine() % 2 == 0;
      (is_left ? a : b)[engine() % a.size()] = special;
    }
    expect_as_a_chain_of_fmas(a, b);
  }
}

TEST(FloatProducts, KeepEveryBitOfAnOperand) {
  const matrix<float> a = rng(1).normal<float>({130, 130});
  expect_from_every_algorithm(a * eval(eye<float>(130)), values(a));
}

TEST(FloatProducts, LargeOnesErrLessThanAChainOfFmas) {
  if (!has_real_gpu()) GTEST_SKIP() << "needs a GPU";
  const index_t n = 2048;
  const matrix<float> a = rng(1).uniform<float>({n, n}), b = rng(2).uniform<float>({n, n});
  const std::vector<float> row = a.row(0).to_host(), right = b.to_host();
  const std::vector<double> ours = values(eval(a * b).row(0));
  double our_error = 0, chain_error = 0;
  for (index_t j = 0; j < n; ++j) {
    double sum = 0;
    float chain = 0;
    for (index_t k = 0; k < n; ++k) {
      sum += double(row[k]) * right[k * n + j];
      chain = std::fma(row[k], right[k * n + j], chain);
    }
    our_error += std::pow(ours[j] - sum, 2);
    chain_error += std::pow(chain - sum, 2);
  }
  EXPECT_LE(our_error, chain_error);
}

TEST(FloatProducts, AreSplitOnlyWhereThatPaysAndWithinBoundedMemory) {
  const context_scope scope(context::host());
  const float nothing = 0;
  const auto report = [&](index_t m, index_t n, index_t k) {
    return explain(wrap(&nothing, m, k) * wrap(&nothing, {k, n}, {n + 4, 1}), target("sm_90"));
  };
  EXPECT_TRUE(mentions(report(4096, 4096, 4096), "split float"));
  EXPECT_EQ(report(4096, 4096, 4096).temporary_bytes(), 2U * 3 * 2 * 4096 * 4096);
  EXPECT_EQ(report(256, 256, 256).temporary_bytes(), 0U);
  EXPECT_FALSE(mentions(report(16, 8192, 8192), "split float"));
  EXPECT_TRUE(mentions(report(40000, 40000, 20000), "split float"));
  EXPECT_LE(report(40000, 40000, 20000).temporary_bytes(), std::size_t{2} << 30);
}

TEST(FloatProducts, InPanels) {
  if (!has_real_gpu()) GTEST_SKIP() << "needs a GPU";
  const index_t m = 9001, n = 9100, k = 30000;
  const auto rows = as_col(arange<int>(m));
  const matrix<float> left = cast<float>(3 * rows == arange<int>(k));
  const matrix<float> right = mod(as_col(arange<int>(k)) + 7 * arange<int>(n), 100003);
  const matrix<float> d = left * right + arange<float>(n);
  EXPECT_TRUE(all_of(d == mod(3 * rows + 7 * arange<int>(n), 100003) + arange<int>(n)));
}

TEST(Tf32, RoundsToNearest) {
  const matrix<float> a = full<float>({64, 64}, 1 + 0x1p-10F - 0x1p-13F);
  matrix<float> d;
  with_every_algorithm(prepare(d, matmul(a, eval(eye<float>(64)), precision::tf32)),
                       [&] { EXPECT_TRUE(near(values(d), values(a), 0, 0x1p-13)); });
}

TEST(Fp8, SmallTermsSurviveALargeOne) {
  matrix<fp8_e4m3> a = ones<fp8_e4m3>({64, 4096});
  a.col(0) = 448;
  matrix<float> d;
  // Only those that the tensor cores sum together with the large one can be lost.
  with_every_algorithm(prepare(d, a * a.t()), [&] {
    EXPECT_TRUE(near(values(d), std::vector<double>(64 * 64, 204799), 0, 127));
  });
}

TEST(Fp8, CastsSaturate) {
  const vector<float> x{448, 464, 465, 1000, -float(infinity), float(nan), 0x1p-10F, 0x1.8p-9F};
  EXPECT_TRUE(holds(cast<fp8_e4m3>(x), {448, 448, 448, 448, -448, nan, 0, 0x1p-8}));
  EXPECT_TRUE(
      holds(cast<fp8_e5m2>(100 * x(range(0, 6))), {40960, 49152, 49152, 57344, -57344, nan}));
}

TEST(Fp8, ScalesAreOrdinaryExpressions) {
  const matrix<fp8_e4m3> a = mod(counting<int>(32, 48), 5);
  const matrix<fp8_e5m2> b = mod(counting<int>(16, 48), 3);
  const scalar<float> scale = 0.25F;
  const vector<float> by_row = arange<float>(32), by_column = 2 + arange<float>(16);
  const auto scaled = mul(as_col(by_row), scale * a) * mul(b.t(), by_column);
  EXPECT_EQ(explain(scaled).steps(), 1U);
  EXPECT_TRUE(mentions(explain(scaled), "of fp8_e4m3"));
  EXPECT_TRUE(holds(scaled, tabulate(32, 16, [](index_t i, index_t j) {
                      index_t sum = 0;
                      for (index_t k = 0; k < 48; ++k) sum += (i * 48 + k) % 5 * ((j * 48 + k) % 3);
                      return double(sum * i * (j + 2)) / 4;
                    })));
  // A scale along the depth cannot move, and a cast asks for the wider type's accuracy.
  EXPECT_TRUE(mentions(explain(mul(a, arange<float>(48)) * b.t()), "of float"));
  EXPECT_TRUE(mentions(explain(cast<float>(a) * b.t()), "of float"));
}

TEST(Int8, IsExactAtTheExtremes) {
  const matrix<std::int8_t> a = full<std::int8_t>({20, 70000}, -128);
  expect_from_every_algorithm(a * a.t(), std::vector<double>(400, 70000.0 * 16384));
}

TEST(Bool, ProductsAreOrsOfAnds) {
  const matrix<bool> next = as_col(arange<int>(40)) + 1 == arange<int>(40);
  expect_from_every_algorithm(next * next,
                              tabulate(40, 40, [](index_t i, index_t j) { return i + 2 == j; }));
}

TEST(Complex, AdjointsNeedNoCopy) {
  using z = std::complex<double>;
  const matrix<z> a{{z(1, 2), z(0, 1)}, {z(3, 0), z(1, -1)}};
  EXPECT_EQ(explain(z(0, 1) * adjoint(a) * conj(a)).temporary_bytes(), 0U);
  EXPECT_EQ(eval(z(0, 1) * adjoint(a) * a).to_host(),
            (std::vector{z(0, 14), z(2, 5), z(-2, 5), z(0, 3)}));
  EXPECT_EQ(eval(adjoint(z(0, 1) * a) * a).to_host()[0], z(0, -14));
}

TEST(Slices, CountTheTailAndKeepTheEpilogue) {
  const index_t k = 10007;
  const matrix<float> a = ones<float>({5, k});
  const matrix<float> b = mod(as_col(arange<int>(k)), 2) + arange<int>(6);
  const auto sum_at = [&](index_t, index_t j) { return k / 2 + j * k; };
  expect_from_every_algorithm(relu(a * b), tabulate(5, 6, sum_at));
  expect_from_every_algorithm(max(a * b, axis(0)), tabulate(1, 6, sum_at));
  EXPECT_TRUE(mentions(explain(a * b, target("sm_90")), "slices"));
}

}  // namespace
}  // namespace gx::testing
