// Seeded random layouts that are large enough for the kernels that only large steps get. The
// elements are small integers, so results are exact in any order.
#include <random>

#include "support/printed_ir.hpp"

namespace gx::testing {
namespace {

using place = std::array<index_t, 3>;

index_t element(const place& at) {
  return (at[0] * 5 + at[1] * 7 + at[2] * 3 + at[1] * at[2] % 13) % 7 - 3;
}

template <class Function>
std::vector<double> at_each(const place& extents, Function function) {
  return tabulate(extents[0] * extents[1], extents[2], [&](index_t line, index_t k) {
    return function(place{line / extents[1], line % extents[1], k});
  });
}

auto box(auto& whole, const place& first, const place& extents) {
  const auto along = [&](int axis) { return range(first[axis], first[axis] + extents[axis]); };
  return whole(along(0), along(1), along(2));
}

// A part of a larger array, whose other elements are NaN.
template <class T>
struct field {
  field(const place& size, const place& margin)
      : extents(size),
        first(margin),
        whole(size[0] + margin[0], size[1] + margin[1], size[2] + 2 * margin[2]) {
    whole = nan;
    const std::vector<double> elements = at_each(extents, element);
    inner() = reshape(vector<double>(std::ssize(elements), elements), {size[0], size[1], size[2]});
  }

  view<T, 3> inner() { return box(whole, first, extents); }
  bool has_its_margin() const {
    return sum(isnan(whole)).item() == whole.size() - extents[0] * extents[1] * extents[2];
  }

  place extents, first;
  tensor<T, 3> whole;
};

class LargeLayouts : public ::testing::TestWithParam<int> {
 protected:
  index_t below(index_t limit) { return index_t(random_() % limit); }

  place any_extents(index_t elements, index_t least) {
    place extents{least + below(6), least + below(index_t{4} << below(6))};
    extents[2] = std::max(elements / extents[0] / extents[1] + 1, least) + below(4);
    if (below(3) == 0) std::swap(extents[1], extents[2]);
    return extents;
  }
  place any_margin() { return {below(2), below(2), below(4)}; }

  void with_any_type(auto check) {
    GetParam() % 3 == 0 ? check(float{}) : GetParam() % 3 == 1 ? check(float16{}) : check(double{});
  }

