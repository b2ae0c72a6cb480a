// The ways in which scatter_add avoids passes over its whole destination.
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
