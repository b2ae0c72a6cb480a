// Overlap of destination and operands, lifetimes, and stale expressions.
#include <random>
#include <set>

#include "support/support.hpp"

namespace gx::testing {
namespace {

template <class Statement>
std::int64_t temporary_bytes_of(Statement statement) {
  reset_stats();
  statement();
  return stats().peak_bytes - stats().bytes_in_use;
}

TEST(Aliasing, AddingTheTransposeInPlace) {
  matrix<double> a = counting<double>(512, 512);
  a += a.t();
  EXPECT_TRUE(holds(a, tabulate(512, 512, [](index_t i, index_t j) { return 513 * (i + j); })));
}

TEST(Aliasing, SquaringInPlace) {
  matrix<float> a = ones<float>({1000, 1000});
  const float* const before = a.data();
  a = a * a;
  EXPECT_TRUE(is_filled_with(a, 1000));
  EXPECT_EQ(a.data(), before);
  tensor<float, 3> batch = ones<float>({2, 1000, 1000});
  batch = batch * batch;
  EXPECT_TRUE(is_filled_with(batch, 1000));
}

TEST(Aliasing, AVectorTimesAMatrixInPlace) {
  vector<float> v{1, 1};
  v = matrix<float>{{1, 2}, {3, 4}} * v;
  EXPECT_TRUE(holds(v, {3, 7}));
}

TEST(Aliasing, OverlappingSlicesActAsIfTheRightSideCameFirst) {
  constexpr index_t n = 5000;
  vector<int> v = arange<int>(n);
  v(range(1, end)) = v(range(0, end - 1));
  EXPECT_TRUE(
      holds(v, tabulate(1, n, [](index_t, index_t j) { return std::max<index_t>(j - 1, 0); })));
  v = arange<int>(n);
  v = flip(v + 1, axis(0));
  v -= v(0);
  EXPECT_TRUE(holds(v, tabulate(1, n, [](index_t, index_t j) { return -j; })));
  wrap(v.data() + 1, n - 1) = -wrap(v.data(), n - 1);
  EXPECT_TRUE(holds(v(range(end - 2, end)), {n - 3, n - 2}));
}

TEST(Aliasing, TheEpilogueReadsTheOldDestination) {
  const matrix<float> a = ones<float>({70, 70});
  matrix<float> c = counting<float>(70, 70);
  c = a * a + 2 * c;
  EXPECT_TRUE(
      holds(c, tabulate(70, 70, [](index_t i, index_t j) { return 70 + 2 * (70 * i + j); })));
  c = counting<float>(70, 70);
  c = a * a + c.t();
  EXPECT_TRUE(holds(c, tabulate(70, 70, [](index_t i, index_t j) { return 70 + 70 * j + i; })));
}

TEST(Aliasing, ATemporaryIsUsedOnlyWhereNeeded) {
  matrix<float> a(64, 64), b(64, 64);
  EXPECT_EQ(temporary_bytes_of([&] { a = 2 * a + b; }), 0);
  EXPECT_EQ(temporary_bytes_of([&] { a = (a.t() + b).t(); }), 0);
  EXPECT_EQ(temporary_bytes_of([&] { a += b * b; }), 0);
  EXPECT_EQ(temporary_bytes_of([&] { a.col(0) = a.col(1); }), 0);
  EXPECT_EQ(temporary_bytes_of([&] { a(range(0, end, 2), all) = a(range(1, end, 2), all); }), 0);
  EXPECT_EQ(temporary_bytes_of([&] {
              a.block(32, 32, 32, 32) -= a.block(32, 0, 32, 32) * a.block(0, 32, 32, 32);
            }),
            0);
  EXPECT_EQ(temporary_bytes_of([&] { a = a.t(); }), 64 * 64 * 4);
  EXPECT_EQ(temporary_bytes_of([&] { a = (a + b) * b; }), 64 * 64 * 4);
}

TEST(Aliasing, ThePlanCacheTellsSameOperandsFromDistinctOnes) {
  vector<float> x{1, 2, 3}, y{10, 20, 30}, z(3);
  for (const auto* other : {&x, &y}) {
    z = x + *other;
    EXPECT_EQ(z(2).item(), other == &x ? 6 : 33);
  }
  z = flip(x + 0, axis(0));
  x = flip(x + 0, axis(0));
  EXPECT_TRUE(same(values(x), values(z)));
}

auto scaled_transpose() {
  const matrix<float> p{{1, 2}, {3, 4}};
  const float s = 2;
  return transpose(p) * s;
}

TEST(Lifetime, AnExpressionOwnsItsOperands) {
  const auto formula = scaled_transpose();
  const matrix<float> reusing_the_memory(2, 2);
  EXPECT_TRUE(holds(formula, {2, 6, 4, 8}));
}

TEST(Lifetime, AnAssignmentKeepsNoOperandAlive) {
  const std::int64_t before = stats().bytes_in_use;
  EXPECT_TRUE(holds(vector<float>{1} + expr(vector<float>{2}), {3}));
  EXPECT_EQ(stats().bytes_in_use, before);
}

TEST(Staleness, AFormulaThrowsOnceAnOperandWasWritten) {
  vector<float> r{1, 2}, out{9, 9};
  const auto old = r % r;
  const expr<float, 1> held = old + 1;
  const auto kept = eval(old);
  const auto fresh = live(held);
  const auto window = r(all);
  r(0) = 3;
  EXPECT_TRUE(throws<stale_expression>([&] { out = r / old; }, {"eval", "live"}));
  EXPECT_TRUE(throws<stale_expression>([&] { out = fresh + held; }));
  EXPECT_TRUE(holds(out, {9, 9}));
  EXPECT_TRUE(holds(kept, {1, 4}));
  EXPECT_TRUE(holds(fresh, {10, 5}));
  EXPECT_TRUE(holds(window, {3, 2}));
  const auto again = r + 1;
  r.copy_from(std::array{0, 0});
  EXPECT_TRUE(throws<stale_expression>([&] { again.to_host(); }));
  EXPECT_TRUE(holds(fresh, {1, 1}));
}

TEST(Aliasing, BesideAReductionOverOneElement) {
  matrix<float> a{{1}, {2}}, b(2, 1);
  tie(a, b) = results(10 * a, a + sum(a, axis(1), keepdims));
  EXPECT_TRUE(holds(a, {10, 20}));
  EXPECT_TRUE(holds(b, {2, 4}));
}

TEST(Expr, AssignmentRebindsAndAnEmptyOneIsAnError) {
  const vector<int> x{1, 2};
  expr<double, 1> formula;
  EXPECT_TRUE(throws<argument_error>([&] { formula.to_host(); }, {"held nothing"}));
  formula = x;
  const expr<double, 1> earlier = formula;
  formula = formula / 2;
  EXPECT_TRUE(holds(formula, {0.5, 1}));
  EXPECT_TRUE(holds(earlier, {1, 2}));
  EXPECT_TRUE(holds(x, {1, 2}));
}

TEST(Aliasing, TieTakesInterleavedColumns) {
  matrix<int> a(5, 5);
  tie(a(all, range(0, end, 2)), a(all, range(1, end, 2))) =
      results(ones<int>({1}), full<int>({1}, 2));
  EXPECT_TRUE(holds(a, tabulate(5, 5, [](index_t, index_t j) { return 1 + j % 2; })));
}

TEST(Aliasing, OverlapIsExactForAnyStrides) {
  std::mt19937 engine(1);
  const auto below = [&](unsigned bound) { return index_t(engine() % bound); };
  const vector<std::uint8_t> memory(4096);
  int overlapping = 0;
  for (int trial = 0; trial < 5000; ++trial) {
    std::array<detail::window, 2> pair;
    std::array<std::set<index_t>, 2> bytes;
    for (const int side : {0, 1}) {
      detail::window& made = pair[side] = detail::access::window_of(memory);
      made.type = below(2) == 0 ? detail::dtype::uint8 : detail::dtype::int32;
      made.where = {{3, {1 + below(3), 1 + below(4), 1 + below(4)}},
                    {below(61) - 30, below(21) - 10, below(9) - 4},
                    2000 / size_of(made.type) + below(12)};
      const auto& [extents, strides, offset] = made.where;
      for (index_t i = 0; i < extents.size() * size_of(made.type); ++i) {
        index_t element = offset;
        for (index_t axis = 0, rest = i / size_of(made.type); axis < 3; rest /= extents[axis++])
          element += rest % extents[axis] * strides[axis];
        bytes[side].insert(element * size_of(made.type) + i % size_of(made.type));
      }
    }
    const bool shares = std::any_of(bytes[0].begin(), bytes[0].end(),
                                    [&](index_t byte) { return bytes[1].contains(byte); });
    ASSERT_EQ(detail::may_overlap(pair[0], pair[1]), shares) << trial;
    overlapping += int(shares);
  }
  EXPECT_TRUE(overlapping > 1000 && overlapping < 4000) << overlapping;
}

}  // namespace
}  // namespace gx::testing
