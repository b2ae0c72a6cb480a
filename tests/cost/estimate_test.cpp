// The cost model, and the choices that follow from it.
#include "cost/estimate.hpp"
#include "support/printed_ir.hpp"

namespace gx::testing {
namespace {

namespace cost = detail::cost;

TEST(Estimate, IsALaunchAndTheLongerOfMovingAndComputing) {
  const cost::machine device = cost::named_machine("test", "sm_90");
  EXPECT_EQ(to_string(time_for({}, device)), "2.5 us, bound by launches");
  EXPECT_EQ(to_string(time_for({.memory_bytes = 2.8e7}, device)), "12.5 us, bound by memory");
  EXPECT_EQ(to_string(time_for({.memory_bytes = 2.8e7, .bytes_in_flight = 1.4e6}, device)),
            "22.5 us, bound by latency");
  // One block more than a wave takes two.
  EXPECT_EQ(to_string(time_for({.blocks = 133, .instructions = 2.2e6}, device)),
            "22.5 us, bound by instructions");
}

TEST(Estimate, IsShownForEachStepWithWhatBoundsIt) {
  const matrix<float> large = unfilled(4096, 4096);
  EXPECT_TRUE(plan_mentions(large + 1, "bound by memory"));
  EXPECT_TRUE(plan_mentions(large * large, "bound by multiply-adds"));
  EXPECT_TRUE(plan_mentions(sin(cos(tan(large))), "bound by instructions"));
  EXPECT_TRUE(plan_mentions(large.row(0) + 1, "bound by launches"));
  EXPECT_NE(text_of(explain(large + 1)).find("estimate: "), std::string::npos);
}

TEST(Estimate, CountsTheWindowsOfOneArrayOnce) {
  const matrix<float> u = unfilled(4096, 4096);
  const range before(0, end - 2), after(2, end);
  EXPECT_TRUE(plan_mentions(u(before, all) + u(after, all), "estimate: 50."));
  EXPECT_TRUE(plan_mentions(u(before, all) + unfilled(4094, 4096), "estimate: 74."));
}

TEST(Estimate, DecidesWhetherAnOperandIsStored) {
  const matrix<float> tall = unfilled(1 << 16, 512);
  EXPECT_TRUE(plan_mentions(relu(tall) * unfilled(512, 32), "1 step"));
  EXPECT_TRUE(plan_mentions(relu(tall) * unfilled(512, 2048), "2 steps"));
  EXPECT_TRUE(plan_mentions(tall * (2 * tall.row(0)), "1 step"));
  EXPECT_TRUE(plan_mentions(tall * sin(tall.row(0)), "2 steps"));
}

TEST(Estimate, DecidesWhetherWorkOnABroadcastIsStored) {
  const matrix<double> a = unfilled<double>(4096, 4096);
  EXPECT_TRUE(plan_mentions(a + as_col(2 * a.col(0)), "1 step"));
  EXPECT_TRUE(plan_mentions(a + as_col(sin(tan(a.col(0)))), "wherever it is broadcast"));
}

TEST(Estimate, DecidesWhetherTwoStepsShareAKernel) {
  EXPECT_TRUE(plan_mentions(softmax(unfilled(64, 1 << 20), axis(1)), "one pass"));
  EXPECT_FALSE(plan_mentions(softmax(unfilled(2, 1 << 20), axis(1)), "one pass"));
}

TEST(Estimate, FollowsTheMachine) {
  const matrix<double> square = unfilled<double>(2048, 2048);
  EXPECT_TRUE(plan_mentions(square * square, "fp64 tensor cores", "sm_80"));
  EXPECT_TRUE(plan_mentions(square * square, "checks the error bound", "sm_89"));
  EXPECT_TRUE(plan_mentions(matmul(square, square, precision::native), "SIMT", "sm_89"));
  const auto time_on = [](const char* name) {
    const cost::machine device = cost::named_machine("test", name);
    return time_for(cost::product_of(2048, 2048, 2048, detail::dtype::float64, device), device);
  };
  EXPECT_LT(10 * time_on("sm_80").nanoseconds, time_on("sm_89").nanoseconds);
}

TEST(Machines, ComeFromTheirDataSheetsAndTheirAttributes) {
  const auto rates_of = [](const detail::jit::gpu_facts& facts) {
    return cost::machine_of(facts, {}, std::array{facts.capability}).rate;
  };
  const cost::rates measured = cost::named_machine("test", "sm_90").rate;
  EXPECT_EQ(measured.instructions, 220);
  EXPECT_EQ(measured.wgmma, 3300);
  EXPECT_EQ(rates_of({"NVIDIA H100 80GB HBM3", 90, 132, 227 << 10, 2, 1980, 3352}).memory_bytes,
            2800);
  EXPECT_EQ(rates_of({"NVIDIA H200", 90, 132, 227 << 10, 2}).memory_bytes, 4010);
  // An H100 on PCIe has fewer multiprocessors, a slower clock and slower memory.
  const cost::rates slower = rates_of({"NVIDIA H100 PCIe", 90, 114, 227 << 10, 2, 1755, 2039});
  EXPECT_EQ(slower.instructions, 195);
  EXPECT_EQ(slower.memory_bytes, 1700);
  // An RTX 3090 is in no table. It has 71 TFLOP/s in float16.
  const cost::rates unknown =
      rates_of({"NVIDIA GeForce RTX 3090", 86, 82, 99 << 10, 64, 1695, 936});
  EXPECT_NEAR(unknown.mma * 82 / 500, 0.88 * 71, 1);
  EXPECT_EQ(unknown.fp64_tensor, 0);
}

}  // namespace
}  // namespace gx::testing
