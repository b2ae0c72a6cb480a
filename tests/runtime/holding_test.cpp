// A tensor keeps its place in a captured step, a prepared plan and a live formula.
#include "support/support.hpp"

namespace gx::testing {
namespace {

// Each computes y = 2 * x when it is called.
using holder = std::function<std::function<void()>(vector<float>& y, vector<float>& x)>;

std::vector<std::pair<std::string, holder>> holders() {
  return {
      {"gx::capture", [](auto& y, auto& x) { return capture([&] { y = 2 * x; }); }},
      {"gx::prepare", [](auto& y, auto& x) { return [plan = prepare(y, 2 * x)] { plan.run(); }; }},
      {"gx::live", [](auto& y, auto& x) {
         const expr<float, 1> inner = 2 * x;
         return [&y, formula = live(inner + 0)] { y = formula; };
       }}};
}

static_assert(std::is_nothrow_move_assignable_v<vector<float>>);

TEST(HeldTensors, TakeTemporariesOfTheirShape) {
  const std::filesystem::path file = scratch_folder() / "fives.npy";
  save(file, full<float>({2}, 5));
  const std::vector<std::function<void(vector<float>&)>> assignments{
      [](auto& x) {
        x = {5, 5};
      },
      [&](auto& x) { x = load<vector<float>>(file); },
      [](auto& x) { x = solve(matrix<float>(0.25 * eye<float>(2)), 1.25 * x); },
      [](auto& x) { x = eval(x + 4); },
      [](auto& x) { x = vector<float>(x + 4).to(current_context()); }};
  for (const auto& [name, hold] : holders()) {
    for (const auto& assign : assignments) {
      vector<float> x{1, 1}, y(2);
      const std::function<void()> run = hold(y, x);
      assign(x);
      y = {0, 0};
      run();
      EXPECT_TRUE(holds(y, {10, 10})) << name;
    }
  }
}

TEST(HeldTensors, MakeTheirHoldersStaleWhenReallocated) {
  const std::vector<std::function<void(vector<float>&)>> assignments{
      [](auto& x) { x = full<float>({3}, 5); },
      [](auto& x) {
        x = {5, 5, 5};
      },
      [](auto& x) { tie(x) = results(concat(x, x(range(0, 1)))); },
      [](auto& x) { prepare(x, full<float>({3}, 5)); }};
  for (const auto& [name, hold] : holders()) {
    for (const auto& assign : assignments) {
      vector<float> x{1, 1}, y{7, 7};
      const std::function<void()> run = hold(y, x);
      assign(x);
      EXPECT_TRUE(throws<stale_expression>(run, {"reallocated", "2 float", "3 float", name}));
      EXPECT_TRUE(holds(y, {7, 7}));
      y = vector<float>(3);
      hold(y, x)();
      EXPECT_TRUE(same(values(y), values(2 * x)));
    }
  }
}

TEST(HeldTensors, AreStaleOnAnotherDevice) {
  vector<float> x{1, 1}, y(2);
  const captured_step step = capture([&] { y = 2 * x; });
  x = x.to(fresh_context());
  EXPECT_TRUE(throws<stale_expression>(step, {"reallocated", " on "}));
}

TEST(HeldTensors, TakeTemporariesInsideACapture) {
  vector<float> x{1, 2};
  const captured_step step = capture([&] {
    vector<float> local = x + 1;
    local = concat(local, local);
    x = eval(2 * local(range(0, 2)));
  });
  EXPECT_TRUE(holds(x, {1, 2}));
  step();
  step();
  EXPECT_TRUE(holds(x, {10, 14}));
}

TEST(HeldTensors, BothKeepTheirPlacesWhenOneIsMovedToTheOther) {
  vector<float> now{1, 2}, next(2);
  const captured_step step = capture([&] { next = 2 * now; });
  for (int i = 0; i < 3; ++i) {
    step();
    now = std::move(next);  // NOLINT(bugprone-use-after-move): which is what this checks
  }
  EXPECT_TRUE(holds(now, {8, 16}));
}

TEST(HeldTensors, SwapTheirStorageAndMoveAgainOnceLetGo) {
  vector<float> x{1, 1}, other{3, 3}, y(2);
  {
    const captured_step step = capture([&] { y = 2 * x; });
    std::swap(x, other);
    other += 1;
    step();
    EXPECT_TRUE(holds(y, {4, 4}));
  }
  const float* const storage = x.data();
  other = std::move(x);
  EXPECT_EQ(other.data(), storage);
}

TEST(HeldTensors, LeaveViewsOfTheOldStorageUsable) {
  vector<float> x{1, 1}, y(2);
  const vector_view<float> old = x;
  const captured_step first = capture([&] { y = 2 * x; });
  x = {1, 2, 3};
  capture([&] { y = 3 * old; })();
  EXPECT_TRUE(holds(y, {3, 3}));
}

TEST(HeldSparseMatrices, TakeNewValuesButNoNewPattern) {
  csr_matrix<float> s(2, 2, {0, 1, 2}, {1, 0}, {1, 2});
  const vector<float> x{1, 10};
  vector<float> y(2);
  const captured_step step = capture([&] { y = s * x; });
  s = csr_matrix<float>::from_triplets(2, 2, {1, 0}, {0, 1}, {4, 3});
  step();
  EXPECT_TRUE(holds(y, {30, 4}));
  s = csr_matrix<float>(2, 2, {0, 1, 2}, {0, 1}, {1, 2});
  EXPECT_TRUE(throws<stale_expression>(step, {"reallocated"}));
  EXPECT_TRUE(holds(s * x, {1, 20}));
}

}  // namespace
}  // namespace gx::testing
