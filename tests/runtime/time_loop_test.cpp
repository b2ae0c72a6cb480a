// Loops of stencil statements, which a GPU runs as sweeps, give the bits of the statements one by
// one.
#include <random>

#include "support/support.hpp"

namespace gx::testing {
namespace {

constexpr range before(0, end - 2), inner(1, end - 1), after(2, end), head(0, end - 1),
    tail(1, end);

template <class T = double>
auto uneven(int seed, auto... extents) {
  const auto angles = square(arange<double>((index_t(extents) * ...))) + seed;
  return eval(cast<T>(reshape(sin(angles), {extents...})));
}

// `round` takes the number of the round, and then the tensors.
template <class Round, class... Tensors>
void expect_a_sweep(int rounds, Round round, const Tensors&... tensors) {
  const auto run = [&](bool fuses, Tensors... own) {
    const auto loop = [&] {
      for (int number = 0; number < rounds; ++number) round(number, own...);
    };
    if (fuses && runs_kernels()) {
      EXPECT_NE(text_of(explain(loop)).find("sweep of"), std::string::npos) << explain(loop);
    }
    fuses ? fuse(loop) : loop();
    return std::vector<std::vector<double>>{values(own)...};
  };
  const auto swept = run(true, tensors...), expected = run(false, tensors...);
  for (std::size_t i = 0; i < expected.size(); ++i) EXPECT_TRUE(same(swept[i], expected[i])) << i;
}

TEST(TimeLoops, BetweenTwoArrays) {
  const auto relax = [](auto& to, const auto& u) {
    to(inner, inner) =
        0.25 * (u(inner, before) + u(inner, after) + u(before, inner) + u(after, inner));
  };
  const index_t n = has_real_gpu() ? 3000 : 150;
  for (const index_t columns : {n, n + 1})
    expect_a_sweep(
        9, [&](int, auto& a, auto& b) { relax(b, a), relax(a, b); }, uneven(1, n, columns),
        uneven(2, n, columns));
}

TEST(TimeLoops, InPlaceWithBoundariesAndASource) {
  const matrix<double> source = uneven(3, 99, 68);
  expect_a_sweep(
      20,
      [&](int, auto& p) {
        p(inner, inner) =
            0.25 * (p(inner, before) + p(inner, after) + p(before, inner) + p(after, inner)) -
            source;
        p.col(69) = p.col(68), p.row(0) = p.row(1), p.col(0) = p.col(1), p.row(100) = 0;
      },
      uneven(1, 101, 70));
}

TEST(TimeLoops, OnStaggeredGridsWithWhatChangesEachRound) {
  const vector<float> pulse = uneven<float>(4, 30);
  expect_a_sweep(
      30,
      [&](int t, auto& ex, auto& ey, auto& hz) {
        ey.row(0) = pulse(t) + 0.01F * float(t);
        ey(tail, all) -= 0.5 * (hz(tail, all) - hz(head, all));
        ex(all, tail) -= 0.5 * (hz(all, tail) - hz(all, head));
        hz(head, head) -= 0.7 * (ex(head, tail) - ex(head, head) + ey(tail, head) - ey(head, head));
      },
      uneven<float>(1, 70, 90), uneven<float>(2, 70, 90), uneven<float>(3, 70, 90));
}

TEST(TimeLoops, InThreeDimensionsThroughATensorThatDies) {
  const index_t n = has_real_gpu() ? 200 : 22;
  expect_a_sweep(
      6,
      [](int, auto& u) {
        const tensor<double, 3> change = u(after, inner, inner) + u(inner, before, inner) -
                                         u(before, after, after) - u(inner, inner, before);
        u(inner, inner, inner) += 0.1 * change;
      },
      uneven(1, n, n + 3, n + 8));
}

TEST(TimeLoops, ThatArePeriodic) {
  expect_a_sweep(
      12,
      [](int, auto& u) {
        u = 0.5 * u + 0.25 * (roll(u, 1, axis(0)) + roll(square(roll(u, 1, axis(0))), -2, axis(1)));
      },
      uneven(1, 45, 77));
  expect_a_sweep(
      40,
      [](int, auto& u) {
        u(inner) = 0.5 * (u(before) + u(after));
        u(0) = u(end - 2), u(end - 1) = u(1);
      },
      uneven(1, 3001));
}

TEST(TimeLoops, OfComponentsOfOneTensorAndAClock) {
  expect_a_sweep(
      10,
      [](int, auto& state, auto& time) {
        time += 0.125;
        auto height = state(0, all, all), speed = state(1, all, all);
        speed(inner, all) += time * (height(after, all) - height(before, all)) + arange<double>(40);
        height(all, tail) -= 0.1 * speed(all, head);
      },
      uneven(1, 2, 300, 40), scalar<double>(1));
}

TEST(TimeLoops, InTheOrderOfRedAndBlack) {
  expect_a_sweep(
      5,
      [](int, auto& p) {
        for (const std::pair<int, int>& start : {std::pair(1, 1), {2, 2}, {1, 2}, {2, 1}}) {
          const auto at = [&](int down, int right) {
            return p(range(start.first + down, 89 + down, 2),
                     range(start.second + right, 119 + right, 2));
          };
          at(0, 0) = 0.25 * (at(1, 0) + at(-1, 0) + at(0, 1) + at(0, -1));
        }
      },
      uneven(1, 90, 120));
}

TEST(TimeLoops, AcrossReplays) {
  matrix<std::int8_t> cells = uneven(1, 64, 100) > 0.3, expected = cells;
  const auto live = [](matrix<std::int8_t>& c) {
    const matrix<std::int8_t> in_column = c + roll(c, 1, axis(0)) + roll(c, -1, axis(0));
    const auto around = in_column + roll(in_column, 1, axis(1)) + roll(in_column, -1, axis(1));
    c = around == 3 || (around == 4 && c == 1);
  };
  const auto step = capture([&] { live(cells); });
  for (int i = 0; i < 300; ++i) live(expected);
  reset_stats();
  step(300);
  EXPECT_LE(stats().launches, runs_kernels() ? 100 : 600);
  EXPECT_TRUE(holds(cells, values(expected)));
}

// Each round needs a row and a column of the one before, which small steps compute ahead.
TEST(TimeLoops, OfPivots) {
  matrix<int> paths = cast<int>(1000 + 999 * uneven(1, 1100, 1100)), expected = paths;
  const auto shorten = [](matrix<int>& own) {
    for (int k = 0; k < 12; ++k) own = minimum(own, as_col(own.col(k)) + own.row(k));
  };
  shorten(expected);
  fuse([&] { shorten(paths); });
  EXPECT_TRUE(all_of(paths == expected).item());
}

// Boxes and shifts at random.
class RandomTimeLoops : public ::testing::TestWithParam<int> {};

TEST_P(RandomTimeLoops, GiveTheValuesOfTheirStatements) {
  std::mt19937 generator(GetParam());
  const auto below = [&](index_t limit) { return index_t(generator() % limit); };
  const std::array<index_t, 3> extents{GetParam() % 3 == 0 ? 5 + below(20) : 1, 5 + below(60),
                                       5 + below(has_real_gpu() ? 3000 : 100)};
  struct part {
    index_t array;
    std::array<index_t, 3> first;
  };
  struct statement {
    std::array<index_t, 3> lengths;
    std::array<part, 4> parts;  // the destination, and three operands
  };
  std::vector<statement> statements(1 + below(4));
  for (statement& each : statements) {
    for (part& own : each.parts) own.array = below(3);
    for (int axis = 0; axis < 3; ++axis) {
      const index_t slack = std::min(below(4), extents[axis] - 1);
      const bool is_a_boundary = below(6) == 0;
      each.lengths[axis] = is_a_boundary ? 1 : extents[axis] - slack;
      const index_t start = is_a_boundary ? below(2) * (extents[axis] - slack - 1) : 0;
      for (part& own : each.parts) own.first[axis] = start + below(slack + 1);
    }
  }
  const auto run = [&](const std::function<void(const std::function<void()>&)>& repeat) {
    std::array<tensor<double, 3>, 3> arrays;
    for (int i = 0; i < 3; ++i) arrays[i] = uneven(i, extents[0], extents[1], extents[2]);
    repeat([&] {
      for (const statement& each : statements) {
        const auto at = [&](int number) {
          const part& own = each.parts[number];
          const auto along = [&](int axis) {
            return range(own.first[axis], own.first[axis] + each.lengths[axis]);
          };
          return arrays[own.array](along(0), along(1), along(2));
        };
        at(0) = 0.5 * at(1) + 0.25 * (at(2) - at(3));
      }
    });
    return values(concat(arrays[0], arrays[1], arrays[2], axis(0)));
  };
  const index_t rounds = 8 + below(20);
  const auto loop = [&](const std::function<void()>& round) {
    for (index_t i = 0; i < rounds; ++i) round();
  };
  const std::vector<double> expected = run(loop);
  EXPECT_TRUE(same(run([&](const auto& round) { capture(round)(rounds); }), expected));
  EXPECT_TRUE(same(run([&](const auto& round) { fuse([&] { loop(round); }); }), expected));
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomTimeLoops, ::testing::Range(0, 24));

}  // namespace
}  // namespace gx::testing