 private:
  std::mt19937 random_{unsigned(GetParam())};
};

TEST_P(LargeLayouts, AreReducedAndBroadcast) {
  with_any_type([&]<class T>(T /*type*/) {
    const place extents = any_extents(70000, 1);
    field<T> x(extents, any_margin());
    std::vector<double> sums(extents[0] * extents[1]), squares(sums.size());
    const auto line = [&](const place& at) { return at[0] * extents[1] + at[1]; };
    at_each(extents, [&](const place& at) {
      squares[line(at)] += double(element(at) * element(at));
      return sums[line(at)] += double(element(at));
    });
    for (std::size_t i = 0; i < sums.size(); ++i)
      squares[i] = (squares[i] - sums[i] * sums[i] / double(extents[2])) / double(extents[2]);
    EXPECT_TRUE(holds(sum(cast<float>(x.inner()), axis(2)), sums));
    EXPECT_TRUE(near(values(variance(cast<float>(x.inner()), axis(2))), squares, 1e-5, 1e-6));
    EXPECT_TRUE(near(values(sum(softmax(cast<float>(x.inner()), axis(2)), axis(2))),
                     std::vector<double>(sums.size(), 1), 1e-5));
    x.inner() = live(x.inner() + max(x.inner() + 3, axis(2), keepdims) * 0 + x.inner()(0, 0, all));
    x.inner() = live(x.inner() - as_col(arange<T>(extents[1]) < 2));
    EXPECT_TRUE(holds(x.inner(), at_each(extents, [](const place& at) {
                        return element(at) + element({0, 0, at[2]}) - (at[1] < 2);
                      })));
    EXPECT_TRUE(x.has_its_margin());
  });
}

TEST_P(LargeLayouts, AreScannedAlongEachAxis) {
  with_any_type([&]<class T>(T /*type*/) {
    const place extents = any_extents(index_t{70000} << below(3), 1);
    field<T> x(extents, any_margin());
    const place strides{extents[1] * extents[2], extents[2], 1};
    for (const int along : {0, 1, 2}) {
      std::vector<double> sums = at_each(extents, element);
      for (index_t i = 0; i < std::ssize(sums); ++i) {
        if (i / strides[along] % extents[along] > 0) sums[i] += sums[i - strides[along]];
      }
      for (double& each : sums) each = double(T(each));
      EXPECT_TRUE(holds(cumsum(x.inner(), axis(along)), sums)) << "along " << along;
    }
  });
}

TEST_P(LargeLayouts, AreJoinedAndRolled) {
  with_any_type([&]<class T>(T /*type*/) {
    const place extents = any_extents(300000, 3);
    field<T> x(extents, any_margin());
    const int along = int(below(3)), across = int(below(3));
    const index_t length = extents[along], shift = below(2 * extents[across]);
    place longer = extents, slice = extents;
    longer[along] = 2 * length + 1;
    slice[along] = 1;
    const auto joined = [&](place at) {
      const index_t i = std::exchange(
          at[along], at[along] < length ? at[along] : std::max<index_t>(at[along] - length - 1, 0));
      return element(at) * (i < length ? 2 : i == length ? 3 : -1);
    };
    const expr<T, 3> three =
        concat(concat(2 * x.inner(), 3 * box(x.whole, x.first, slice), axis(along)), -x.inner(),
               axis(along));
    EXPECT_EQ(explain(three).steps(), 1U);
    EXPECT_TRUE(
        holds(three + roll(three, shift, axis(across)), at_each(longer, [&](const place& at) {
                place from = at;
                from[across] = (at[across] + 2 * longer[across] - shift) % longer[across];
                return joined(at) + joined(from);
              })));
    std::vector<double> sums(longer[0] * longer[1]);
    at_each(longer,
            [&](const place& at) { return sums[at[0] * longer[1] + at[1]] += double(joined(at)); });
    EXPECT_TRUE(holds(sum(cast<float>(three), axis(2)), sums));
  });
}

TEST_P(LargeLayouts, MeetOperandsWithOtherAxes) {
  with_any_type([&]<class T>(T /*type*/) {
    const place extents = any_extents(600000, 2);
    field<T> x(extents, any_margin());
    std::array order{0, 2, 1};
    if (below(2) == 0) order = {2, 1, 0};
    const tensor<T, 3> stored = permute(x.inner(), order[0], order[1], order[2]);
    const auto twice = cast<float>(x.inner() + permute(stored, order[0], order[1], order[2]));
    EXPECT_TRUE(holds(twice, at_each(extents, [](const place& at) { return 2 * element(at); })));
    const place strides{extents[1] * extents[2], extents[2], 1};
    for (const int along : {0, 1, 2}) {
      std::vector<double> running = values(twice), totals, centred = running;
      for (index_t i = 0; i < std::ssize(running); ++i) {
        const index_t step = i / strides[along] % extents[along];
        if (step > 0) running[i] += running[i - strides[along]];
        if (step + 1 < extents[along]) continue;
        totals.push_back(running[i]);
        for (index_t back = 0; back <= step; ++back)
          centred[i - back * strides[along]] -= running[i];
      }
      EXPECT_TRUE(holds(cumsum(twice, axis(along)), running)) << "along " << along;
      EXPECT_TRUE(holds(sum(twice, axis(along)), totals)) << "along " << along;
      EXPECT_TRUE(holds(twice - sum(twice, axis(along), keepdims), centred)) << "along " << along;
    }
  });
}

TEST_P(LargeLayouts, HaveShortAxes) {
  with_any_type([&]<class T>(T /*type*/) {
    place extents{0, 17 + below(40), 2 + below(21)};
    extents[0] = (1 << 20) / extents[1] / extents[2] + 1;
    field<T> x(extents, {0, 1, below(2)});
    std::vector<double> sums(extents[0] * extents[1]);
    at_each(extents, [&](const place& at) {
      return sums[at[0] * extents[1] + at[1]] += double(element(at));
    });
    EXPECT_TRUE(holds(sum(x.inner(), axis(2)), sums));
    const tensor<T, 3> turned = permute(x.inner(), 2, 0, 1);
    x.inner() = permute(turned, 1, 2, 0) + arange<T>(extents[2]);
    x.inner() = live(x.inner() + as_col(arange<T>(extents[1])));
    EXPECT_TRUE(holds(
        x.inner(), at_each(extents, [](const place& at) { return element(at) + at[1] + at[2]; })));
    EXPECT_TRUE(x.has_its_margin());
    for (const auto& [first, second, third] : {std::array{1, 0, 2}, std::array{2, 1, 0}}) {
      const tensor<T, 3> there = permute(x.inner(), first, second, third);
      const tensor<T, 3> back = permute(there, first, second, third);
      EXPECT_TRUE(holds(there(1, 1, 1), {double(element({1, 1, 1}) + 2)}));
      EXPECT_TRUE(holds(back, values(x.inner())));
    }
  });
}

TEST_P(LargeLayouts, AreSweptByStencils) {
  with_any_type([&]<class T>(T /*type*/) {
    const place inner = any_extents(1 << 21, 24);
    const place outer{inner[0] + 2, inner[1] + 2, inner[2] + 4};
    field<T> u(outer, {0, 0, 0});
    field<T> result(inner, {0, 2, below(2) * 2});
    std::vector<place> shifts(5);
    for (place& shift : shifts) shift = {below(3) * (GetParam() % 2), below(3), below(5)};
    expr<T, 3> total = box(u.whole, shifts[0], inner);
    for (int i = 1; i < 5; ++i) total = total + (i + 1) * box(u.whole, shifts[i], inner);
    EXPECT_TRUE(plan_mentions(total, "shifted windows"));
    result.inner() = total;
    EXPECT_TRUE(holds(result.inner(), at_each(inner, [&](const place& at) {
                        index_t sum = 0;
                        for (int i = 0; i < 5; ++i)
                          sum += (i + 1) * element({at[0] + shifts[i][0], at[1] + shifts[i][1],
                                                    at[2] + shifts[i][2]});
                        return sum;
                      })));
    EXPECT_TRUE(result.has_its_margin());
  });
}

INSTANTIATE_TEST_SUITE_P(Seeds, LargeLayouts, ::testing::Range(0, 9));

TEST(Pieces, LeaveNoGatherInALargeConcat) {
  const matrix<float> x = unfilled(4096, 4096);
  const plan_report plan = explain(concat(exp(x), 2 * x, axis(1)), target("sm_90"));
  EXPECT_EQ(plan.steps(), 1U);
  EXPECT_EQ(plan.source().find("math::fetch"), std::string::npos);
}

TEST(Pieces, DoNotShareTheSectorsOfShortRows) {
  const matrix<float> x = unfilled(1 << 22, 3);
  EXPECT_FALSE(plan_mentions(concat(x, 2 * x, axis(1)), "a piece"));
  EXPECT_TRUE(plan_mentions(concat(x, 2 * x, axis(0)), "a piece"));
}

TEST(Pieces, KeepTheCheckOfATakeFromAConcat) {
  const matrix<float> x = counting<float>(300, 101);
  const vector<int> rows = mod(arange<int>(299) * 7, 300);
  EXPECT_TRUE(holds(take(concat(x, -x, axis(1)), rows, axis(0)),
                    tabulate(299, 202, [](index_t i, index_t j) {
                      return (i * 7 % 300 * 101 + j % 101) * (j < 101 ? 1 : -1);
                    })));
  EXPECT_TRUE(
      throws<argument_error>([&] { values(take(concat(x, -x, axis(1)), rows + 5, axis(0))); }));
}

TEST(Windows, ThatAreEqualAreLoadedOnce) {
  const matrix<float> u = unfilled(512, 512);
  const auto difference = [](const auto& x) {
    return x(all, range(1, end)) - x(all, range(0, end - 1));
  };
  const std::string steps = after("make_steps", difference(difference(difference(u))));
  std::size_t loads = 0;
  for (std::size_t at = 0; (at = steps.find("= load", at + 1)) != std::string::npos;) ++loads;
  EXPECT_EQ(loads, 4U) << steps;
}

}  // namespace
}  // namespace gx::testing
