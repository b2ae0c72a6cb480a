// Rows that one thread holds. The elements are small integers, so results are exact in any order.
#include "support/printed_ir.hpp"

namespace gx::testing {
namespace {

index_t element_at(index_t i, index_t j) { return (i * 7 + j * j + i / 9) % 11 - 5; }

template <class T>
matrix<T> sample(index_t rows, index_t cols) {
  return matrix<T>(rows, cols, tabulate(rows, cols, element_at));
}

::testing::AssertionResult takes_short_rows(const expression auto& formula) {
  return plan_mentions(formula, "short rows");
}

template <class T>
void check_short_rows(index_t rows, index_t cols) {
  const matrix<T> x = sample<T>(rows, cols);
  std::vector<double> sums(rows), largest(rows, -infinity), places(rows), running;
  for (index_t i = 0; i < rows; ++i) {
    for (index_t j = 0; j < cols; ++j) {
      const auto value = double(element_at(i, j));
      running.push_back(sums[i] += value);
      if (value > largest[i]) std::tie(largest[i], places[i]) = std::pair(value, double(j));
    }
  }
  EXPECT_TRUE(takes_short_rows(sum(x, axis(1))));
  EXPECT_TRUE(holds(sum(x, axis(1)), sums));
  EXPECT_TRUE(holds(argmax(x, axis(1)), places));
  EXPECT_TRUE(holds(cumsum(x, axis(1)), running));
  const auto shifted = x - max(x, axis(1), keepdims);
  EXPECT_TRUE(holds(shifted + sum(shifted, axis(1), keepdims) + x.row(0),
                    tabulate(rows, cols, [&](index_t i, index_t j) {
                      return double(element_at(i, j) + element_at(0, j)) + sums[i] -
                             double(cols + 1) * largest[i];
                    })));
  matrix<T> turned(cols, rows), back(rows, cols);
  turned = x.t();
  EXPECT_TRUE(
      holds(turned, tabulate(cols, rows, [](index_t j, index_t i) { return element_at(i, j); })));
  back = turned.t();
  back += as_col(x.col(1));
  EXPECT_TRUE(holds(back, tabulate(rows, cols, [](index_t i, index_t j) {
                      return element_at(i, j) + element_at(i, 1);
                    })));
}

TEST(ShortRows, OfThreeFloats) { check_short_rows<float>(90001, 3); }
TEST(ShortRows, OfTenFloats) { check_short_rows<float>(26300, 10); }
TEST(ShortRows, OfWholePacks) { check_short_rows<float>(16400, 16); }
TEST(ShortRows, OfSevenDoubles) { check_short_rows<double>(37501, 7); }
TEST(ShortRows, OfFiveHalves) { check_short_rows<float16>(52448, 5); }

TEST(ShortRows, MayComeInBatchesThatAreNotContiguous) {
  constexpr index_t rows = 44004;
  const tensor<float, 3> x = reshape(sample<float>(3 * rows, 3), {3, rows, 3});
  const auto running = cumsum(x(range(0, 3, 2), range(0, rows - 1), all), axis(2));
  EXPECT_TRUE(takes_short_rows(running));
  EXPECT_TRUE(holds(running, tabulate(2 * (rows - 1), 3, [](index_t line, index_t j) {
                      const index_t i = line < rows - 1 ? line : line + rows + 1;
                      return element_at(i, 0) + (j > 0) * element_at(i, 1) +
                             (j > 1) * element_at(i, 2);
                    })));
}

TEST(ShortRows, TimesATinyMatrixAreElementwise) {
  const matrix<float> points = sample<float>(90001, 3), turn = sample<float>(3, 3);
  EXPECT_TRUE(takes_short_rows(points * turn + 1));
  EXPECT_TRUE(holds(points * turn + 1, tabulate(90001, 3, [](index_t i, index_t j) {
                      index_t total = 1;
                      for (index_t k = 0; k < 3; ++k) total += element_at(i, k) * element_at(k, j);
                      return total;
                    })));
}

TEST(SmallMatrices, AreTransposedInBatches) {
  const tensor<float, 3> x = reshape(counting<float>(300, 20 * 18), {300, 20, 18});
  tensor<float, 3> turned(300, 18, 20);
  turned = x.t();
  EXPECT_TRUE(holds(turned, tabulate(300 * 18, 20, [](index_t line, index_t i) {
                      return line / 18 * 360 + i * 18 + line % 18;
                    })));
}

}  // namespace
}  // namespace gx::testing
