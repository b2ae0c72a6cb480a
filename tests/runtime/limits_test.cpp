// Large graphs, long runs and huge tensors.
#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>

#include "support/support.hpp"

namespace gx::testing {
namespace {

TEST(Limits, AGraphPastTheLimitIsRefusedAndTheDestinationKept) {
  vector<float> result{7};
  expr<float, 1> chain = vector<float>{0};
  for (int i = 0; i < 140'000; ++i) chain += 1;
  EXPECT_TRUE(throws<argument_error>([&] { result = chain; }, {"262144", "gx::eval"}));
  EXPECT_TRUE(holds(result, {7}));
}

TEST(Limits, SizesThatOverflowAreRefused) {
  const index_t huge = index_t{1} << 40;
  const auto row = ones<float>({huge});
  float* const memory = vector<float>(1).data();
  EXPECT_TRUE(throws<shape_error>([&] { matrix<float>(huge, huge); }));
  EXPECT_TRUE(throws<shape_error>([&] { eval(as_col(row) + row); }));
  EXPECT_TRUE(throws<shape_error>([&] { eval(outer(row, row)); }));
  EXPECT_TRUE(throws<shape_error>([&] { eval(diag(row)); }));
  EXPECT_TRUE(throws<shape_error>([&] { eval(eye<float>(huge)); }));
  EXPECT_TRUE(throws<shape_error>([&] { eval(reshape(row, {huge, huge, -1})); }));
  EXPECT_TRUE(throws<error>([&] { eval(sum(ones<float>({huge, 8}) * ones<float>({8, huge}))); }));
  EXPECT_TRUE(throws<error>([&] { eval(wrap(memory, {huge}, {huge})); }));
  EXPECT_TRUE(throws<error>([&] { eval(wrap(memory, 1 << 20, 2, row_major, huge << 10)); }));
}

TEST(Limits, AFactorTooLargeForItsLibraryIsRefused) {
  EXPECT_TRUE(throws<shape_error>([] { svd(ones<float>({50'000, 2})); }, {"50000x50000", "2^31"}));
}

TEST(Limits, AShortFileOfAMatrixBeyondMemoryIsRefusedByName) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "a sanitizer ends the process when memory is refused";
#endif
  const context_scope scope(context::host());
  const std::string path = scratch_folder() / "tall.mtx";
  const auto is_refused = [&](index_t rows) {
    std::ofstream(path) << "%%MatrixMarket matrix coordinate real general\n" << rows << " 1 0\n";
    return throws<out_of_memory>([&] { load<csr_matrix<double, index_t>>(path); }, {path});
  };
  EXPECT_TRUE(is_refused(index_t{1} << 50));

  // As under a batch system's limit, far below what the machine has.
  rlimit before{};
  ASSERT_EQ(getrlimit(RLIMIT_AS, &before), 0);
  rlim_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  const rlimit tight{pages * getpagesize() + (64 << 20), before.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_AS, &tight), 0);
  EXPECT_TRUE(is_refused(100'000'000));
  setrlimit(RLIMIT_AS, &before);
}

std::size_t heap_bytes() {
  const auto heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

// GX_TEST_SOAK=1 makes it a million assignments.
TEST(Soak, MemoryStaysFlatWhileShapesChange) {
  const int assignments = std::getenv("GX_TEST_SOAK") != nullptr ? 1'000'000 : 30'000;
  const matrix<float> source = ones<float>({200, 200});
  std::size_t early_heap = 0;
  const std::int64_t bytes = stats().bytes_in_use;
  for (int round = 0; round < assignments / 3; ++round) {
    const index_t m = 2 + round % 97, n = 2 + round % 89, k = 2 + round % 13;
    const matrix<float> a = source.block(0, 0, m, k) + 1;
    const matrix<float> product = relu(a * source.block(0, 0, k, n));
    const scalar<float> total = sum(product);
    if (round % 101 == 0) {
      ASSERT_EQ(total.item(), 2 * m * n * k);
    }
    // By now the plan cache is full.
    if (round == 5000) early_heap = heap_bytes();
  }
  synchronize();
  EXPECT_EQ(stats().bytes_in_use, bytes);
  EXPECT_LE(heap_bytes(), early_heap + (4 << 20));
}

// Each has more than 2^32 elements, and its answer depends on the last ones.
class HugeTensors : public ::testing::Test {
 protected:
  static constexpr index_t side = (1 << 16) + 128;

  void SetUp() override {
    if (!has_real_gpu()) GTEST_SKIP() << "needs a GPU";
    if (std::getenv("GX_TEST_FILL_GPU") == nullptr)
      GTEST_SKIP() << "needs GX_TEST_FILL_GPU=1 and 70 GB";
  }

  template <class T>
  static matrix<T> last_is(int value) {
    matrix<T> result(side, side);
    result(end - 1, end - 1) = value;
    return result;
  }

  // Whether only the last element is not zero.
  template <expression E>
  static void expect_last(const E& result, double value) {
    const auto flat = cast<double>(reshape(result, {-1}));
    EXPECT_EQ(flat(end - 1).item(), value);
    EXPECT_EQ(sum(abs(flat)).item(), value);
  }
};

TEST_F(HugeTensors, Rearranged) {
  const matrix<std::int8_t> a = last_is<std::int8_t>(3);
  expect_last(eval(a + a.t()), 6);
  expect_last(eval(take(a, arange<index_t>(side), axis(0))), 3);
}

TEST_F(HugeTensors, Reduced) {
  const matrix<float16> a = last_is<float16>(3);
  for (const int along : {0, 1}) {
    expect_last(eval(sum(a, axis(along))), 3);
    expect_last(eval(a % max(a, axis(along), keepdims)), 9);
    expect_last(eval(cumsum(a, axis(along))), 3);
  }
  expect_last(eval(cumsum(a)), 3);
}

TEST_F(HugeTensors, AsOperandsOfProducts) {
  const auto check = [](const auto& a) {
    using T = typename std::decay_t<decltype(a)>::value_type;
    matrix<T> b(side, 16);
    b(end - 1, end - 1) = 2;
    expect_last(eval(a * b), 6);
    expect_last(eval(b.t() * a), 6);
    expect_last(eval(a * b.col(15)), 6);
  };
  check(last_is<bfloat16>(3));
  check(last_is<std::int8_t>(3));
  check(last_is<float>(3));
  check(last_is<double>(3));
}

TEST_F(HugeTensors, AsResultsOfProducts) {
  const auto check = []<class T>(T two) {
    matrix<T> b(side, 64);
    b(end - 1, end - 1) = two;
    expect_last(eval(b * b.t()), 4);
    EXPECT_EQ(argmax(b * b.t()).item(), side * side - 1);
  };
  check(bfloat16(2));
  check(2.0F);
  check(2.0);
}

TEST_F(HugeTensors, InBatches) {
  tensor<float16, 3> a((index_t{1} << 28) + 5, 4, 4);
  a(end - 1, end - 1, end - 1) = 3;
  expect_last(eval(a * a), 9);
}

TEST_F(HugeTensors, Structured) {
  matrix<float> a = last_is<float>(2);
  matrix<float> b(side, 16);
  b(end - 1, end - 1) = 4;
  expect_last(eval(symmetric(a, lower) * b.col(15)), 8);
  expect_last(eval(triangular(a, lower) * b), 8);
  a.diagonal() = 2;
  expect_last(eval(solve(triangular(a, lower), b.col(15))), 2);
  expect_last(eval(solve(triangular(a, upper), b)), 2);
}

TEST_F(HugeTensors, BesideASparseMatrix) {
  const std::vector<int> place{side - 1};
  const auto s = csr_matrix<float>::from_triplets(side, side, place, place, std::vector{2.0F});
  expect_last(eval(s * last_is<float>(3)), 6);
}

}  // namespace
}  // namespace gx::testing
