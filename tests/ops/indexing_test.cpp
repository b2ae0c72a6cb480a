// take, roll, concat, cumsum and scatter_add.
#include "support/support.hpp"

namespace gx::testing {
namespace {

TEST(Take, AlongEitherAxisAndFused) {
  const matrix<float> a = counting<float>(3, 4);
  const vector<int> picks{2, 0, 2};
  EXPECT_TRUE(holds(take(a, picks, axis(0)).col(1), {9, 1, 9}));
  EXPECT_TRUE(holds(take(flip(a, axis(0)), picks + 1, axis(1)).row(0), {11, 9, 11}));
  EXPECT_TRUE(holds(take(cast<bfloat16>(a + 1).row(1), picks), {7, 5, 7}));
  EXPECT_TRUE(holds(sum(take(a, (picks + 5) - 5, axis(0)), axis(1)), {38, 6, 38}));
  EXPECT_EQ(explain(sum(take(a, picks, axis(0)) % a)).steps(), 1U);
  EXPECT_EQ(take(a, vector<int>(), axis(0)).to_host().size(), 0U);
}

// Threads past the edge of a tile have no index to be wrong.
TEST(Take, InAnEpilogue) {
  const matrix<bfloat16> a = eye<bfloat16>(136), table = counting<bfloat16>(2, 136) / 512;
  const vector<int> picks = mod(arange<int>(136), 2) + 1;
  const std::vector<double> entries = values(table);
  EXPECT_TRUE(holds(cast<float>(a * a) + take(table, picks - 1, axis(0)),
                    tabulate(136, 136, [&](index_t i, index_t j) {
                      return double(i == j) + entries[i % 2 * 136 + j];
                    })));
}

// In these, an index would be out of range if it were checked before its sum is complete.
TEST(Take, ChecksOnlyTheFinalIndicesOfAReduction) {
  const matrix<int> a = ones<int>({3, 32});
  const vector<int> table{5, 7};
  EXPECT_TRUE(holds(take(table, sum(a, axis(1)) - 31), {7, 7, 7}));
  EXPECT_TRUE(holds(take(table, sum(a.t(), axis(0)) - 32), {5, 5, 5}));
  EXPECT_TRUE(throws<argument_error>([&] { take(table, sum(a, axis(1))).to_host(); }, {"32"}));
}

TEST(Take, ChecksOnlyTheFinalIndicesOfAProduct) {
  const matrix<int> a = ones<int>({4, 32}), b = eye<int>(32, 40) + 1;
  const vector<int> table{5, 7};
  const auto taken = take(table, (a * b).row(0) - 32);
  EXPECT_TRUE(holds(taken, tabulate(1, 40, [](index_t, index_t j) { return j < 32 ? 7 : 5; })));
  EXPECT_EQ(sum(taken).item(), 32 * 7 + 8 * 5);
}

TEST(Take, ChecksOnlyTheOldValuesOfIndicesThatAreOverwritten) {
  const vector<int> table{5, 7};
  for (const index_t count : {10, 100'000}) {
    vector<int> picks = mod(arange<int>(count), 2);
    tensor<int, 0> total;
    tie(picks, total) = results(picks + 1000, sum(take(table, picks)));
    EXPECT_EQ(total.item(), 6 * count);
    EXPECT_TRUE(holds(picks(range(0, 2)), {1000, 1001}));
  }
}

TEST(Take, ABadIndexThrowsByTheNextWaitAndOnlyOnce) {
  const vector<double> x{1, 2, 3};
  vector<double> y;
  for (const index_t bad : {index_t{3}, index_t{-1}, index_t{1} << 50}) {
    const vector<index_t> picks{0, bad};
    const auto run = [&] {
      y = take(x, picks);
      synchronize();
    };
    EXPECT_TRUE(throws<argument_error>(run, {"index " + std::to_string(bad), "[0, 3)"}));
    EXPECT_TRUE(holds(x, {1, 2, 3}));
  }
  EXPECT_TRUE(throws<argument_error>([&] { take(x, vector<int>{7}).to_host(); }));
  EXPECT_TRUE(throws<shape_error>([] { take(vector<float>(), vector<int>{0}); }));
}

TEST(Roll, WrapsAndIsSafeInPlace) {
  vector<int> x = arange<int>(5000);
  x = roll(x, -4999, axis(0));
  EXPECT_TRUE(holds(x, tabulate(1, 5000, [](index_t, index_t j) { return (j + 4999) % 5000; })));
  EXPECT_TRUE(holds(roll(counting<float>(2, 3), 7, axis(1)), {2, 0, 1, 5, 3, 4}));
}

TEST(Concat, JoinsAndPromotes) {
  const matrix<int> a = counting<int>(2, 2);
  EXPECT_TRUE(holds(concat(a, full<float>({2, 1}, 0.5), axis(1)), {0, 1, 0.5, 2, 3, 0.5}));
  EXPECT_TRUE(holds(concat(a, a.t(), axis(0)), {0, 1, 2, 3, 0, 2, 1, 3}));
  EXPECT_TRUE(holds(concat(matrix<int>(0, 2), a, axis(0)), {0, 1, 2, 3}));
  EXPECT_TRUE(throws<shape_error>([&] { concat(a, matrix<int>(3, 3), axis(1)); }, {"2x2", "3x3"}));
}

TEST(Cumsum, AlongEitherAxisOfAnyShape) {
  for (const auto& [rows, cols] : {std::pair<index_t, index_t>{3, 5003}, {2100, 7}, {1, 1}}) {
    const matrix<int> a = as_col(arange<int>(rows)) + arange<int>(cols);
    EXPECT_TRUE(holds(cumsum(a + 1, axis(1)), tabulate(rows, cols, [](index_t i, index_t j) {
                        return (j + 1) * (2 * i + j + 2) / 2;
                      })));
    EXPECT_TRUE(holds(cumsum(a + 1, axis(0)), tabulate(rows, cols, [](index_t i, index_t j) {
                        return (i + 1) * (2 * j + i + 2) / 2;
                      })));
  }
}

TEST(Cumsum, ComposesWithEverythingElse) {
  matrix<float> a{{1, 2}, {3, 4}};
  EXPECT_TRUE(holds(cumsum(a.t()), {1, 4, 6, 10}));
  EXPECT_TRUE(holds(cumsum(sum(a, axis(0)), axis(0)) / sum(a), {0.4F, 1}));
  a = cumsum(a * a, axis(1));
  EXPECT_TRUE(holds(a, {7, 17, 15, 37}));
  EXPECT_EQ(cumsum(ones<bfloat16>({1024}))(end - 1).item(), 1024);
}

TEST(ScatterAdd, AddsRepeatedIndicesAlongEitherAxis) {
  matrix<float> a = ones<float>({3, 2});
  scatter_add(a, vector<int>{2, 0, 2}, counting<float>(3, 2), axis(0));
  EXPECT_TRUE(holds(a, {3, 4, 1, 1, 5, 7}));
  scatter_add(a.block(0, 0, 2, 2), vector<int>{1, 1}, a.row(2), axis(1));
  EXPECT_TRUE(holds(a, {3, 16, 1, 13, 5, 7}));
  vector<int> counts(4);
  scatter_add(counts, mod(arange<int>(100001), 3), 1);
  EXPECT_TRUE(holds(counts, {33334, 33334, 33333, 0}));
  vector<std::complex<float>> z(1);
  scatter_add(z, vector<int>{0, 0}, std::complex<float>(1, -2));
  EXPECT_EQ(z.item(), std::complex<float>(2, -4));
}

TEST(ScatterAdd, KeepsExtremesAndSpecialValues) {
  vector<double> sums(7);
  const vector<double> terms{1e308,    -0.5e308, 5e-324,   5e-324,    1,   0x1p-52,
                             infinity, 1,        infinity, -infinity, nan, 0};
  scatter_add(sums, vector<int>{0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 6}, terms);
  EXPECT_TRUE(holds(sums, {0.5e308, 1e-323, 1 + 0x1p-52, infinity, nan, nan, 0}));
}

TEST(ScatterAdd, GivesTheSameAccurateBitsEveryTime) {
  rng generator(4);
  const vector<index_t> places = generator.integers<index_t>({200000}, 0, 5);
  const vector<double> terms = generator.normal<double>({200000});
  std::vector<long double> exact(5);
  const std::vector<double> on_host = values(terms);
  std::size_t next = 0;
  for (const index_t place : places.to_host()) exact[place] += on_host[next++];
  const auto run = [&] {
    vector<double> sums(5);
    scatter_add(sums, places, terms);
    return values(sums);
  };
  const std::vector<double> first = run();
  EXPECT_TRUE(near(first, {exact.begin(), exact.end()}, 1e-15, 1e-14));
  for (int i = 1; i < 10; ++i) EXPECT_TRUE(same(run(), first));
}

TEST(ScatterAdd, ABadIndexAddsNothingAndThrows) {
  vector<float> sums(2);
  const vector<int> places{1, 2};
  const auto run = [&] {
    scatter_add(sums, places, 5);
    synchronize();
  };
  EXPECT_TRUE(throws<argument_error>(run, {"index 2"}));
  EXPECT_TRUE(holds(sums, {0, 5}));
  EXPECT_TRUE(throws<shape_error>([&] { scatter_add(sums, places, vector<float>(3)); }));
}

}  // namespace
}  // namespace gx::testing
