// Prepared plans: their algorithms, workspaces and tuning.
#include "core/process/environment.hpp"
#include "support/support.hpp"

namespace gx::testing {
namespace {

TEST(Prepare, RunsOnCurrentValuesAndIsNeverStale) {
  matrix<float> a{{1, 2}, {3, 4}}, d;
  const prepared_plan plan = prepare(d, a * a + 1);
  EXPECT_TRUE(holds(d, {0, 0, 0, 0}));
  plan.run();
  EXPECT_TRUE(holds(d, {8, 11, 16, 23}));
  a = eye<float>(2);
  const auto before = d + 1;
  capture([&] { plan.run(); })();
  EXPECT_TRUE(holds(d, {2, 1, 1, 2}));
  EXPECT_TRUE(throws<stale_expression>([&] { eval(before); }));
}

TEST(Prepare, KeepsItsOperandsAliveAndMayAliasThem) {
  matrix<double> a{{1, 1}, {0, 1}};
  const prepared_plan plan = prepare(a, a * matrix<double>{{1, 1}, {0, 1}});
  plan.run();
  plan.run(plan.algorithms().back());
  EXPECT_TRUE(holds(a, {1, 3, 0, 1}));
}

TEST(Prepare, AlgorithmsKeepToTheLimit) {
  const matrix<float> a(40, 3000), b(3000, 40);
  matrix<float> d;
  const prepared_plan plan = prepare(d, a * b);
  for (const std::size_t limit : {0, 20000, 1 << 30}) {
    EXPECT_FALSE(plan.algorithms(limit).empty());
    for (const algorithm& each : plan.algorithms(limit)) EXPECT_LE(each.workspace_bytes(), limit);
  }
  vector<std::uint8_t> nothing;
  plan.run(plan.algorithms(0).front(), nothing);
  EXPECT_TRUE(prepare(d, a * b * d).algorithms(0).empty());
}

TEST(Prepare, WithAWorkspaceNothingIsAllocated) {
  const matrix<float> a = ones<float>({80, 80});
  matrix<float> d;
  const prepared_plan plan = prepare(d, abs(a * a) * a);
  const algorithm best = plan.algorithms().front();
  vector<std::uint8_t> workspace(best.workspace_bytes());
  reset_stats();
  plan.run(best, workspace);
  EXPECT_EQ(stats().peak_bytes, stats().bytes_in_use);
  EXPECT_TRUE(is_filled_with(d, 6400));
}

TEST(Prepare, ABadWorkspaceOrAlgorithmIsRefusedAndChangesNothing) {
  vector<std::uint8_t> bytes(4096);
  matrix<float> a = ones<float>({8, 8}), d(8, 8);
  const prepared_plan plan = prepare(d, a * a * a + bytes(0));
  const algorithm best = plan.algorithms().front();
  const auto refuses = [&](const vector_view<std::uint8_t>& workspace,
                           std::initializer_list<std::string_view> words) {
    return throws<argument_error>([&] { plan.run(best, workspace); }, words);
  };
  EXPECT_TRUE(refuses(bytes(range(1, 11)), {"10 bytes", std::to_string(best.workspace_bytes())}));
  EXPECT_TRUE(refuses(bytes(range(1, end, 2)), {"contiguous"}));
  EXPECT_TRUE(refuses(bytes, {"overlaps"}));
  EXPECT_TRUE(
      throws<argument_error>([&] { prepare(d, a * a).run(best, bytes); }, {"another plan"}));
  EXPECT_TRUE(is_filled_with(d, 0));
}

TEST(Tune, ChangesNoValue) {
  const matrix<float> a = ones<float>({96, 200});
  matrix<float> wide = full<float>({96, 101}, 5);
  const auto d = wide(all, range(98, 2, -1));
  const auto formula = wide + 1;
  const prepared_plan plan = prepare(d, a * a.t() + d);
  const algorithm best = plan.tune();
  EXPECT_TRUE(is_filled_with(formula, 6));
  EXPECT_EQ(plan.algorithms().front().name(), best.name());
  plan.run();
  EXPECT_TRUE(is_filled_with(d, 205));
}

TEST(Tune, IsRememberedForTheModelOfGpu) {
  if (!has_real_gpu()) GTEST_SKIP() << "needs a GPU";
  const auto layer = [](const auto& action) {
    const context_scope scope(fresh_context());
    const matrix<bfloat16> a(208, 1096), b(1096, 312);
    matrix<bfloat16> d;
    return action(prepare(d, a * b), explain(a * b));
  };
  const std::string best =
      layer([](const prepared_plan& plan, const auto&) { return plan.tune().name(); });
  EXPECT_NE(layer([](const auto&, const plan_report& report) {
              return text_of(report);
            }).find(best + ';'),
            std::string::npos);
}

TEST(TightMemory, AProductDoesWithoutItsWorkspace) {
  if (!has_real_gpu()) GTEST_SKIP() << "needs a GPU";
  if (!detail::environment_variable("GX_TEST_FILL_GPU"))
    GTEST_SKIP() << "needs GX_TEST_FILL_GPU=1, and the GPU to itself";
  const index_t n = 8192;
  const matrix<float> a = ones<float>({n, n});
  matrix<float> d(n, n);
  std::vector<vector<std::uint8_t>> ballast;
  for (const index_t bytes : {index_t{4} << 30, index_t{64} << 20}) {
    EXPECT_TRUE(throws<out_of_memory>([&] {
      while (true) ballast.emplace_back(bytes, uninitialized);
    }));
  }
  ballast.pop_back();
  d = a * a;
  ballast.clear();
  EXPECT_TRUE(all_of(d == n));
}

}  // namespace
}  // namespace gx::testing
