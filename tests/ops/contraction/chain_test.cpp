// Attention and its kin, against the same formulas in double with every step stored.
#include "support/printed_ir.hpp"

namespace gx::testing {
namespace {

template <class T>
using batch = expr<T, 3>;

template <class T>
tensor<T, 3> drawn(unsigned seed, index_t count, index_t rows, index_t cols) {
  return cast<T>(rng(seed).normal<float>({count, rows, cols}));
}

struct sizes {
  index_t heads, queries, keys, depth, columns;
};

auto distances(const sizes& n) {
  return as_col(arange<index_t>(n.queries)) - arange<index_t>(n.keys);
}

// `weigh` turns the scores into the weights. The bound is that of rounding those and the result.
template <class T>
void check(const sizes& n, auto weigh, std::string_view kernel = "chained product") {
  const tensor<T, 3> q = drawn<T>(1, n.heads, n.queries, n.depth) / std::sqrt(n.depth);
  const tensor<T, 3> k = drawn<T>(2, n.heads, n.keys, n.depth),
                     v = drawn<T>(3, 1, n.keys, n.columns);
  const batch<T> formula = weigh(batch<T>(q * k.t())) * v;
  EXPECT_TRUE(plan_mentions(formula, kernel));
  EXPECT_EQ(explain(formula, target("sm_90")).steps(), 1U);
  const tensor<double, 3> weights =
      weigh(batch<double>(eval(cast<double>(q) * cast<double>(k).t())));
  const double rounding = sizeof(T) == 8               ? 1e-13
                          : sizeof(T) == 4             ? 4e-6
                          : std::is_same_v<T, float16> ? 0x1p-10
                                                       : 0x1p-7;
  EXPECT_TRUE(within(values(formula), values(weights * cast<double>(v)),
                     values(rounding * (eval(abs(weights)) * abs(cast<double>(v))))));
}

const auto plain = []<class T>(const batch<T>& s) -> batch<T> {
  return softmax(1.5F * s, axis(-1));
};

TEST(Chains, OfAnyLengths) {
  check<bfloat16>({2, 70, 131, 24, 10}, plain);
  check<float>({1, 65, 150, 13, 16}, plain);
}

TEST(Chains, OfLargerHeads) {
  check<float16>({3, 500, 777, 64, 64}, plain);
  check<bfloat16>({70, 384, 400, 64, 64}, plain);
  check<bfloat16>({70, 250, 300, 96, 96}, plain);
  check<bfloat16>({2, 130, 200, 256, 200}, plain);
  check<float>({40, 400, 333, 128, 128}, plain);
}

void check_window(const sizes& n, index_t nearest, index_t width) {
  check<bfloat16>(
      n,
      [&]<class T>(const batch<T>& s) -> batch<T> {
        const auto apart = distances(n);
        return softmax(where(apart >= nearest && apart < width, s / 2, -infinity), axis(-1));
      },
      "skips masked tiles");
}

// The first rows see nothing, and are NaN.
TEST(Chains, SkipTheTilesOutsideAWindow) { check_window({1, 330, 270, 16, 16}, 140, 300); }

TEST(Chains, WithMasksOverManyTiles) {
  check_window({20, 1100, 1100, 64, 64}, 0, 1 << 20);
  check_window({1, 5000, 5000, 32, 32}, 200, 500);
}

TEST(Chains, SkipTheTilesThatPositionsAndPaddingRuleOut) {
  const sizes n{2, 150, 400, 16, 16};
  const vector<int> positions = 2 * arange<int>(n.queries) + 3;
  const tensor<bool, 3> is_token =
      reshape(arange<int>(n.keys) >= as_col(vector<int>{1, 140}), {n.heads, 1, n.keys});
  check<bfloat16>(
      n,
      [&]<class T>(const batch<T>& s) -> batch<T> {
        return softmax(where(is_token && arange<int>(n.keys) <= as_col(positions), s, -infinity),
                       axis(-1));
      },
      "skips masked tiles");
}

TEST(Chains, OfFewRowsTakeSlicesOfTheKeys) {
  constexpr std::string_view merges = "merges the slices of the keys";
  check<bfloat16>({2, 3, 9001, 16, 16}, plain, merges);
  // Some slices are masked out, and for the first row all are.
  const sizes n{1, 70, 8300, 16, 24};
  check<float>(
      n,
      [&]<class T>(const batch<T>& s) -> batch<T> {
        return softmax(
            where(arange<index_t>(n.keys) < 100 * as_col(arange<index_t>(n.queries)), s, -infinity),
            axis(-1));
      },
      merges);
}

TEST(Chains, OfSingleRowsAndOtherFormsTakeSlicesToo) {
  constexpr std::string_view merges = "merges the slices of the keys";
  check<bfloat16>({1, 1, 70001, 64, 72}, plain, merges);
  check<float16>(
      {1, 200, 30000, 32, 8},
      []<class T>(const batch<T>& s) -> batch<T> { return exp(-square(s)); }, merges);
  check<float>(
      {1, 200, 30000, 32, 8},
      []<class T>(const batch<T>& s) -> batch<T> {
        return (1 + square(s)) / sum(1 + square(s), axis(-1), keepdims);
      },
      merges);
}

TEST(Chains, FoldTheHeadsThatShareACache) {
  const tensor<bfloat16, 4> q = reshape(drawn<bfloat16>(1, 3, 4, 32), {3, 4, 1, 32});
  const tensor<bfloat16, 4> k = expand_dims(drawn<bfloat16>(2, 3, 5000, 32), axis(1)),
                            v = flip(k, axis(2));
  const auto formula = softmax(q * k.t() / 8, axis(-1)) * v + q;
  EXPECT_TRUE(plan_mentions(formula, "chained product"));
  const auto weights = eval(softmax(sum(mul(cast<double>(q), k), axis(-1), keepdims) / 8, axis(2)));
  EXPECT_TRUE(
      near(values(formula), values(sum(mul(weights, v), axis(2), keepdims) + q), 0x1p-7, 0x1p-8));
}

TEST(Chains, WithBiasesCapsAndFiniteMasks) {
  const sizes n{2, 100, 150, 32, 24};
  const tensor<bfloat16, 3> bias = drawn<bfloat16>(4, 1, n.queries, n.keys);
  check<bfloat16>(n, [&]<class T>(const batch<T>& s) -> batch<T> {
    return softmax(5 * tanh(s / 5) + cast<T>(bias), axis(-1));
  });
  // A row that is all masked has equal weights.
  check<bfloat16>(n, [&]<class T>(const batch<T>& s) -> batch<T> {
    return softmax(where(distances(n) > 3, s, -3e38F), axis(-1));
  });
}

template <class T>
void check_float_weights(const sizes& n, std::string_view pieces) {
  const tensor<T, 3> q = drawn<T>(1, n.heads, n.queries, n.depth) / std::sqrt(n.depth),
                     k = drawn<T>(2, n.heads, n.keys, n.depth),
                     v = drawn<T>(3, n.heads, n.keys, n.columns);
  const tensor<float, 3> mask = drawn<float>(4, 1, 1, n.keys);
  const batch<float> formula = softmax(q * k.t() + mask, axis(-1)) * v;
  EXPECT_NE(explain(formula, target("sm_90")).source().find(pieces), std::string::npos);
  const tensor<double, 3> weights =
      softmax(eval(cast<double>(q) * cast<double>(k).t()) + mask, axis(-1));
  EXPECT_TRUE(within(values(formula), values(weights * cast<double>(v)),
                     values(4e-6 * (weights * abs(cast<double>(v))))));
}

TEST(Chains, OfFloatWeightsSplitNarrowValuesNoFurtherThanNeeded) {
  check_float_weights<bfloat16>({2, 70, 131, 24, 16}, "weight_pieces = 3, value_pieces = 1");
  check_float_weights<float16>({1, 130, 70, 16, 10}, "weight_pieces = 3, value_pieces = 2");
}

TEST(Chains, WithASoftmaxByHand) {
  const sizes n{2, 100, 150, 32, 24};
  const tensor<float, 3> kept = drawn<float>(4, 1, n.queries, n.keys) > -1;
  check<float>(n, [&]<class T>(const batch<T>& s) -> batch<T> {
    const batch<T> powers = exp(s - max(s, axis(-1), keepdims)) % kept;
    return powers / sum(powers, axis(-1), keepdims);
  });
  check<float16>(n, []<class T>(const batch<T>& s) -> batch<T> {
    const auto powers = exp(8 * s);
    return powers / sum(powers, axis(-1), keepdims);
  });
}

TEST(Chains, OfKernelMatrices) {
  const sizes n{1, 2100, 2001, 16, 8};
  check<float>(n, []<class T>(const batch<T>& s) -> batch<T> { return exp(-square(s)); });
  check<float>(n, []<class T>(const batch<T>& s) -> batch<T> {
    return (1 + square(s)) / sum(1 + square(s), axis(-1), keepdims);
  });
  const vector<float> x = rng(1).normal<float>({2100});
  const matrix<float> v = drawn<float>(2, 1, 2100, 20)(0);
  const auto weights = exp(-square(as_col(x) - x));
  EXPECT_TRUE(plan_mentions(weights * v, "chained product"));
  EXPECT_TRUE(near(values(weights * v), values(eval(cast<double>(weights)) * v), 1e-5, 1e-4));
}

TEST(Chains, TakeViewsOfOneTensorAndAnEpilogue) {
  const tensor<bfloat16, 4> mixed = cast<bfloat16>(rng(1).normal<float>({90, 3, 4, 16}));
  const auto part = [&](int which) { return permute(mixed(all, which, all, all), 1, 0, 2); };
  const auto weights = softmax(part(0) * part(1).t() / 4, axis(-1));
  const auto joined = [](const batch<bfloat16>& heads) {
    return relu(permute(heads, 1, 0, 2)) + 1;
  };
  EXPECT_EQ(explain(joined(weights * part(2)), target("sm_90")).temporary_bytes(), 0U);
  EXPECT_TRUE(
      near(values(joined(weights * part(2))), values(joined(eval(weights) * part(2))), 0.02));
}

TEST(Chains, MayBeNormalisedAfterTheProduct) {
  const matrix<float> x = rng(1).normal<float>({100, 16});
  const auto powers = exp(0.1F * (x * x.t()));
  const auto formula = powers * x / sum(powers, axis(1), keepdims);
  EXPECT_EQ(explain(formula, target("sm_90")).steps(), 1U);
  EXPECT_TRUE(
      near(values(formula), values(eval(softmax(0.1F * (x * x.t()), axis(1))) * x), 0, 1e-5));
}

TEST(Chains, AreNotMadeOfScoresThatAreNeededElsewhere) {
  const matrix<float> x = unfilled(512, 32);
  const auto weights = softmax(x * x.t(), axis(1));
  EXPECT_TRUE(plan_mentions(weights * x, "chained product"));
  EXPECT_FALSE(plan_mentions(results(weights * x, weights), "chained product"));
  EXPECT_FALSE(plan_mentions(softmax(x * x.t(), axis(0)) * x, "chained product"));
  EXPECT_FALSE(plan_mentions(softmax(weights, axis(1)) * x, "chained product"));
}

// Small integers, so that ties are common and every product is exact.
template <class T>
void check_neighbours(index_t queries, index_t points, index_t count, sort_order order) {
  const matrix<T> x = rng(1).integers<int>({queries, 24}, -3, 4);
  matrix<T> y = rng(2).integers<int>({points, 24}, -3, 4);
  y(range(5, end, 1000), 0) = nan;
  const auto apart = as_col(sum(square(x), axis(1))) + sum(square(y), axis(1)) - 2 * (x * y.t());
  EXPECT_TRUE(plan_mentions(topk(apart, count, axis(1), order), "the best"));
  matrix<float> found, expected;
  matrix<index_t> places, expected_places;
  tie(found, places) = topk(apart, count, axis(1), order);
  tie(expected, expected_places) = topk(matrix<float>(apart), count, axis(1), order);
  EXPECT_TRUE(holds(found, values(expected)));
  EXPECT_TRUE(holds(places, values(expected_places)));
}

TEST(Chains, FindTheNearest) { check_neighbours<bfloat16>(260, 4100, 7, smallest); }

TEST(Chains, FindTheBestOfOtherSizes) {
  check_neighbours<float>(1000, 3001, 1, largest);
  check_neighbours<float16>(20000, 1100, 64, largest);
}

TEST(Chains, GoInPanelsWhereNoKernelFits) {
  const matrix<double> x = unfilled<double>(40000, 16);
  EXPECT_LT(explain(softmax(x * x.t(), axis(1)) * x, target("sm_90")).temporary_bytes(),
            12U * 100'000'000);
  EXPECT_EQ(explain(softmax(x * x.t(), axis(1)) * x).steps(), 1U);
}

}  // namespace
}  // namespace gx::testing
