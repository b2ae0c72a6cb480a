// Planning across statements, in gx::fuse and gx::capture, and replays that repeat or draw.
#include <algorithm>
#include <numeric>

#include "support/support.hpp"

namespace gx::testing {
namespace {

TEST(WholeStep, KeepsTensorsThatDieInRegisters) {
  matrix<float> u = ones<float>(64, 64);
  scalar<float> energy;
  const auto body = [&] {
    matrix<float> flux(64, 64);
    flux = square(u) + 1;
    const matrix<float> change = 0.5 * flux;
    u += change;
    energy = sum(square(u));
  };
  EXPECT_EQ(explain(body).steps(), 1);
  const std::int64_t before = stats().bytes_in_use;
  const auto step = capture(body);
  EXPECT_LT(stats().bytes_in_use - before, 1024);
  fuse(body);
  EXPECT_EQ(energy.item(), 4 * 64 * 64);
  step();
  EXPECT_TRUE(is_filled_with(u, 4.5));
}

TEST(WholeStep, PassesValuesThroughViewsAndIntoEpilogues) {
  const matrix<float> a = counting<float>(300, 300);
  matrix<float> out(298, 300), product(300, 300);
  const auto stencil = [&] {
    const matrix<float> slope = a(range(1, end), all) - a(range(0, end - 1), all);
    out = slope(range(1, end), all) + slope(range(0, end - 1), all);
  };
  EXPECT_EQ(explain(stencil, target("sm_90")).steps(), 1);
  fuse(stencil);
  EXPECT_TRUE(is_filled_with(out, 600));
  EXPECT_EQ(explain([&] { product = a * a, product += 1, product = relu(product); }).steps(), 1);
}

TEST(WholeStep, KeepsEachStatementsRounding) {
  const vector<float> a{1 + 0x1p-13F};
  vector<float> lost(1), narrowed(1);
  fuse([&] {
    const vector<float> rounded = mul(a, a);
    lost = rounded - (1 + 0x1p-12F);
    const vector<bfloat16> coarse = a;
    narrowed = coarse;
  });
  EXPECT_TRUE(holds(concat(lost, narrowed), {0, 1}));
}

TEST(WholeStep, SharesLaunchesBetweenSmallStatements) {
  vector<float> a(3), b(500), c(70);
  matrix<double> u(9, 11);
  scalar<double> total;
  const auto body = [&] {
    a += 1, b += 2, c += 3;
    u.row(0) += 1, u.col(0) += 2;
    total += sum(u);
    u(range(1, end), all) = u(range(0, end - 1), all) + total;
    total = sum(b) + u(1, 0) + max(c);
  };
  reset_stats();
  fuse(body);
  EXPECT_LE(stats().launches, runs_kernels() ? 1 : 10);
  EXPECT_EQ(total.item(), 1000 + (3 + 29) + 3);
  EXPECT_TRUE(is_filled_with(a, 1));
}

TEST(WholeStep, OrdersSmallStatementsOfSeveralBlocks) {
  vector<int> x = arange<int>(4000), y(4000);
  fuse([&] {
    for (int i = 0; i < 25; ++i)
      y(range(1, end)) = flip(x(range(1, end))) + 1, x = flip(y) + mod(max(y), 1000);
  });
  std::vector<int> expected(4000), other(4000);
  std::iota(expected.begin(), expected.end(), 0);
  for (int i = 0; i < 25; ++i) {
    for (int k = 1; k < 4000; ++k) other[k] = expected[4000 - k] + 1;
    const int largest = std::ranges::max(other) % 1000;
    for (int k = 0; k < 4000; ++k) expected[k] = other[3999 - k] + largest;
  }
  EXPECT_EQ(x.to_host(), expected);
}

TEST(Fuse, RunsWhatIsWaitingBeforeAnythingElseLooks) {
  vector<double> x{1, 2};
  matrix<double> a(2, 2);
  const auto doubling = capture([&] { x *= 2; });
  const auto plan = prepare(x, x + 100);
  fuse([&] {
    x += 1;
    const auto formed = x + 0.5;
    EXPECT_TRUE(holds(flip(x), {3, 2}));
    x = formed;
    doubling();
    x -= 1;
    plan.run();
    a = diag(x);
    EXPECT_TRUE(holds(solve(a, x), {1, 1}));
    a.row(0) = x;
    x.copy_from(std::vector{7.0, 8.0});
    fuse([&] { x += a.row(0); });
    capture([&] { x += 1; })();
  });
  EXPECT_TRUE(holds(x, {112, 115}));
}

TEST(Fuse, MakesFormulasStaleAtTheStatement) {
  vector<float> x{1};
  fuse([&] {
    const auto old = x + 1;
    x = 5;
    EXPECT_THROW(eval(old), stale_expression);
  });
}

TEST(Fuse, HasRunTheStatementsBeforeAnException) {
  vector<float> x{1, 2}, y{0, 0};
  EXPECT_THROW(fuse([&] { x += 1, y(all) = arange<float>(3), x += 1; }), shape_error);
  EXPECT_TRUE(holds(concat(x, y), {2, 3, 0, 0}));
}

TEST(Fuse, WritesTheCallersMemoryAtOnce) {
  const context_scope scope(context::host());
  std::array<float, 2> memory{};
  fuse([&] {
    const vector<float> x = arange<float>(2) + 1;
    wrap(memory.data(), 2) = x;
    EXPECT_EQ(memory[1], 2);
  });
}

TEST(Fuse, HoldsFewTensorsOfALongLoop) {
  const context_scope scope(context::host());
  constexpr index_t size = 1 << 24;
  vector<std::int32_t> x(size);
  reset_stats();
  fuse([&] {
    for (int i = 0; i < 40; ++i) x = eval(x + 1);
  });
  EXPECT_LE(stats().peak_bytes - stats().bytes_in_use, 10 * size * 4);
  EXPECT_EQ(min(x).item(), 40);
}

TEST(Capture, TakesTenThousandStatements) {
  const context_scope scope(context::host());
  vector<double> x(8), y(8);
  const auto step = capture([&] {
    for (int i = 0; i < 5000; ++i) x = y + 1, y(range(1, end)) = x(range(0, 7));
  });
  step();
  EXPECT_TRUE(holds(y, {0, 1, 2, 3, 4, 5, 6, 7}));
}

TEST(Capture, RepeatsSoManyTimesOrUntilDone) {
  scalar<double> x = 1;
  scalar<bool> done;
  const auto step = capture([&] { x *= 2, done = x > 100; });
  step(3);
  step(0);
  EXPECT_EQ(step.until(done, 2), 2);
  EXPECT_EQ(step.until(done, 50), 2);
  EXPECT_EQ(step.until(done, 50), 1);
  EXPECT_EQ(x.item(), 256);
  EXPECT_TRUE(throws<argument_error>([&] { step(-1); }, {"-1"}));
}

TEST(Capture, LoopsUntilDoneWithOneWaitAndTheDrawsOfTheLoop) {
  rng generator(3), twin(3);
  scalar<int> total, expected;
  scalar<bool> done;
  const auto step =
      capture([&] { total += sum(generator.integers<int>({4}, 0, 10)), done = total > 900; });
  index_t count = 0;
  for (; expected.item() <= 900; ++count) expected += sum(twin.integers<int>({4}, 0, 10));
  reset_stats();
  EXPECT_EQ(step.until(done, 20), 20);
  EXPECT_EQ(step.until(done, 1000), count - 20);
  if (has_real_gpu()) {
    EXPECT_LE(stats().syncs, 2);
  }
  EXPECT_EQ(total.item(), expected.item());
  EXPECT_TRUE(holds(generator.uniform<float>({3}), values(twin.uniform<float>({3}))));
}

TEST(Capture, KeepsAPointwiseIterationInRegistersAcrossReplays) {
  vector<double> x = linspace<double>(0.1, 0.9, 1000), one_by_one = x;
  scalar<int> count;
  const auto step = capture([&] { x = 3.9 * mul(x, 1 - x); });
  const auto counted = capture([&] {
    count += 1;
    one_by_one = 3.9 * mul(one_by_one, 1 - one_by_one);
  });
  for (int i = 0; i < 100; ++i) counted();
  reset_stats();
  step(100);
  EXPECT_LE(stats().launches, 10);
  // The map is chaotic, so any other rounding would show.
  EXPECT_TRUE(holds(x, values(one_by_one)));
  counted(37);
  capture([&] { counted(20); })(2);
  EXPECT_EQ(count.item(), 177);
}

TEST(Capture, RepeatsStencilsAndChecksIndicesAsTheLoopWould) {
  vector<double> u = sin(arange<double>(50)), expected = u;
  scalar<int> place;
  scalar<double> picked;
  const auto relax = [](vector<double>& v) {
    v(range(1, end - 1)) = 0.5 * (v(range(0, end - 2)) + v(range(2, end)));
    v(0) = sum(v) / 64;
  };
  for (int i = 0; i < 41; ++i) relax(expected);
  capture([&] { relax(u); })(41);
  EXPECT_TRUE(near(values(u), values(expected), 1e-12, 1e-15));
  const auto walk =
      capture([&] { tie(picked, place) = results(picked + take(u, place, axis(0)), place + 1); });
  walk(50);
  EXPECT_NEAR(picked.item(), sum(u).item(), 1e-12);
  EXPECT_TRUE(throws<argument_error>([&] { walk(32), picked.item(); }, {"out of range"}));
}

TEST(Capture, SharesOneArenaBetweenItsStatements) {
  vector<float> x(1 << 16);
  const std::int64_t before = stats().bytes_in_use;
  const auto step = capture([&] {
    for (int i = 0; i < 40; ++i) x(range(1, end)) = x(range(0, end - 1)) + 1;
  });
  EXPECT_LE(stats().bytes_in_use - before, 4 * x.size() + 1024);
  step();
  EXPECT_EQ(x(end - 1).item(), 40);
}

TEST(Capture, DrawsWhatTheLoopWouldDraw) {
  const auto run = [](bool captures) {
    rng generator(7);
    vector<double> total(5);
    const std::function<void()> body = [&] {
      total = 2 * total + generator.integers<int>({5}, 0, 1000);
      total += generator.permutation(5) + rng(3).integers<int>({5}, 0, 9);
    };
    const std::function<void()> once = captures ? capture(body) : body;
    const std::function<void()> both = [&] { once(), body(), once(); };
    const std::function<void()> thrice = captures ? capture(both) : both;
    once();
    total += generator.integers<int>({5}, 0, 1000);
    thrice();
    generator = rng(8);
    thrice();
    once();
    return values(total);
  };
  EXPECT_TRUE(same(run(true), run(false)));
}

}  // namespace
}  // namespace gx::testing
