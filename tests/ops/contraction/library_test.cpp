// cuBLASLt as an algorithm. In the emulator the host multiplies what the library would be given.
#include <algorithm>

#include "support/support.hpp"

namespace gx::testing {
namespace {

class LibraryProducts : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!runs_kernels()) GTEST_SKIP() << "the host has one algorithm";
  }

  // Small integers, whose sums are exact in every type.
  template <class T>
  tensor<T, 3> whole_numbers(index_t batches, index_t rows, index_t columns) {
    return cast<T>(generator_.integers<std::int32_t>({batches, rows, columns}, -2, 3));
  }

  template <expression E>
  static void expect_as_by_default(const E& formula) {
    tensor<typename E::value_type, E::rank> result;
    const prepared_plan plan = prepare(result, formula);
    plan.run();
    const std::vector<double> expected = values(result);
    const std::vector<algorithm> all = plan.algorithms();
    const auto library = std::ranges::find(all, "cuBLASLt", &algorithm::name);
    ASSERT_NE(library, all.end());
    result = 77;
    capture([&] { plan.run(*library); })();
    EXPECT_TRUE(holds(result, expected));
  }

  template <class T>
  void try_layouts() {
    const auto a = whole_numbers<T>(3, 80, 96), b = whole_numbers<T>(3, 96, 96);
    expect_as_by_default(a * b.t());
    expect_as_by_default(a(1, all, all) * b);
    expect_as_by_default(a.t() * b(2, range(1, 81), range(3, 51)));
    expect_as_by_default(a(0, range(0, 20), all) * b(0, all, range(0, 96, 2)));
  }

 private:
  rng generator_{5};
};

TEST_F(LibraryProducts, TakeBatchesTransposesAndSlices) {
  try_layouts<bfloat16>();
  try_layouts<double>();
  try_layouts<std::int8_t>();
}

TEST_F(LibraryProducts, AreFollowedByTheEpilogue) {
  const matrix<float16> a = whole_numbers<float16>(1, 70, 45)(0, all, all);
  const vector<float16> bias = whole_numbers<float16>(1, 1, 70)(0, 0, all);
  const matrix<float16> b = a.t();
  expect_as_by_default(relu(a * b + bias));
  expect_as_by_default(max(a * b - bias, axis(1)));
}

TEST(LibraryProduct, IsTheDefaultOnlyWhereGxLacksTheBestInstructions) {
  const matrix<bfloat16> small(2048, 2048, uninitialized);
  const matrix<double> wide(512, 512, uninitialized);
  const auto uses_library = [](const auto& formula, const char* architecture) {
    return text_of(explain(formula, target(architecture))).find("cuBLASLt") != std::string::npos;
  };
  EXPECT_TRUE(uses_library(small * small, "sm_100"));
  EXPECT_TRUE(uses_library(relu(small * small), "sm_103"));
  EXPECT_FALSE(uses_library(wide * wide, "sm_100"));
  for (const char* other : {"sm_80", "sm_89", "sm_90", "sm_120"})
    EXPECT_FALSE(uses_library(small * small, other)) << other;
}

}  // namespace
}  // namespace gx::testing
