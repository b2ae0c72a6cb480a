// Formulas that need less work than they spell out.
#include "support/printed_ir.hpp"

namespace gx::testing {
namespace {

bool has_product(const expression auto& formula) {
  return after("sum_shallow_product", formula).find("product") != std::string::npos;
}

TEST(Algebra, ADiagonalOperandScales) {
  const matrix<float> a{{1, 2, 3}, {4, 5, 6}};
  const vector<float> two{2, -1}, three{1, 0, 3};
  EXPECT_FALSE(has_product(diag(two) * a * diag(three + 1) * eye<float>(3)));
  EXPECT_TRUE(holds(diag(two) * a, {2, 4, 6, -4, -5, -6}));
  EXPECT_TRUE(holds(a * diag(three), {1, 0, 9, 4, 0, 18}));
  EXPECT_TRUE(holds(diag(two) * two, {4, 1}));
  EXPECT_TRUE(holds(two * diag(two), {4, 1}));
  EXPECT_TRUE(holds(diag(two) * diag(two), {4, 0, 0, 1}));
  EXPECT_TRUE(holds(eye<int>(2) * a, {1, 2, 3, 4, 5, 6}));
  EXPECT_TRUE(holds(eye<float>(1, 2) * a, {1, 2, 3}));
  EXPECT_TRUE(holds(diag(two) * reshape(a, {3, 2, 1}), {2, -2, 6, -4, 10, -6}));
}

TEST(Algebra, TheZerosOfADiagonalOperandSpreadNoNaN) {
  const matrix<double> a{{1, nan}, {infinity, 4}};
  EXPECT_TRUE(holds(diag(vector<double>{2, 3}) * a, {2, nan, infinity, 12}));
}

TEST(Algebra, ARealMatrixMultipliesBothPartsOfLongComplexRows) {
  using z = std::complex<double>;
  rng random(1);
  const matrix<double> a = random.integers<int>({9, 7}, -4, 5),
                       x = random.integers<int>({7, 70}, -4, 5),
                       y = random.integers<int>({7, 70}, -4, 5);
  const matrix<z> b = x + z(0, 1) * y, turned = a.t();
  for (const matrix<z>& product : {matrix<z>(a * b), matrix<z>(turned.t() * b)}) {
    EXPECT_TRUE(holds(real(product), values(a * x)));
    EXPECT_TRUE(holds(imag(product), values(a * y)));
  }
}

TEST(Algebra, ASumOverABatchIsOneDeeperProduct) {
  const tensor<float, 4> x = reshape(mod(arange<float>(3 * 4 * 5 * 40), 7) - 3, {3, 4, 5, 40});
  const tensor<float, 4> products = x.t() * x;
  const plan_report plan = explain(sum(x.t() * x, axes(0, 1)));
  EXPECT_EQ(plan.temporary_bytes(), 0U);
  EXPECT_NE(text_of(plan).find("product 40x40, depth 60"), std::string::npos);
  EXPECT_TRUE(holds(sum(x.t() * x, axes(0, 1)), values(sum(products, axes(0, 1)))));
  EXPECT_TRUE(holds(mean(x.t() * x, axis(0), keepdims), values(mean(products, axis(0)))));
  EXPECT_TRUE(
      holds(sum(x.t() * x(range(0, 1)), axis(1)), values(sum(eval(x.t() * x(0)), axis(1)))));
  EXPECT_TRUE(holds(sum(x * x.t(), axis(1)), values(sum(eval(x * x.t()), axis(1)))));
}

TEST(Algebra, ADiagonalOfAProductIsOnlyItsSums) {
  const matrix<float> a{{1, 2, 3}, {4, 5, 6}}, b = counting<float>(3, 3);
  EXPECT_FALSE(has_product(trace(a * b)));
  EXPECT_TRUE(holds((a * b).diagonal(), {24, 66}));
  EXPECT_TRUE(holds((a * b).diagonal(1), {30, 81}));
  EXPECT_TRUE(holds(trace(cast<bfloat16>(a) * cast<bfloat16>(b)), {90}));

  const auto element = [](index_t i, index_t j) { return (3 * i + j * j) % 7 - 3; };
  const matrix<float> large(1100, 1100, tabulate(1100, 1100, element));
  EXPECT_TRUE(plan_mentions((large * large).diagonal(), "reduction of 1210000 elements"));
  EXPECT_TRUE(holds((large * large).diagonal(), tabulate(1, 1100, [&](index_t, index_t i) {
                      index_t total = 0;
                      for (index_t k = 0; k < 1100; ++k) total += element(i, k) * element(k, i);
                      return total;
                    })));
}

TEST(Algebra, ABatchOfVectorsIsAMatrix) {
  const matrix<float> x = counting<float>(4, 3), w = counting<float>(3, 2);
  EXPECT_TRUE(plan_mentions(expand_dims(x, axis(1)) * w + 1, "product 4x2"));
  EXPECT_TRUE(holds(expand_dims(x, axis(1)) * w, values(x * w)));
  EXPECT_TRUE(holds(w.t() * reshape(x, {2, 2, 3, 1}), values(x * w)));
}

TEST(Algebra, ARealTimesAComplexMatrixIsTwoRealProducts) {
  constexpr index_t n = 800;
  const matrix<float> a = mod(counting<float>(n, n), 7) - 3;
  const matrix<float> re = mod(counting<float>(n, n), 5), im = mod(counting<float>(n, n), 3);
  const matrix<std::complex<float>> z = re + std::complex<float>(0, 1) * im;
  EXPECT_TRUE(plan_mentions(a * z, "with_imag"));
  EXPECT_TRUE(holds(real(a * z), values(a * re)));
  EXPECT_TRUE(holds(imag(conj(z) * a), values(-im * a)));
}

TEST(Algebra, AMatrixTimesItsTransposeIsHalfTheWork) {
  const matrix<double> large = unfilled<double>(4096, 4096);
  EXPECT_TRUE(plan_mentions(large.t() * large, "-> a triangle of result"));
  EXPECT_TRUE(plan_mentions(large * large.t() + large, "-> a triangle of temporary"));
  EXPECT_FALSE(plan_mentions(large * large, "triangle"));

  const matrix<float> x = mod(counting<float>(2100, 600), 7) - 3, twin = 1 * x;
  EXPECT_TRUE(holds(2 * (x * x.t()), values(2 * (x * twin.t()))));
  EXPECT_TRUE(holds(x * x.t() + x.col(1), values(x * twin.t() + x.col(1))));
  const matrix<std::complex<float>> z = x(all, range(0, 200)) +
                                        std::complex<float>(0, 1) * x(all, range(3, 203)),
                                    other = 1 * z;
  EXPECT_TRUE(holds(imag(eval(z * conj(z.t()))), values(imag(z * conj(other.t())))));
}

TEST(Algebra, AReshapeDoesNotEndAnEpilogue) {
  const tensor<float, 3> x = reshape(counting<float>(4, 2), {2, 2, 2});
  const matrix<float> w{{1, 2}, {3, 4}};
  const auto layer = x + reshape(reshape(x, {4, 2}) * w, {2, 2, 2}) + w.row(0);
  EXPECT_EQ(explain(layer, target("sm_90")).steps(), 1U);
  EXPECT_TRUE(holds(layer, {4, 7, 14, 21, 24, 35, 34, 49}));
  EXPECT_TRUE(
      holds(reshape(reshape(x, {4, 2}) * w, {2, 2, 2}) + w, {4, 6, 14, 20, 20, 30, 30, 44}));
}

TEST(Gathers, OfAFormulaReadItsArrays) {
  const matrix<float> a = counting<float>(2, 3);
  const vector<int> places{2, 0, 2};
  const auto joined = concat(concat(2 * a, a + arange<float>(3), axis(1)), -a, axis(1));
  EXPECT_EQ(explain(joined, target("sm_90")).temporary_bytes(), 0U);
  EXPECT_TRUE(holds(joined, {0, 2, 4, 0, 2, 4, 0, -1, -2, 6, 8, 10, 3, 5, 7, -3, -4, -5}));
  EXPECT_TRUE(holds(take(a + as_col(a.col(1)), places, axis(1)), {3, 1, 3, 9, 7, 9}));
  EXPECT_TRUE(holds(take(take(a, places, axis(1)) + 1, places - cast<int>(places > 0), axis(1)),
                    {1, 3, 1, 4, 6, 4}));
  EXPECT_TRUE(throws<argument_error>([&] { values(take(a + 1, places + 1, axis(1))); }, {"3"}));
}

TEST(Forwarding, AScanOrASortWritesItsDestination) {
  const matrix<float> a = unfilled(300, 200);
  EXPECT_EQ(explain(cumsum(a, axis(1)), target("sm_90")).steps(), 1U);
  EXPECT_EQ(explain(argsort(a, axis(1)), target("sm_90")).steps(), 1U);
  vector<float> x{1, 2, 3};
  x = cumsum(flip(x, axis(0)));
  EXPECT_TRUE(holds(x, {3, 5, 6}));
}

TEST(Aliasing, CopiesARowAndAColumnInsteadOfTheWhole) {
  constexpr index_t n = 1100;
  matrix<float> a = counting<float>(n, n);
  const auto relaxed = minimum(a, as_col(a.col(7)) - a.row(9));
  EXPECT_LT(prepare(a, relaxed).algorithms().front().workspace_bytes(), 16 * n * sizeof(float));
  a = relaxed;
  EXPECT_TRUE(holds(a, tabulate(n, n, [](index_t i, index_t j) {
                      return std::min(n * i + j, n * i + 7 - (9 * n + j));
                    })));
}

}  // namespace
}  // namespace gx::testing
