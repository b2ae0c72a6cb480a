// Several results at once, scalars that stay on the device, and captured steps.
#include "support/support.hpp"

namespace gx::testing {
namespace {

TEST(Tie, EveryResultSeesTheOldValues) {
  vector<float> a{1, 2}, b{3, 4};
  tie(a, b) = results(b, a);
  EXPECT_TRUE(holds(a - b, {2, 2}));
  matrix<float> m{{1, 2}, {3, 4}}, grown;
  tie(m.row(0), m.row(1), grown, a) = results(m.col(1), m.row(0) + sum(m), m * m, m * a);
  EXPECT_TRUE(holds(m, {2, 4, 11, 12}));
  EXPECT_TRUE(holds(grown, {7, 10, 15, 22}));
  EXPECT_TRUE(holds(a, {11, 25}));
}

TEST(Tie, AStepOfConjugateGradientsIsOnePassAndNeverWaits) {
  vector<double> x = ones<double>({1000}), r = x;
  const vector<double> p = arange<double>(1000);
  const scalar<double> alpha(2);
  scalar<double> length;
  reset_stats();
  const auto next = r - alpha * p;
  const auto step = results(x + alpha * p, next, dot(next, next));
  EXPECT_EQ(explain(step).steps(), 1U);
  tie(x, r, length) = step;
  EXPECT_EQ(stats().syncs, 0);
  EXPECT_EQ(stats().peak_bytes, stats().bytes_in_use);
  EXPECT_TRUE(is_filled_with(x + r, 2));
  EXPECT_EQ(length.item(), 1000 - 4 * 499500 + 4 * 332833500.0);
}

TEST(Tie, AnEpilogueHasSeveralOutputs) {
  const matrix<bfloat16> a = eye<bfloat16>(256), b = mod(counting<int>(256, 256), 9) - 4;
  matrix<bfloat16> before;
  matrix<float> after;
  const auto both = results(a * b, relu(a * b));
  EXPECT_EQ(explain(both).steps(), 1U);
  tie(before, after) = both;
  EXPECT_TRUE(same(values(before), values(b)));
  EXPECT_TRUE(holds(after, tabulate(256, 256, [](index_t i, index_t j) {
                      return std::max<index_t>((256 * i + j) % 9 - 4, 0);
                    })));
}

TEST(Tie, AnErrorChangesNoDestination) {
  matrix<float> m{{1, 2}, {3, 4}};
  vector<float> v{5};
  EXPECT_TRUE(throws<argument_error>([&] { tie(m.row(0), m.col(0)) = results(v, v); },
                                     {"1 and 2 overlap"}));
  EXPECT_TRUE(throws<shape_error>([&] { tie(v, m.row(0)) = results(m.row(1), arange<float>(3)); }));
  EXPECT_TRUE(holds(m + v, {6, 7, 8, 9}));
}

TEST(Scalars, AStaleDotProductDoesNotQuietlyGiveOne) {
  vector<double> r{3, 4};
  const auto old = dot(r, r);
  const scalar<double> kept = old;
  r -= 3;
  EXPECT_TRUE(throws<stale_expression>([&] { eval(dot(r, r) / old); }));
  EXPECT_EQ(std::sqrt(kept), 5);
}

TEST(Capture, OnlyRecordsAndThenReplays) {
  vector<double> x{1, 2};
  scalar<int> count;
  double frozen = 1;
  const captured_step step = capture([&] {
    vector<double> local{10, 20};
    local += frozen;
    x = flip(x, axis(0)) + local;
    count += 1;
  });
  EXPECT_TRUE(holds(x, {1, 2}));
  frozen = 100;
  const auto before = x + 0;
  reset_stats();
  step();
  // One graph on a GPU. Elsewhere each step counts: two for x, with `local` in it, and the count.
  EXPECT_EQ(stats().launches, has_real_gpu() ? 1 : 3);
  EXPECT_THROW(before.to_host(), stale_expression);
  EXPECT_TRUE(holds(x, {13, 22}));
  capture([&] {
    step();
    step();
  })();
  EXPECT_TRUE(holds(x, {45, 54}));
  EXPECT_EQ(count.item(), 3);
}

TEST(Capture, RefusesWhatItCouldNotReplay) {
  vector<float> x{1, 2}, y{3, 4};
  const auto refuses = [](auto body, std::string_view cause) {
    return throws<argument_error>([&] { capture(body); }, {cause});
  };
  EXPECT_TRUE(refuses([&] { x.to_host(); }, "on the host"));
  EXPECT_TRUE(refuses([&] { x = arange<float>(3); }, "shape"));
  EXPECT_TRUE(refuses([&] { std::swap(x, y); }, "swapping"));
  EXPECT_TRUE(holds(x + y, {4, 6}));
}

}  // namespace
}  // namespace gx::testing
