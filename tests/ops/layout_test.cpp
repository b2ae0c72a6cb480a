// Every kernel on ragged sizes and awkward layouts, against plain loops.
#include <cmath>

#include "support/placed.hpp"

namespace gx::testing {
namespace {

template <class T>
using sum_t = std::conditional_t<std::is_same_v<T, double>, double, float>;

struct product_case {
  index_t m, n, k;
  placing left, right, result;
};

std::ostream& operator<<(std::ostream& stream, const product_case& c) {
  return stream << c.m << 'x' << c.n << 'x' << c.k << " placed " << int(c.left) << int(c.right)
                << int(c.result);
}

enum class epilogue { none, bias_relu, many_inputs, costly };

enum class algorithms { first, every };

// `Other` is the type of the result and of one full input.
template <class T, class Other>
void check_product(const product_case& c, epilogue kind, algorithms tried = algorithms::first) {
  SCOPED_TRACE(text_of(c) + ", epilogue " + std::to_string(int(kind)));
  std::mt19937 engine(c.m + c.n);
  placed<T> a(c.m, c.k, c.left, engine), b(c.k, c.n, c.right, engine),
      gate(c.m, c.n, c.result, engine);
  placed<T> bias(1, c.n, c.right, engine), scale(c.m, 1, c.left, engine);
  placed<Other> d(c.m, c.n, c.result, engine);

  const auto product = a.view() * b.view();
  const prepared_plan plan = [&] {
    switch (kind) {
      case epilogue::none: return prepare(d.view(), product);
      case epilogue::bias_relu: return prepare(d.view(), relu(product + bias.view()));
      case epilogue::costly: return prepare(d.view(), sin(product + bias.view()) + gate.view());
      default:
        return prepare(d.view(), mul(product + bias.view(), scale.view()) % gate.view() + d.view());
    }
  }();

  std::vector<double> bounds;
  const std::vector<double> expected = tabulate(c.m, c.n, [&](index_t i, index_t j) {
    long double sum = kind == epilogue::none ? 0 : bias(0, j);
    double size = std::abs(double(sum));
    for (index_t k = 0; k < c.k; ++k) {
      sum += static_cast<long double>(a(i, k)) * b(k, j);
      size += std::abs(a(i, k) * b(k, j));
    }
    if (kind == epilogue::bias_relu) sum = std::max(sum, 0.0L);
    if (kind == epilogue::many_inputs) {
      sum = sum * scale(i, 0) * gate(i, j) + d(i, j);
      size = size * std::abs(scale(i, 0) * gate(i, j)) + std::abs(d(i, j));
    }
    if (kind == epilogue::costly) {
      sum = std::sin(sum) + gate(i, j);
      size += 1 + std::abs(gate(i, j));
    }
    // A chain of FMAs, a few roundings in the epilogue, and the rounding of the result.
    bounds.push_back(double(c.k + 8) * unit_roundoff<sum_t<T>>() * size +
                     unit_roundoff<Other>() * std::abs(double(sum)) +
                     double(std::numeric_limits<Other>::denorm_min()));
    return sum;
  });
  const auto check = [&] {
    EXPECT_TRUE(within(d.current_values(), expected, bounds));
    EXPECT_TRUE(d.guards_are_intact());
  };
  if (tried == algorithms::every) return with_every_algorithm(plan, check, [&] { d.restore(); });
  plan.run();
  check();
}

template <class T>
class Layouts : public ::testing::Test {};
using real_types = ::testing::Types<float, double, bfloat16, float16>;
TYPED_TEST_SUITE(Layouts, real_types, );

TYPED_TEST(Layouts, EveryAlgorithmWithFullInputs) {
  using enum placing;
  using T = TypeParam;
  constexpr algorithms every = algorithms::every;
  check_product<T, T>({200, 328, 120, columns, columns, rows}, epilogue::many_inputs, every);
  check_product<T, float>({200, 328, 120, rows, columns, rows}, epilogue::many_inputs, every);
}

TYPED_TEST(Layouts, EveryAlgorithmWithOtherEpilogues) {
  using enum placing;
  using T = TypeParam;
  constexpr algorithms every = algorithms::every;
  check_product<T, T>({264, 136, 16, columns, rows, columns}, epilogue::costly, every);
  check_product<T, double>({70, 1001, 17, rows, rows, rows}, epilogue::bias_relu, every);
}

TYPED_TEST(Layouts, ProductsInEveryPlacing) {
  for (std::size_t i = 0; i < all_placings.size(); ++i) {
    const auto nth = [](std::size_t number) { return all_placings[number % all_placings.size()]; };
    check_product<TypeParam, TypeParam>({97, 130, 301, nth(i), nth(i + 1), nth(i + 3)},
                                        epilogue::bias_relu);
    check_product<TypeParam, TypeParam>({33, 17, 9, nth(i), nth(5 * i + 4), nth(i)},
                                        epilogue::none);
  }
}

TYPED_TEST(Layouts, ProductsWithAnExtentOfOne) {
  using enum placing;
  for (const auto& [m, n, k] :
       {std::array{1, 72, 200}, {72, 1, 200}, {40, 72, 1}, {1, 1, 300}, {1, 1, 1}}) {
    check_product<TypeParam, TypeParam>({m, n, k, rows, rows, rows}, epilogue::many_inputs,
                                        algorithms::every);
  }
}

// Small integers, so that every sum is exact. The formulas are not zero past the edges.
template <class T>
void check_computed_operands(index_t m, index_t k, storage_order order) {
  const index_t n = 37;
  const auto left = [](index_t i, index_t j) { return (i + 2 * j) % 5; };
  const auto right = [](index_t i, index_t j) { return (3 * i + j) % 4; };
  const matrix<T> a(m, k, tabulate(m, k, left), order);
  const matrix<float16> b(k, n, tabulate(k, n, right), order);
  const vector<T> shifts = mod(arange<int>(k), 3);
  const auto formula = (a + shifts + 1) * (2 - cast<T>(b));
  EXPECT_EQ(explain(formula).steps(), 1U);
  expect_from_every_algorithm(formula, tabulate(m, n, [&](index_t i, index_t j) {
                                index_t total = 0;
                                for (index_t p = 0; p < k; ++p)
                                  total += (left(i, p) + p % 3 + 1) * (2 - right(p, j));
                                return total;
                              }));
}

TEST(ComputedOperands, WithEveryAlgorithm) {
  check_computed_operands<float>(60, 1044, row_major);
  check_computed_operands<float>(47, 45, col_major);
  check_computed_operands<double>(60, 45, col_major);
}

// Only here do the persistent kernels go round more than once.
TYPED_TEST(Layouts, MoreTilesThanMultiprocessors) {
  if (!has_real_gpu()) GTEST_SKIP() << "needs a GPU";
  using T = TypeParam;
  const index_t m = 2440, n = 4104;
  for (const index_t k : {40, 712}) {
    // Row i of the left operand picks row i % k of the right one, so every value is exact.
    const auto rows = as_col(arange<int>(m));
    const matrix<T> left = cast<T>(mod(rows, k) == arange<int>(k));
    const matrix<T> right = mod(as_col(arange<int>(k)) + 3 * arange<int>(n), 31);
    const matrix<T> full = mod(rows + arange<int>(n), 7);
    const vector<T> bias = mod(arange<int>(n), 5);
    const auto sums = mod(mod(rows, k) + 3 * arange<int>(n), 31) + mod(arange<int>(n), 5);
    matrix<T> d;
    const auto clear = [&] { d = -1; };
    with_every_algorithm(
        prepare(d, relu(left * right + bias)), [&] { EXPECT_TRUE(all_of(d == sums)); }, clear);
    with_every_algorithm(
        prepare(d, (left * right + bias) % full),
        [&] { EXPECT_TRUE(all_of(d == mul(sums, full))); }, clear);
  }
}

TYPED_TEST(Layouts, ElementwiseInEveryPlacing) {
  using T = TypeParam;
  std::mt19937 engine(1);
  for (const auto& [m, n] : {std::pair{67, 131}, {1, 1027}, {300, 3}}) {
    for (std::size_t i = 0; i < all_placings.size(); ++i) {
      SCOPED_TRACE(std::to_string(m) + " rows, placing " + std::to_string(i));
      placed<T> a(m, n, all_placings[i], engine), b(m, n, all_placings[(i + 1) % 4], engine);
      placed<T> row(1, n, placing::rows, engine), col(m, 1, placing::columns, engine),
          d(m, n, all_placings[i * 2 % 5], engine);
      d.view() = maximum(a.view(), b.view()) - minimum(row.view(), col.view());
      const auto expected = [&](index_t r, index_t c) {
        return std::max(a(r, c), b(r, c)) - std::min(row(0, c), col(r, 0));
      };
      EXPECT_TRUE(near(d.current_values(), tabulate(m, n, expected),
                       unit_roundoff<T>() + unit_roundoff<sum_t<T>>()));
      EXPECT_TRUE(d.guards_are_intact());
    }
  }
}

TEST(HighRanks, PermutationsOfSixAxes) {
  const tensor<int, 6> source = reshape(arange<int>(2 * 3 * 17 * 2 * 3 * 19), {2, 3, 17, 2, 3, 19});
  std::vector<double> expected;
  for (int i = 0; i < source.size(); ++i) {
    // The result's axes are 19, 3, 2, 3, 2, 17.
    const int c = i % 17, a = i / 17 % 2, e = i / 34 % 3, d = i / 102 % 2, b = i / 204 % 3,
              f = i / 612;
    expected.push_back(((((a * 3 + b) * 17 + c) * 2 + d) * 3 + e) * 19 + f + 1);
  }
  EXPECT_TRUE(holds(permute(source, 5, 1, 3, 4, 0, 2) + 1, expected));
}

TEST(HighRanks, OffsetsPast32Bits) {
  if (!has_real_gpu()) GTEST_SKIP() << "needs a GPU";
  const index_t n = (index_t{1} << 32) + 11;
  vector<std::uint8_t> bytes = cast<std::uint8_t>(mod(arange<index_t>(n), 251));
  bytes += 1;
  EXPECT_TRUE(
      holds(bytes(range(end - 2, end)), {double((n - 2) % 251 + 1), double((n - 1) % 251 + 1)}));
  const auto far_apart = wrap(bytes.data(), {3, 2}, {index_t{1} << 31, 1});
  const auto at = [](index_t i, index_t k) { return ((i << 31) + k) % 251 + 1; };
  EXPECT_TRUE(holds(far_apart * far_apart.t(), tabulate(3, 3, [&](index_t i, index_t j) {
                      return at(i, 0) * at(j, 0) + at(i, 1) * at(j, 1);
                    })));
}

}  // namespace
}  // namespace gx::testing
