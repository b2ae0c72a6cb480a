// The GPU back end on a fake driver: the order of work on streams, and the driver's failures. Each
// test needs a process of its own.
#include <gx/distribution.hpp>
#include <gx/gx.hpp>

#include <gtest/gtest.h>

#include <numeric>

#include "driver/fake_driver.hpp"

namespace gx::testing {
namespace {

using namespace fake_driver;

// Returns the number of the launch.
int assign_on(const context& stream, vector<float>& target, const vector<float>& source) {
  const context_scope scope(stream);
  target = source + 1;
  return latest(work::launch);
}

// The message of the error, if there is one.
template <class Error, class Action>
std::string failure_of(Action action) {
  try {
    action();
  } catch (const Error& failure) {
    return failure.what();
  }
  return {};
}

class FakeOrder : public ::testing::Test {
 protected:
  void TearDown() override { EXPECT_EQ(misuses(), 0); }

  context_scope scope_{context::gpu(0)};
  context first_ = context::gpu(0, new_stream());
  context second_ = context::gpu(0, new_stream());
  context third_ = context::gpu(0, new_stream());
  vector<float> a_{1}, b_{1}, c_{1}, shared_{1};
};

TEST_F(FakeOrder, ReadersWaitForTheWriterAndNotForEachOther) {
  const int write = assign_on(first_, shared_, a_);
  const int read = assign_on(second_, b_, shared_);
  const int other_read = assign_on(third_, c_, shared_);
  EXPECT_TRUE(is_ordered(write, read));
  EXPECT_TRUE(is_ordered(write, other_read));
  EXPECT_FALSE(is_ordered(read, other_read));
}

TEST_F(FakeOrder, AWriterWaitsForEveryReader) {
  const int read = assign_on(second_, b_, shared_);
  const int other_read = assign_on(third_, c_, shared_);
  const int read_again = assign_on(second_, b_, shared_);
  const int write = assign_on(first_, shared_, a_);
  for (const int each : {read, other_read, read_again}) EXPECT_TRUE(is_ordered(each, write));
}

TEST_F(FakeOrder, TheFirstUseWaitsForTheAllocation) {
  std::optional<vector<float>> fresh;
  {
    const context_scope scope(first_);
    fresh.emplace(1, uninitialized);
  }
  const int allocation = latest(work::allocation);
  EXPECT_TRUE(is_ordered(allocation, assign_on(second_, *fresh, a_)));
}

TEST_F(FakeOrder, ACopyToTheHostWaitsForTheWriter) {
  const int write = assign_on(first_, shared_, a_);
  EXPECT_EQ(shared_.to_host().size(), 1U);
  EXPECT_TRUE(is_ordered(write, latest(work::copy)));
}

TEST_F(FakeOrder, MemoryIsReleasedAfterReadersWhoseStreamsAreGone) {
  std::vector<int> reads;
  std::vector<vector<float>> targets(100, a_);
  for (vector<float>& target : targets) {
    void* const stream = new_stream();
    reads.push_back(assign_on(context::gpu(0, stream), target, shared_));
    destroy_stream(stream);
  }
  shared_ = vector<float>();
  for (const int read : reads) EXPECT_TRUE(is_ordered(read, latest(work::release)));
}

TEST_F(FakeOrder, AnEmptyAssignmentDoesNotHideTheWriter) {
  const int write = assign_on(first_, shared_, a_);
  {
    const context_scope scope(second_);
    shared_(range(0, 0)) = 1;
  }
  EXPECT_TRUE(is_ordered(write, assign_on(third_, b_, shared_)));
}

TEST_F(FakeOrder, WrappedMemoryIsReadAfterTheKernelThatFillsIt) {
  const context_scope scope(first_);
  const int write = add_own_kernel(first_.stream());
  const vector_view<float> wrapped = wrap(shared_.data(), 1);
  const context_scope other(second_);
  b_ = wrapped + 1;
  EXPECT_TRUE(is_ordered(write, latest(work::launch)));
}

TEST_F(FakeOrder, MemoryIsReleasedAfterRecordedWork) {
  assign_on(first_, shared_, a_);
  const int own = add_own_kernel(first_.stream());
  first_.record_work();
  shared_ = vector<float>();
  EXPECT_TRUE(is_ordered(own, latest(work::release)));
}

TEST_F(FakeOrder, AReplayIsOrderedLikeItsAssignments) {
  const captured_step step = capture([&] { b_ = shared_ + 1; });
  const int write = assign_on(first_, shared_, a_);
  {
    const context_scope scope(second_);
    step();
  }
  const int replay = latest(work::launch);
  EXPECT_TRUE(is_ordered(write, replay));
  EXPECT_TRUE(is_ordered(replay, assign_on(third_, shared_, a_)));
}

TEST(FakeFailures, AnyCallOfStartingUpMayFailOnce) {
  for (int calls = 0;; ++calls) {
    fail_after(calls);
    const std::string message = failure_of<device_error>([] { context::gpu(0); });
    if (!has_failed()) break;
    EXPECT_NE(message.find("CUDA_ERROR_FAKE, as requested"), std::string::npos) << calls;
  }
  const context_scope scope(context::gpu(0));
  EXPECT_EQ(vector<float>{7}.to_host(), std::vector<float>{7});
}

TEST(FakeFailures, AnyCallOfAJobMayFailAndNothingLeaks) {
  const context_scope scope(context::gpu(0, new_stream()));
  const auto job = [] {
    vector<float> x{1, 2, 3};
    const vector<float> y = x / cumsum(x);  // with a temporary
    capture([&] { x = y + 1; })();
    return x.to_host();
  };
  job();
  const int objects = open_objects();
  int calls = 0;
  for (;; ++calls) {
    fail_after(calls);
    const std::string message = failure_of<device_error>(job);
    if (!has_failed()) break;
    EXPECT_NE(message.find("CUDA_ERROR_FAKE"), std::string::npos) << calls;
    EXPECT_EQ(open_objects(), objects) << message;
    EXPECT_EQ(stats().bytes_in_use, 0) << message;
  }
  EXPECT_GT(calls, 20);
  EXPECT_EQ(misuses(), 0);
}

TEST(FakeContexts, ScatterAddRunsBesideItsDestination) {
  const context_scope on_host(context::host());
  vector<int> counts(2);
  const vector<int> indices{1, 1};
  const context_scope on_gpu(context::gpu(0));
  scatter_add(counts, indices, 1);
  scatter_add(counts, arange<int>(2), ones<int>({2}));
  EXPECT_EQ(counts.to_host(), (std::vector<int>{1, 3}));
}

TEST(FakeContexts, ThatOfATensorIsTheCurrentOneOnItsDevice) {
  const context_scope scope(context::gpu(0));
  const vector<float> here(1), elsewhere = here.to(context::host());
  context_of(here).set_precision(precision::tf32);
  EXPECT_EQ(current_context().precision(), precision::tf32);
  EXPECT_FALSE(context_of(elsewhere).is_gpu());
}

TEST(FakeFailures, AFullDeviceGivesBothSizesAndKeepsTheDestination) {
  const context_scope scope(context::gpu(0));
  const vector<std::uint8_t> most(memory_bytes - 1024, uninitialized);
  vector<std::uint8_t> small{7};
  const std::string message = failure_of<out_of_memory>([&] { small = most(range(0, 2000)); });
  EXPECT_NE(message.find("2000 bytes on Fake, which has 1023 of"), std::string::npos) << message;
  EXPECT_EQ(small.to_host(), std::vector<std::uint8_t>{7});
}

TEST(FakeFailures, AChildOfAProcessThatUsesTheGpuIsToldWhy) {
  const vector<float> x = vector<float>{1}.to(context::gpu(0));
  EXPECT_EXIT(
      {
        std::cerr << failure_of<device_error>([&] { x.to_host(); });
        std::exit(0);
      },
      ::testing::ExitedWithCode(0), "does not survive fork");
}

TEST(FakeMpi, PoolMemoryIsRefusedWithTheRemedy) {
  unsetenv("GX_MEMORY_POOL");
  const context_scope scope(context::gpu(0));
  vector<float> x(4);
  EXPECT_NE(failure_of<argument_error>([&] { mpi_data(x); }).find("GX_MEMORY_POOL=off"),
            std::string::npos);
  vector<float> on_host = x.to(context::host());
  EXPECT_EQ(mpi_data(on_host), on_host.data());
}

TEST(FakeMpi, WithoutThePoolMemoryIsHandedOverOnceItIsWritten) {
  setenv("GX_MEMORY_POOL", "off", 1);
  const context writing = context::gpu(0, new_stream());
  const context_scope scope(context::gpu(0));
  const int objects = open_objects();
  {
    vector<float> x(4), y(4);
    const int write = assign_on(writing, x, y);
    EXPECT_EQ(mpi_data(x(range(1, 3))), x.data() + 1);
    EXPECT_TRUE(is_ordered(write, add_own_kernel(new_stream())));
  }
  EXPECT_EQ(open_objects(), objects + 1);  // the last stream
  EXPECT_EQ(misuses(), 0);
}

TEST(FakeMpi, ASettingThatIsNotUnderstoodIsAnError) {
  setenv("GX_MEMORY_POOL", "none", 1);
  EXPECT_NE(failure_of<argument_error>([] { context::gpu(0); }).find("on or off"),
            std::string::npos);
}

TEST(FakeTransfers, LargeOnesArriveWhole) {
  const context_scope scope(context::gpu(0));
  std::vector<int> numbers(10'000'001);
  std::iota(numbers.begin(), numbers.end(), 0);
  EXPECT_TRUE(vector<int>(numbers).to_host() == numbers);
}

}  // namespace
}  // namespace gx::testing
