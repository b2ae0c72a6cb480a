// Generated source: what it contains, and that NVRTC compiles it for every architecture.
#include <set>

#include "jit/compiler.hpp"
#include "support/support.hpp"

namespace gx::testing {
namespace {

bool contains(const std::string& text, std::string_view part) {
  return text.find(part) != std::string::npos;
}

template <class T>
plan_report dense_layer(index_t n, const std::string& architecture) {
  const context_scope scope(context::host());
  const matrix<T> a(n, n, uninitialized), b(n, n, uninitialized);
  const vector<T> bias(n, uninitialized);
  return explain(relu(a * b + bias), target(architecture));
}

class KernelSource : public ::testing::Test {
  context_scope scope_{context::host()};
};

TEST_F(KernelSource, HasOnlyTheSkeletonsThatThePlanUses) {
  EXPECT_TRUE(contains(dense_layer<bfloat16>(1024, "sm_90").source(), "wgmma.mma_async"));
  EXPECT_FALSE(contains(dense_layer<bfloat16>(1024, "sm_80").source(), "wgmma"));
  EXPECT_TRUE(contains(dense_layer<double>(1024, "sm_80").source(), "fp64_tensor_loop"));
  EXPECT_FALSE(contains(dense_layer<double>(1024, "sm_86").source(), "fp64_tensor_loop"));
  const vector<float> x(100);
  const std::string source = explain(x + 1, target("sm_90")).source();
  EXPECT_FALSE(contains(source, "pipelined_gemm") || contains(source, "struct complex") ||
               contains(source, "#include \""));
}

TEST_F(KernelSource, DependsOnNoValueAndNoSize) {
  const auto source = [](index_t n, double alpha, double beta) {
    const vector<float> x(n), y(n);
    return explain(alpha * x + beta * y, target("sm_90")).source();
  };
  EXPECT_EQ(source(100, 2, 2), source(100003, 0.5, nan));
}

TEST_F(KernelSource, DependsOnNoLocale) {
  struct grouped : std::numpunct<char> {
    std::string do_grouping() const override { return "\1"; }
  };
  const std::string before = dense_layer<bfloat16>(1024, "sm_90").source();
  const std::locale original =
      std::locale::global(std::locale(std::locale::classic(), new grouped));
  EXPECT_EQ(dense_layer<bfloat16>(1024, "sm_90").source(), before);
  std::locale::global(original);
}

TEST_F(KernelSource, ASweepOfSizesNeedsAHandfulOfKernels) {
  const matrix<float> a(2000, 64, uninitialized), b(64, 256, uninitialized);
  std::set<std::string> kernels;
  for (index_t m = 1; m <= 2000; ++m) {
    kernels.insert(explain(double(m) * a.block(0, 0, m, 64) * b, target("sm_90")).source());
  }
  EXPECT_LE(kernels.size(), 5U);
}

TEST_F(KernelSource, AnUnknownTargetNamesTheKnownOnes) {
  EXPECT_TRUE(throws<argument_error>([] { target("sm_42"); }, {"sm_42", "sm_75", "sm_120"}));
}

TEST_F(KernelSource, TheMainKernelsDoNotSpill) {
  if (!has_nvrtc()) GTEST_SKIP() << "needs NVRTC";
  const matrix<bfloat16> a(8192, 512, uninitialized), full(8192, 8192, uninitialized),
      other(8192, 8192, uninitialized);
  const matrix<float> points(1 << 15, 32, uninitialized);
  const auto distances = sum(points % points, axis(1)) - 2 * (points * points.t());
  for (const plan_report& report :
       {dense_layer<bfloat16>(4096, "sm_90"), dense_layer<float>(4096, "sm_90"),
        dense_layer<double>(4096, "sm_90"), explain(points * points.t(), target("sm_90")),
        explain(argmin(distances, axis(1)), target("sm_90")),
        explain(exp(distances) * points.col(0), target("sm_90")),
        explain(gelu(a * a.t() + full.row(0)) % full + other, target("sm_90"))}) {
    const std::string log = detail::jit::compile({"test", report.source(), "sm_90a"}).log;
    EXPECT_TRUE(contains(log, " 0 bytes stack frame, 0 bytes spill stores")) << report << log;
    EXPECT_FALSE(contains(log, "warning") || contains(log, "Performance Loss")) << report << log;
  }
}

TEST_F(KernelSource, AKernelIsToldThatItSpills) {
  if (!has_nvrtc()) GTEST_SKIP() << "needs NVRTC";
  // With so many threads there are 32 registers for each.
  const auto is_told = [](int values, const char* architecture) {
    const std::string source = "constexpr int count = " + std::to_string(values) + R"(;
      #ifdef GX_MAY_SPILL
      #define name told
      #endif
      extern "C" __global__ void __launch_bounds__(1024, 2) name(volatile int* memory) {
        int held[count];
        _Pragma("unroll") for (int i = 0; i < count; ++i) held[i] = *memory;
        _Pragma("unroll") for (int i = 0; i < count; ++i) *memory = held[i];
      })";
    return contains(detail::jit::compile({"test", source, architecture}).image, "told");
  };
  EXPECT_FALSE(is_told(8, "sm_90"));
  EXPECT_TRUE(is_told(64, "sm_90"));
  EXPECT_TRUE(is_told(8, "compute_90"));
}

class Architectures : public ::testing::TestWithParam<const char*> {
  void SetUp() override {
    if (!has_nvrtc()) GTEST_SKIP() << "needs NVRTC";
    const bool knows_blackwell = std::stod(detail::jit::compiler_version()) >= 12.8;
    if (std::stoi(GetParam() + 3) >= 100 && !knows_blackwell) GTEST_SKIP() << "needs NVRTC 12.8";
  }

