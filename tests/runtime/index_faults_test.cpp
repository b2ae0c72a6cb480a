// Whose wait throws for an index that is out of range.
#include <thread>

#include "runtime/context.hpp"
#include "support/support.hpp"

namespace gx::testing {
namespace {

// On the same device.
context another_context() {
  return detail::context_access::make(*detail::placement_for(nullptr).device);
}

void on_another_thread(const context& chosen, const std::function<void()>& work) {
  std::thread([&] {
    const context_scope scope(chosen);
    work();
  }).join();
}

class IndexFaults : public ::testing::Test {
 protected:
  void expect_a_clean_sum_elsewhere() const {
    on_another_thread(another_context(), [&] { EXPECT_NO_THROW(sum(source).item()); });
  }
  static void expect_one_error() {
    EXPECT_TRUE(throws<argument_error>(synchronize, {"index 9"}));
    EXPECT_NO_THROW(synchronize());
  }

  const vector<float> source{1, 2, 3};
  const vector<int> bad{0, 9};
  vector<float> taken{0, 0};
};

TEST_F(IndexFaults, ReachNoOtherThreadsContext) {
  taken = take(source, bad);
  expect_a_clean_sum_elsewhere();
  expect_one_error();
  scatter_add(taken, bad, 1);
  expect_a_clean_sum_elsewhere();
  expect_one_error();
}

TEST_F(IndexFaults, ReachTheirThreadInAnyContext) {
  {
    const context_scope scope(another_context());
    taken = take(source, bad);
  }
  expect_a_clean_sum_elsewhere();
  expect_one_error();
}

TEST_F(IndexFaults, ReachTheirContextOnAnyThread) {
  const context own = another_context();
  on_another_thread(own, [&] { taken = take(source, bad); });
  EXPECT_NO_THROW(synchronize());
  const context_scope scope(own);
  expect_one_error();
}

TEST_F(IndexFaults, AreNotLostWithTheirThreadAndContext) {
  on_another_thread(another_context(), [&] { taken = take(source, bad); });
  expect_one_error();
}

TEST_F(IndexFaults, BelongToWhoeverReplays) {
  const prepared_plan plan = prepare(taken, take(source, bad));
  const std::vector<std::function<void()>> replays{capture([&] { taken = take(source, bad); }),
                                                   capture([&] { plan.run(); }),
                                                   [&] { plan.run(); }};
  for (const auto& replay : replays) {
    const context own = another_context();
    on_another_thread(own, replay);
    EXPECT_NO_THROW(synchronize());
    const context_scope scope(own);
    expect_one_error();
  }
}

TEST_F(IndexFaults, HaveRoomForManyPlans) {
  std::vector<prepared_plan> plans;
  for (int i = 0; i < 600; ++i) plans.push_back(prepare(taken, take(source, bad)));
  plans.back().run();
  expect_one_error();
}

}  // namespace
}  // namespace gx::testing
