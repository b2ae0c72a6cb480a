// Batches of small matrices, against the library's routines for one matrix.
#include "support/support.hpp"

namespace gx::testing {
namespace {

template <class T>
tensor<T, 3> random_batch(unsigned seed, index_t count, index_t rows, index_t cols) {
  const auto part = [&](unsigned own) { return rng(own).normal<double>({count, rows, cols}); };
  if constexpr (std::is_arithmetic_v<T>)
    return cast<T>(part(seed));
  else
    return cast<T>(part(seed) + std::complex<double>(0, 1) * part(seed + 100));
}

template <class T>
void check_batch(index_t count, index_t order, index_t sides) {
  SCOPED_TRACE(order);
  const double bound = 8 * double(order) * std::numeric_limits<decltype(std::abs(T{}))>::epsilon();
  const auto largest = [](const expr<T, 3>& values) { return double(max(abs(values)).item()); };
  const tensor<T, 3> a = random_batch<T>(1, count, order, order);
  const tensor<T, 3> b = random_batch<T>(2, count, order, sides);
  const tensor<T, 3> x = solve(a, b);
  EXPECT_LT(largest(a * x - b), bound * largest(a) * largest(x));

  const T alone = det(a(count - 1, all, all) / 2);
  EXPECT_LT(std::abs(eval(det(a / 2))(count - 1).item() / alone - T(1)), 100 * bound);

  const tensor<T, 3> definite = a * conj(a.t()) + eye<T>(order);
  const tensor<T, 3> factors = cholesky(tril(definite) + triu(full<T>({order, order}, T(nan)), 1));
  EXPECT_LT(largest(factors * conj(factors.t()) - definite), bound * largest(definite));
  EXPECT_EQ(largest(triu(factors, 1)), 0);
}

TEST(Elimination, OfAFewRows) {
  check_batch<double>(45, 3, 1);
  check_batch<std::complex<float>>(9, 6, 11);
}

TEST(Elimination, OfMoreRowsThanLanes) { check_batch<double>(5, 37, 2); }

TEST(Elimination, OfEveryKindOfOrder) {
  check_batch<float>(1, 2, 4);
  check_batch<float>(3, 1, 2);
  check_batch<float>(1001, 16, 16);
  check_batch<double>(130, 32, 32);
  check_batch<std::complex<double>>(8, 128, 3);
}

TEST(Elimination, TakesAFormulaAndADeterminantIsOne) {
  const tensor<double, 3> a = reshape(arange<double>(8), {2, 2, 2});
  EXPECT_TRUE(holds(det(a + 3 * eye<double>(2)) + 1, {17, 41}));
  EXPECT_LT(explain(det(sin(tensor<double, 3>(1000, 8, 8)))).temporary_bytes(), 1000U * 8 * 8 * 2);
}

TEST(Elimination, PivotsOnTheSmallestNumbersButNotOnZero) {
  const double tiny = std::numeric_limits<double>::denorm_min();
  const tensor<double, 3> a(2, 2, 2, std::vector<double>{0, 1, tiny, 0, 0, 1, nan, 0});
  EXPECT_TRUE(holds(slogdet(a).sign, {-1, nan}));
}

}  // namespace
}  // namespace gx::testing