  context_scope scope_{context::host()};
};

TEST_P(Architectures, EveryKernelFamilyCompiles) {
  const target architecture(GetParam());
  const matrix<float16> h(512, 512);
  const matrix<std::int8_t> i(64, 64);
  const tensor<std::complex<double>, 3> z(2, 16, 16);
  const matrix<double> square = eye<double>(300);
  const vector<double> x(300);
  const matrix<float> tall(1 << 17, 64, uninitialized);
  for (const plan_report& report :
       {dense_layer<bfloat16>(4096, GetParam()), dense_layer<float>(4096, GetParam()),
        dense_layer<double>(512, GetParam()),
        explain(gelu(h * h.t()) % h + cast<float>(h.t()), architecture),
        explain(cast<fp8_e4m3>(h + h.t()), architecture),
        explain(softmax(h, axis(1)), architecture),
        explain(relu(tall.block(0, 0, 1000, 30)) * tall.block(0, 0, 30, 16), architecture),
        explain(tall.t() * sigmoid(tall * tall.row(0)), architecture),
        explain(results(argmax(h), norm(h), variance(h)), architecture),
        explain(logsumexp(h * h, axis(0)), architecture), explain(sum(z, axis(1)), architecture),
        explain(cumsum(roll(h, 1, axis(0)), axis(1)), architecture),
        explain(i * i + 1, architecture), explain(exp(z * z), architecture),
        explain(solve(triangular(square, lower), symmetric(square, lower) * x), architecture),
        explain(
            solve(triangular(square(range(0, 9), range(0, 9)), lower), square(range(0, 9), all)),
            architecture),
        explain(csr_matrix<double>(square) * (bsr_matrix<double>(square, 3) * x), architecture),
        explain(rng(1).normal<bfloat16>({1000}), architecture)}) {
    EXPECT_NO_THROW(report.compile()) << report;
  }
}

INSTANTIATE_TEST_SUITE_P(All, Architectures,
                         ::testing::Values("sm_75", "sm_80", "sm_86", "sm_89", "sm_90", "sm_100",
                                           "sm_120"));

TEST_F(KernelSource, APlanOfSeveralStepsIsOneTranslationUnit) {
  if (!has_nvrtc()) GTEST_SKIP() << "needs NVRTC";
  const matrix<bfloat16> a(300, 300);
  const plan_report report = explain(tanh(a * a) * a, target("sm_90"));
  EXPECT_FALSE(detail::jit::compile({"test", report.source(), "sm_90a"}).image.empty());
}

// There are 2^40 paths through it.
TEST_F(KernelSource, ADeepFormulaOfIntegersCompilesAtOnce) {
  if (!has_nvrtc()) GTEST_SKIP() << "needs NVRTC";
  const vector<index_t> keys(1000);
  expr<index_t, 1> mixed = keys;
  for (int i = 0; i < 40; ++i) mixed = mul(mixed, keys - mixed);
  EXPECT_NO_THROW(explain(sum(mixed), target("sm_90")).compile());
}

TEST_F(KernelSource, AMistakeIsACompileErrorWithTheLog) {
  if (!has_nvrtc()) GTEST_SKIP() << "needs NVRTC";
  EXPECT_TRUE(throws<compile_error>(
      [] {
        detail::jit::compile({"broken", "int x = missing;", "sm_80"});
      },
      {"broken", "missing"}));
}

}  // namespace
}  // namespace gx::testing
