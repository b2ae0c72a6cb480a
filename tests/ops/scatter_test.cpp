// The ways in which scatter_add avoids passes over its whole destination.
#include <numeric>
#include <random>

#include "support/support.hpp"

namespace gx::testing {
namespace {

template <class T>
void check_counts(index_t bins, auto... order) {
  constexpr index_t terms = 30000;
  std::vector<double> expected(bins, 1);
  for (index_t i = 0; i < terms; ++i) expected[i * i % bins] += double(i % 3);
  vector<T> counts = ones<T>({bins});
  const auto i = arange<index_t>(terms);
  scatter_add(counts, mod(square(i), bins), cast<T>(mod(i, 3)), axis(0), order...);
  EXPECT_TRUE(holds(counts, expected));
}

TEST(ScatterAdd, OfFormulasIntoFewBinsOrMany) {
  for (const index_t bins : {37, 9001}) {
    check_counts<int>(bins);
    check_counts<index_t>(bins);
    check_counts<float>(bins);
    check_counts<float>(bins, any_order);
    check_counts<double>(bins, any_order);
  }
}

// Half of the rows go to one target, so its list has nodes of every level.
template <class T>
void check_long_lists(index_t rows, index_t targets, index_t cols) {
  const auto target_of = [&](index_t i) { return i % 2 == 1 ? 1 : i * i / 4 % targets; };
  std::vector<double> expected(targets * cols, 1);
  for (index_t i = 0; i < rows * cols; ++i)
    expected[target_of(i / cols) * cols + i % cols] += double(i % 5 - 2);
  const auto i = arange<index_t>(rows);
  const vector<index_t> places =
      where(mod(i, 2) == 1, 1, mod(cast<index_t>(square(i) / 4), targets));
  const matrix<T> terms = mod(counting<int>(rows, cols), 5) - 2;
  matrix<T> sums = ones<T>({targets, cols}), turned = ones<T>({cols, targets});
  scatter_add(sums, places, terms, axis(0));
  scatter_add(turned, places, terms.t(), axis(1));
  EXPECT_TRUE(holds(real(sums), expected));
  EXPECT_TRUE(holds(real(turned.t()), expected));
}

TEST(ScatterAdd, WithLongLists) {
  check_long_lists<float>(5001, 40, 8);
  check_long_lists<double>(70001, 300, 1);
  check_long_lists<std::complex<double>>(140003, 200000, 1);
}

// The terms grow, so that bins rise along the way, and a third of them go to one target.
template <class T>
void check_bits_against_the_host(index_t rows, index_t targets, index_t cols) {
  const auto sums_in = [&](const context& place) {
    const context_scope scope(place);
    const auto i = arange<index_t>(rows);
    const auto digits = cast<T>(rng(1).integers<int>({rows, cols}, -(1 << 23), 1 << 23));
    const matrix<T> terms =
        mul(digits, as_col(cast<T>(index_t{1} << cast<index_t>(60 * i / rows))));
    matrix<T> sums = ones<T>({targets, cols});
    scatter_add(sums, where(mod(i, 3) == 0, targets / 2, mod(square(i), targets)), terms, axis(0));
    return values(sums);
  };
  EXPECT_TRUE(same(sums_in(current_context()), sums_in(context::host())));
}

TEST(ScatterAdd, OfManyTermsHasTheBitsOfTheHost) {
  if (!runs_kernels()) GTEST_SKIP() << "this is the host";
  check_bits_against_the_host<float>(100003, 700, 1);
  check_bits_against_the_host<double>(40000, 1500, 3);
  if (has_real_gpu()) check_bits_against_the_host<float>(9000001, 1000003, 1);
}

template <class T>
void check_any_order_of_terms(int widest_exponent) {
  constexpr index_t count = 3000;
  std::mt19937 random(5);
  std::vector<T> terms(count);
  for (T& term : terms)
    term = std::ldexp(T(int(random() % 2001) - 1000),
                      int(random() % (2 * widest_exponent)) - widest_exponent);
  const auto sum_of = [](const std::vector<T>& given) {
    vector<T> total(1);
    scatter_add(total, zeros<int>({std::ssize(given)}), vector<T>(std::ssize(given), given),
                axis(0));
    return values(total);
  };
  const std::vector<double> first = sum_of(terms);
  EXPECT_TRUE(near(first, {double(std::accumulate(terms.begin(), terms.end(), 0.0L))},
                   4 * std::numeric_limits<T>::epsilon()));
  std::shuffle(terms.begin(), terms.end(), random);
  EXPECT_TRUE(same(sum_of(terms), first));
  using limits = std::numeric_limits<T>;
  EXPECT_TRUE(same(sum_of({T(0x1p40), T(-0x1p-20), T(-0x1p40)}), {-0x1p-20}));
  EXPECT_TRUE(same(sum_of({limits::denorm_min(), -limits::min(), 2 * limits::denorm_min()}),
                   {3 * limits::denorm_min() - limits::min()}));
  EXPECT_TRUE(same(sum_of({limits::max(), limits::max(), -limits::max()}), {limits::max()}));
}

TEST(ScatterAdd, OfManySingleTermsHasTheBitsOfSlices) {
  if (runs_kernels() && !has_real_gpu()) GTEST_SKIP() << "too slow to emulate";
  constexpr index_t count = 200'000, length = 20'001;
  rng random(5);
  const vector<int> indices = random.integers<int>({count}, 0, length);
  const vector<float> terms = exp(20 * random.normal<float>({count}));
  vector<float> single = ones<float>(length);
  matrix<float> pairs = ones<float>(length, 2);
  scatter_add(single, indices, terms, axis(0));
  scatter_add(pairs, indices, broadcast_to(as_col(terms), {count, 2}), axis(0));
  EXPECT_TRUE(holds(single, values(pairs.col(1))));
  vector<index_t> counts = ones<index_t>(7);
  scatter_add(counts, mod(arange<int>(7 * 30'000), 7), 2 * ones<index_t>(7 * 30'000), axis(0));
  EXPECT_TRUE(is_filled_with(counts, 60'001));
}

TEST(ScatterAdd, HasTheSameBitsForAnyOrderOfTerms) {
  check_any_order_of_terms<float>(100);
  check_any_order_of_terms<double>(900);
}

TEST(ScatterAdd, InAnyOrderSeesTheOldValuesOfItsDestination) {
  matrix<float> a = counting<float>(3, 2);
  scatter_add(a, vector<int>{1, 1, 0}, a, axis(0), any_order);
  EXPECT_TRUE(holds(a, {4, 6, 4, 7, 4, 5}));
  scatter_add(a.col(1), vector<int>{2, 2}, 1, axis(0), any_order);
  EXPECT_TRUE(holds(a, {4, 6, 4, 7, 4, 7}));
}

template <class T>
void check_few_slices(int along) {
  constexpr index_t rows = 700, cols = 400;
  matrix<T> a = ones<T>({rows, cols});
  const vector<int> places{-1, 5, 0, 5, 399, 1000};
  const auto terms = expand_dims(arange<float>(6) + 1, axis(1 - along));
  EXPECT_TRUE(throws<argument_error>([&] {
    scatter_add(a, places, terms, axis(along));
    synchronize();
  }));
  EXPECT_NO_THROW(synchronize());
  EXPECT_TRUE(holds(a, tabulate(rows, cols, [&](index_t i, index_t j) {
                      const index_t place = along == 0 ? i : j;
                      return place == 5 ? 7 : place == 0 ? 4 : place == 399 ? 6 : 1;
                    })));
}

TEST(ScatterAdd, OfFewSlicesIntoALargeDestination) {
  check_few_slices<float>(0);
  check_few_slices<bfloat16>(1);
}

}  // namespace
}  // namespace gx::testing
