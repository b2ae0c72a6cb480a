// Reductions of broadcasts. The elements are small integers, so results are exact in any order.
#include "support/printed_ir.hpp"

namespace gx::testing {
namespace {

index_t left_at(index_t i, index_t k) { return (i * 5 + k * k + i / 7) % 13 - 6; }
index_t right_at(index_t j, index_t k) { return (j * j + 3 * k + j * k) % 17 - 8; }

template <class Term, class Combine = std::plus<>>
auto folded(index_t depth, Term term, Combine combine = {}) {
  return [=](index_t i, index_t j) {
    index_t total = term(left_at(i, 0), right_at(j, 0));
    for (index_t k = 1; k < depth; ++k) total = combine(total, term(left_at(i, k), right_at(j, k)));
    return total;
  };
}

template <class T>
void check_pairs(index_t rows, index_t cols, index_t depth) {
  const matrix<T> x(rows, depth, tabulate(rows, depth, left_at));
  const matrix<T> y(cols, depth, tabulate(cols, depth, right_at));
  const auto distances = sum(abs(expand_dims(x, axis(1)) - y), axis(2));
  EXPECT_TRUE(plan_mentions(distances, "tiles of"));
  const auto distance = folded(depth, [](index_t a, index_t b) { return std::abs(a - b); });
  EXPECT_TRUE(holds(distances + y.col(0), tabulate(rows, cols, [&](index_t i, index_t j) {
                      return distance(i, j) + right_at(j, 0);
                    })));

  const matrix<T> turned = eval(y.t() + 0);
  const auto paths = expand_dims(x, axis(2)) + turned;
  const auto shortest =
      folded(depth, std::plus{}, [](index_t a, index_t b) { return std::min(a, b); });
  matrix<double> lengths;
  matrix<index_t> places;
  tie(lengths, places) = results(min(paths, axis(1)), argmin(paths, axis(1)));
  EXPECT_TRUE(holds(lengths, tabulate(rows, cols, shortest)));
  EXPECT_TRUE(holds(places, tabulate(rows, cols, [&](index_t i, index_t j) {
                      const index_t best = shortest(i, j);
                      index_t k = 0;
                      while (left_at(i, k) + right_at(j, k) != best) ++k;
                      return k;
                    })));
}

TEST(TiledReductions, WithRaggedEdges) { check_pairs<float>(401, 335, 41); }
TEST(TiledReductions, OfWholePacks) { check_pairs<double>(384, 520, 33); }
TEST(TiledReductions, ThatAreDeep) { check_pairs<float>(64, 60, 3001); }
TEST(TiledReductions, OfFewColumns) { check_pairs<float>(4100, 15, 210); }
TEST(TiledReductions, OfFewRows) { check_pairs<float>(16, 4500, 200); }

TEST(NestedReductions, FindNearestNeighboursWithoutTheirDistances) {
  constexpr index_t count = 1100, others = 1000;
  for (const index_t depth : {3, 7}) {
    const matrix<float> x(count, depth, tabulate(count, depth, left_at));
    const matrix<float> y(others, depth, tabulate(others, depth, right_at));
    const auto nearest = min(sum(square(expand_dims(x, axis(1)) - y), axis(2)), axis(1));
    EXPECT_EQ(explain(nearest, target("sm_90")).steps(), 1U);
    const auto squared = folded(depth, [](index_t a, index_t b) { return (a - b) * (a - b); });
    EXPECT_TRUE(holds(nearest, tabulate(1, count, [&](index_t, index_t i) {
                        index_t best = squared(i, 0);
                        for (index_t j = 1; j < others; ++j) best = std::min(best, squared(i, j));
                        return best;
                      })));
  }
}

TEST(NestedReductions, KeepAShortAxisOfResults) {
  constexpr index_t count = 2500;
  const matrix<float> x(count, 3, tabulate(count, 3, left_at));
  const auto apart = expand_dims(x, axis(0)) - expand_dims(x, axis(1));
  const auto pull = sum(mul(apart, max(abs(apart), axis(2), keepdims)), axis(1));
  EXPECT_TRUE(plan_mentions(pull, "tiles of"));
  EXPECT_TRUE(
      holds(pull, tabulate(count, 3, [](index_t i, index_t c) {
              index_t total = 0;
              for (index_t j = 0; j < count; ++j) {
                const auto gap = [&](index_t k) { return std::abs(left_at(j, k) - left_at(i, k)); };
                total += (left_at(j, c) - left_at(i, c)) * std::max({gap(0), gap(1), gap(2)});
              }
              return total;
            })));
}

template <class T>
void check_lengths() {
  using limits = std::numeric_limits<T>;
  const std::vector<double> scales{
      1, limits::max() / 8, limits::min(), 4 * limits::denorm_min(), 0x1p-41, 0x1p41, infinity, nan,
      0};
  const index_t count = std::ssize(scales);
  const matrix<T> x(count, 2, tabulate(count, 2, [&](index_t i, index_t k) {
                      return scales[i] * double(3 + k);
                    }));
  const matrix<T> origins(1 << 14, 2);
  const matrix<T> lengths = norm(expand_dims(x, axis(1)) - origins, axis(2));
  EXPECT_TRUE(near(values(lengths.col(9)),
                   tabulate(1, count, [&](index_t, index_t i) { return 5 * scales[i]; }),
                   2 * limits::epsilon()));
}

TEST(NestedReductions, KeepTheRangeOfANorm) {
  check_lengths<float>();
  check_lengths<double>();
}

}  // namespace
}  // namespace gx::testing
