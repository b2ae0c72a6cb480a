// What fuses, counted without a GPU.
#include "support/support.hpp"

namespace gx::testing {
namespace {

class Planner : public ::testing::Test {
 protected:
  template <class E>
  static std::pair<std::size_t, std::size_t> steps_and_temporaries(const E& formula) {
    const plan_report report = explain(formula, target("sm_90"));
    return {report.steps(), report.temporary_bytes()};
  }

  static constexpr index_t n = 256;
  static constexpr std::pair<std::size_t, std::size_t> fused{1, 0};
  static constexpr std::pair<std::size_t, std::size_t> cut_once{2, n* n * sizeof(float)};
  const matrix<float> a{matrix<float>(n, n, uninitialized)}, b{matrix<float>(n, n, uninitialized)},
      c{matrix<float>(n, n, uninitialized)};
};

TEST_F(Planner, AnyElementwiseGraphIsOneStep) {
  EXPECT_EQ(
      steps_and_temporaries(exp(a + b.t()).t() % flip(c, axis(0)) / sqrt(a.row(0)) + eye<float>(n)),
      fused);
  EXPECT_EQ(steps_and_temporaries(reshape(a + b, {n * n}) + 1), fused);
}

TEST_F(Planner, WhatFollowsAProductIsItsEpilogue) {
  EXPECT_EQ(steps_and_temporaries(relu(a * b + c.row(0))), fused);
  EXPECT_EQ(steps_and_temporaries(mul(gelu(a * b + c.row(0)), as_col(c.col(1))) % c + c.t()),
            fused);
  EXPECT_EQ(steps_and_temporaries(2 * a * (-b / c(0, 0)) + 3 * c), fused);
}

TEST_F(Planner, CheapWorkOnAnOperandJoinsTheLoadsOfANarrowProduct) {
  const auto narrow = c.block(0, 0, n, 64);
  EXPECT_EQ(steps_and_temporaries(relu(a - b.row(0)) * narrow), fused);
  EXPECT_EQ(steps_and_temporaries(narrow.t() * square(a).t()), fused);
  EXPECT_EQ(steps_and_temporaries(sin(a) * narrow), cut_once);
  EXPECT_EQ(steps_and_temporaries(relu(a) * matrix<float>(n, 64 * n, uninitialized)).first, 2U);
}

TEST_F(Planner, TransposesAndSlicesCostNoCopy) {
  EXPECT_EQ(steps_and_temporaries(a.t() * b(all, range(1, end, 2))), fused);
  EXPECT_EQ(steps_and_temporaries(relu(a * b + c).t() + c), fused);
  EXPECT_EQ(steps_and_temporaries(flip(tanh(a * b), axis(1)).block(3, 4, 5, 6).row(1)), fused);
  EXPECT_NE(text_of(explain((a * b).block(3, 4, 5, 6))).find("product 5x6"), std::string::npos);
}

TEST_F(Planner, EqualSubexpressionsAreComputedOnce) {
  EXPECT_EQ(steps_and_temporaries(sigmoid(a * b) % (a * b)), fused);
  const std::string source = explain(erf(a + b) / erf(a + b), target("sm_90")).source();
  EXPECT_EQ(source.find("math::erf("), source.rfind("math::erf("));
  const auto hidden = relu(a * b);
  EXPECT_EQ(steps_and_temporaries(hidden * c + hidden), cut_once);
}

TEST_F(Planner, EachCutHasItsReason) {
  const auto check = [](const auto& formula, std::string_view reason) {
    EXPECT_EQ(steps_and_temporaries(formula), cut_once);
    EXPECT_NE(text_of(explain(formula)).find(reason), std::string::npos) << explain(formula);
  };
  check(sin(a + b) * c, "operands from memory");
  check(a * b + b * c, "one product");
  check(a * b + (a * b).t(), "more than one");
  check(reshape(a * b, {n * n})(range(1, end)), "reshaped");
  check(reshape(a + b.t(), {n * n}) + 1, "reshape");
}

TEST_F(Planner, ReductionsTakeTheWorkBeforeAndAfterThem) {
  const auto steps = [](const auto& formula) { return explain(formula, target("sm_90")).steps(); };
  EXPECT_EQ(steps(sqrt(mean(square(a - b), axis(0))) + max(a, axis(0))), 1U);
  EXPECT_EQ(steps(log_softmax(a + b, axis(1))), 1U);
  EXPECT_EQ(steps(tanh((a + b) * (2 * c.row(0)) + c.col(0))), 1U);
  EXPECT_EQ(steps(exp(a * b) * c.row(0)), 1U);
  EXPECT_EQ(steps(a.t() * sigmoid(a * c.row(0))), 2U);
  EXPECT_EQ(steps(softmax(a, axis(0))), 1U);
  EXPECT_EQ(steps(softmax(matrix<float>(1000, 64), axis(0))), 2U);
  EXPECT_EQ(steps(softmax(a * b, axis(1))), 2U);
  EXPECT_EQ(steps(softmax(matrix<float>(2, 1 << 20, uninitialized), axis(1))), 2U);
}

TEST_F(Planner, AReducedProductNeedsAFractionOfItsMemory) {
  const context_scope scope(context::host());
  const matrix<float> x(1 << 20, 32, uninitialized), centres(1024, 32, uninitialized);
  EXPECT_LT(explain(argmin(x * centres.t(), axis(1)), target("sm_90")).temporary_bytes(),
            (std::size_t{4} << 30) / 20);
}

TEST_F(Planner, ChainsOfProductsTakeTheCheapestOrder) {
  const std::string text = text_of(explain(a * b * c * c.row(0)));
  EXPECT_EQ(text.find("product 256x256"), std::string::npos) << text;
  const matrix<double> tall = ones<double>({50, 2}), wide = counting<double>(2, 50);
  EXPECT_LT(explain(tall * wide * tall).temporary_bytes(), 50U * 50);
  EXPECT_TRUE(is_filled_with(tall * wide * tall, 4950));
  EXPECT_TRUE(is_filled_with(tall.col(0) * (tall * wide) * tall, 50 * 4950));
  EXPECT_TRUE(
      is_filled_with(matmul(tall * wide * tall.col(0), tall * wide * tall), 50.0 * 4950 * 4950));
}

TEST_F(Planner, TemporariesShareMemoryOnceTheyAreDead) {
  expr<float, 2> chain = a;
  for (int layer = 0; layer < 10; ++layer) chain = tanh(chain * b);
  EXPECT_EQ(steps_and_temporaries(chain),
            (std::pair<std::size_t, std::size_t>{10, 2 * cut_once.second}));
}

TEST_F(Planner, WithoutFusionEachOperationIsAStep) {
  const context_scope scope(unfused_context());
  const matrix<float> x(2, 2);
  EXPECT_EQ(explain(relu(x * x.t() + x.row(0))).steps(), 3U);
}

TEST_F(Planner, AMisalignedOperandIsCopiedOnlyWhereThatPays) {
  const context_scope scope(context::host());
  const matrix<bfloat16> large(1001, 1001, uninitialized), small(9, 9, uninitialized);
  const plan_report report = explain(large * large, target("sm_90"));
  EXPECT_EQ(report.steps(), 1U);
  EXPECT_GT(report.temporary_bytes(), 0U);
  EXPECT_NE(text_of(report).find("wgmma"), std::string::npos);
  EXPECT_EQ(explain(small * small, target("sm_90")).temporary_bytes(), 0U);
}

TEST_F(Planner, ExplainRunsNothingAndDrawsTheGraph) {
  reset_stats();
  const std::string dot = explain(relu(a * b)).dot();
  EXPECT_TRUE(dot.starts_with("digraph"));
  for (const char* part : {"product", "relu", "\"input 2\" ->", "-> \"result\""})
    EXPECT_NE(dot.find(part), std::string::npos) << part;
  EXPECT_EQ(stats().launches + stats().compiles, 0);
}

TEST(LargeGraphs, SixHundredOperandsAreSplit) {
  const matrix<float> all_operands = as_col(ones<float>({5})) * as_row(arange<float>(601));
  expr<float, 1> total = all_operands.col(1);
  for (int k = 2; k <= 600; ++k) total += all_operands.col(k);
  EXPECT_GT(explain(total).steps(), 1U);
  EXPECT_TRUE(is_filled_with(total, 180300));
}

TEST(LargeGraphs, ReuseThroughAutoKeepsTypesSmall) {
  const auto doubled = [](const auto& self, const auto& formula, auto depth) {
    if constexpr (depth == 0) {
      static_assert(sizeof(formula) < 8192);
      return expr(formula);
    } else {
      return self(self, formula + formula, std::integral_constant<int, depth - 1>{});
    }
  };
  const auto formula = doubled(doubled, vector<double>{1}, std::integral_constant<int, 40>{});
  EXPECT_TRUE(holds(formula, {0x1p40}));
  EXPECT_EQ(explain(formula).steps(), 1U);
}

TEST(LargeGraphs, ALongChainNeedsNoDeepStack) {
  const context_scope scope(context::host());
  expr<int, 1> chain = vector<int>{0};
  for (int i = 0; i < 100000; ++i) chain += 1;
  EXPECT_TRUE(holds(chain, {100000}));
}

TEST(OneValue, ASubexpressionIsRoundedTheSameWhereverItIsUsed) {
  const matrix<float> x = rng(1).normal<float>({20, 20});
  const auto product = x % (x + 1);
  EXPECT_TRUE(is_filled_with(product - product, 0));
  const auto sum = x % x.t() + 0.1;
  EXPECT_TRUE(is_filled_with(sum.t().t() - reshape(reshape(sum, {400}), {20, 20}), 0));
}

TEST(Explain, SaysOnlyWhatIsTrue) {
  using ::testing::IsSubstring;
  const matrix<float> a(32, 32);
  const matrix<bfloat16> b(32, 32);
  EXPECT_PRED_FORMAT2(IsSubstring, "an operand by cast<float> as it is loaded",
                      text_of(explain(a * b)));
  EXPECT_PRED_FORMAT2(IsSubstring, "concat", text_of(explain(concat(a * a, a))));
  EXPECT_PRED_FORMAT2(IsSubstring, "elements: cast<float> ->", text_of(explain(cast<float>(b))));
  EXPECT_PRED_FORMAT2(IsSubstring, "elements: fill ->", text_of(explain(ones<float>({3}))));
}

}  // namespace
}  // namespace gx::testing
