// Large graphs, long runs, and sizes that are refused.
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

class HostMemory : public ::testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(getrlimit(RLIMIT_AS, &before_), 0);
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    GTEST_SKIP() << "a sanitizer ends the process when memory is refused";
#endif
  }
  void TearDown() override { setrlimit(RLIMIT_AS, &before_); }

  // As under a batch system's limit, far below what the machine has.
  void leave_only_64_megabytes() const {
    rlim_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    const rlimit tight{pages * getpagesize() + (64 << 20), before_.rlim_max};
    ASSERT_EQ(setrlimit(RLIMIT_AS, &tight), 0);
  }

 private:
  context_scope scope_{context::host()};
  rlimit before_{};
};

TEST_F(HostMemory, AShortFileOfAMatrixBeyondItIsRefusedByName) {
  const std::string path = scratch_folder() / "tall.mtx";
  const auto is_refused = [&](index_t rows) {
    std::ofstream(path) << "%%MatrixMarket matrix coordinate real general\n" << rows << " 1 0\n";
    return throws<out_of_memory>([&] { load<csr_matrix<double, index_t>>(path); }, {path});
  };
  EXPECT_TRUE(is_refused(index_t{1} << 50));
  leave_only_64_megabytes();
  EXPECT_TRUE(is_refused(100'000'000));
}

TEST_F(HostMemory, ManyReductionsNeedNoneBesideTheirDestination) {
  constexpr index_t count = 1 << 25;
  const vector<float> x = ones<float>({count + 7});
  vector<float> sums = sum(sliding_window(x, 8, axis(0)), axis(1));  // This starts the threads.
  leave_only_64_megabytes();
  sums = sum(sliding_window(x, 8, axis(0)), axis(1)) + 1;
  EXPECT_TRUE(all_of(sums == 9).item());
}

TEST_F(HostMemory, AWorkspaceThatDoesNotFitIsReported) {
  const vector<double> x = arange<double>(1 << 24);
  vector<double> sorted = x;
  leave_only_64_megabytes();
  EXPECT_TRUE(throws<out_of_memory>([&] { sorted = sort(x); }, {"host"}));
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

}  // namespace
}  // namespace gx::testing
