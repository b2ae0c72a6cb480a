// sort and argsort, against std::stable_sort.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <random>

#include "support/printed_ir.hpp"

namespace gx::testing {
namespace {

// Few distinct values, so that ties are common.
template <class T>
void check_against_the_standard(std::array<index_t, 3> extents, int along, sort_order order) {
  std::mt19937 engine{unsigned(extents[along])};
  std::vector<double> given(extents[0] * extents[1] * extents[2]);
  for (double& value : given) {
    value = double(engine() % (std::is_same_v<T, bool> ? 2 : 12));
    if (!std::is_integral_v<T> && value > 9) value = value == 10 ? nan : -infinity;
  }
  const tensor<T, 3> source = cast<T>(tensor<double, 3>(extents[0], extents[1], extents[2], given));
  const index_t length = extents[along];
  const index_t stride = along == 2 ? 1 : along == 1 ? extents[2] : extents[1] * extents[2];
  std::vector<double> sorted(given.size()), places(given.size());
  for (index_t first = 0; first < std::ssize(given); ++first) {
    if (first / stride % length != 0) continue;
    std::vector<index_t> line(length);
    std::iota(line.begin(), line.end(), 0);
    std::stable_sort(line.begin(), line.end(), [&](index_t i, index_t j) {
      const double a = given[first + i * stride], b = given[first + j * stride];
      return !std::isnan(a) && (std::isnan(b) || (order == ascending ? a < b : a > b));
    });
    for (index_t i = 0; i < length; ++i) {
      places[first + i * stride] = double(line[i]);
      sorted[first + i * stride] = given[first + line[i] * stride];
    }
  }
  EXPECT_TRUE(holds(sort(source, axis(along), order), sorted)) << length;
  EXPECT_TRUE(holds(argsort(source, axis(along - 3), order), places)) << length;
}

TEST(Sort, AlongEachAxisInEitherOrder) {
  for (const int along : {0, 1, 2}) {
    check_against_the_standard<float>({5, 33, 8}, along, ascending);
    check_against_the_standard<float>({5, 33, 8}, along, descending);
  }
}

TEST(Sort, OfAnyLength) {
  for (const index_t length : {0, 1, 2, 3, 64, 1000, 2048, 2049, 70001})
    check_against_the_standard<double>({1, length, 1}, 1, ascending);
  check_against_the_standard<double>({0, 5, 2}, 1, ascending);
}

TEST(Sort, OfLongLines) {
  check_against_the_standard<float>({2, 9001, 3}, 1, descending);
  check_against_the_standard<float>({1, 2, 8192}, 2, descending);
}

TEST(Sort, ByRadix) {
  check_against_the_standard<float>({1, 2, 300001}, 2, descending);
  check_against_the_standard<bfloat16>({1, 40000, 2}, 1, ascending);
  check_against_the_standard<std::int8_t>({2, 2, 20000}, 2, descending);
  EXPECT_NE(text_of(explain(sort(unfilled(2, 300001)), target("sm_75"))).find("radix pass 4 of 4"),
            std::string::npos);
}

template <class T>
void check_every_digit() {
  const auto drawn = rng(4).normal<double>({1 << 22});
  const vector<T> x = cast<T>(where(abs(drawn) < 0.01, 0 * drawn, sinh(12 * drawn)));
  std::vector<T> expected = x.to_host();
  std::stable_sort(expected.begin(), expected.end());
  for (const std::vector<T>& found : {sort(x).to_host(), take(x, argsort(x)).to_host()})
    EXPECT_EQ(std::memcmp(found.data(), expected.data(), sizeof(T) * found.size()), 0);
}

TEST(Sort, OfMillionsKeepsTheirBits) {
  if (!has_real_gpu()) GTEST_SKIP() << "the host has no other way for long lines";
  check_every_digit<float>();
  check_every_digit<double>();
  check_every_digit<int>();
  check_every_digit<std::uint64_t>();
}

TEST(Extract, KeepsTheOrderAcrossManyTiles) {
  const auto i = arange<index_t>(150001);
  // Stretches in which all, none and some are kept.
  const auto keeps = i < 5000 || (i > 20000 && mod(square(i), 7) == 2);
  std::vector<double> expected;
  for (index_t place = 0; place < i.size(); ++place) {
    if (place < 5000 || (place > 20000 && place * place % 7 == 2))
      expected.push_back(double(place));
  }
  EXPECT_TRUE(holds(extract(keeps, eval(cast<float>(i))), expected));
  EXPECT_TRUE(holds(nonzero(eval(keeps))[0], expected));
}

TEST(Sort, OfShortLinesWithoutNan) {
  for (const index_t length : {2, 7, 16, 50}) {
    const matrix<float> a = rng(3).integers<int>({300, length}, -20, 20);
    for (const sort_order order : {ascending, descending})
      EXPECT_TRUE(holds(sort(a, order), values(take_along_axis(a, argsort(a, order), axis(1)))));
  }
}

TEST(Searchsorted, OfManyValuesInALongVector) {
  constexpr index_t length = (1 << 20) + 7;
  const vector<index_t> halves = arange<index_t>(length) >> 1;
  const vector<index_t> wanted = mod(arange<index_t>(1 << 20) * 48271, length / 2 + 3) - 1;
  EXPECT_TRUE(all_of(searchsorted(halves, wanted) == clamp(2 * wanted, 0, length)).item());
  EXPECT_TRUE(
      all_of(searchsorted(halves, wanted, right) == clamp(2 * wanted + 2, 0, length)).item());
}

TEST(Sort, OfALongFormula) {
  const vector<float> x = rng(1).uniform<float>({5000});
  expr<float, 1> chain = x;
  for (int i = 0; i < 20; ++i) chain = sin(chain) + x;
  EXPECT_TRUE(holds(argsort(chain), values(argsort(eval(chain)))));
}

TEST(Sort, FindsTheBestOfLongLinesWithoutSortingThem) {
  const auto drawn = rng(2).integers<int>({6, 5003}, 0, 400);
  // From rows without NaN to rows with little else.
  const matrix<float> a = where(drawn < as_col(vector<int>{0, 9, 200, 398, 399, 400}), nan,
                                cast<float>(mod(drawn, 37)));
  for (const sort_order order : {largest, smallest}) {
    const auto [best, places] = eval(topk(a.t(), 20, axis(0), order));
    EXPECT_TRUE(holds(places.t(), values(argsort(a, order)(all, range(0, 20)))));
    EXPECT_TRUE(holds(best.t(), values(sort(a, order)(all, range(0, 20)))));
  }
  EXPECT_LT(explain(topk(a, 5)).temporary_bytes(), sizeof(float) * a.size());
}

TEST(Sort, OfEveryKindOfType) {
  check_against_the_standard<bool>({2, 3, 19}, 2, ascending);
  check_against_the_standard<std::int8_t>({2, 3, 19}, 2, descending);
  check_against_the_standard<std::int64_t>({2, 3, 19}, 2, ascending);
  check_against_the_standard<bfloat16>({2, 3, 19}, 2, descending);
}

TEST(Sort, TakesFormulasAndIsOne) {
  matrix<float> a{{3, 1, 2}, {9, 8, 7}};
  EXPECT_TRUE(holds(sort(-a) + 1, {-2, -1, 0, -8, -7, -6}));
  EXPECT_TRUE(holds(sort(a * a.t(), axis(0), descending), {49, 194, 14, 49}));
  EXPECT_TRUE(holds(take(a.row(1), argsort(a.row(0))), {8, 7, 9}));
  EXPECT_TRUE(holds(take(argsort(a.row(0), descending), vector<int>{2, 0}), {1, 0}));
  a = sort(a.t(), axis(0)).t();
  EXPECT_TRUE(holds(a, {1, 2, 3, 7, 8, 9}));
  EXPECT_TRUE(std::signbit(sort(vector<float>{0.F, -0.F})(1).item()));
  EXPECT_TRUE(throws<argument_error>([&] { sort(a, axis(-3)); }, {"sort", "-3"}));
}

TEST(Sort, HasTwoResultsInTheIr) {
  EXPECT_EQ(after("record", argsort(unfilled(2, 3))), R"(
%0: float 2x3 = input{array=0}
%1: int64 3 = iota
%2: int64 2x3 = view[i1] %1
%3: float 2x3 = sort{axis=1, descends=0} %0, %2
%4: int64 2x3 = result{number=1} %3
store %4 as int64 2x3 strides 3,1
)");
}

}  // namespace
}  // namespace gx::testing
