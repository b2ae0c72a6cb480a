// Reductions: their meaning, their numbers, and their kernels on every kind of shape.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/placed.hpp"

namespace gx::testing {
namespace {

TEST(Reduction, OverEverythingOrAnAxis) {
  const matrix<double> a{{1, -2, 3}, {4, 5, -6}};
  EXPECT_EQ(double(sum(a)), 5);
  EXPECT_TRUE(holds(sum(a, axis(0)), {5, 3, -3}));
  EXPECT_TRUE(holds(prod(a, axis(1)), {-6, -120}));
  EXPECT_TRUE(holds(a - max(a, axis(1), keepdims), {-2, -5, 0, -1, 0, -11}));
  EXPECT_TRUE(holds(min(a, axis(0)) + mean(a, axis(0)), {3.5, -0.5, -7.5}));
  EXPECT_TRUE(holds(variance(a, axis(0), ddof(1)), {4.5, 24.5, 40.5}));
  EXPECT_TRUE(near(values(stddev(a.col(0), ddof(0))), {1.5}, 4 * unit_roundoff<double>()));
  EXPECT_TRUE(holds(argmin(a) * 10 + argmax(a.t()), {53}));
  EXPECT_TRUE(holds(any_of(a > 4, axis(1)) + 2 * all_of(a > -3, axis(1)), {2, 1}));
  EXPECT_TRUE(holds(dot(a.row(0), a.row(1)) + trace(a), {-18}));
  EXPECT_TRUE(holds(sum(a.block(0, 0, 2, 1), axis(1)), {1, 4}));
  EXPECT_TRUE(norm(a) > 9.5);
  EXPECT_EQ(sum(a, keepdims).extent(1), 1);
}

// The host takes these in boxes, of which the last along each axis is short.
TEST(Reduction, WithOverHalfAMillionResults) {
  for (const auto& [outer, inner] : {std::pair(33, 16'385), {181'001, 3}, {1001, 601}}) {
    const tensor<int, 3> ordered =
        reshape(mod(arange<int>(outer * inner * 5) * 7, 11), {outer, inner, 5});
    const auto slice = [&](int k) { return ordered(all, all, k); };
    const matrix<int> total = slice(0) + slice(1) + slice(2) + slice(3) + slice(4);
    for (const int along : {0, 1, 2}) {
      tensor<int, 3> a = moveaxis(ordered, 2, along);
      EXPECT_TRUE(all_of(sum(a, axis(along)) == total).item());
      const auto places = expand_dims(eval(argmax(a, axis(along))), axis(along));
      EXPECT_TRUE(
          all_of(take_along_axis(a, places, axis(along)) == eval(max(a, axis(along), keepdims)))
              .item());
      a = cast<int>(a - sum(a, axis(along), keepdims));
      EXPECT_TRUE(all_of(moveaxis(a, along, 2) == ordered - expand_dims(total, axis(2))).item());
    }
  }
}

TEST(Reduction, Types) {
  const vector<std::int8_t> bytes{127, 127, -1};
  static_assert(std::is_same_v<decltype(sum(bytes > 0))::value_type, std::int64_t>);
  static_assert(std::is_same_v<decltype(mean(bytes))::value_type, double>);
  static_assert(std::is_same_v<decltype(max(bytes))::value_type, std::int8_t>);
  EXPECT_TRUE(holds(sum(bytes) + dot(bytes, bytes), {253 + 2 * 127 * 127 + 1}));
  EXPECT_TRUE(holds(sum(vector<bfloat16>(ones<bfloat16>({4096}))), {4096}));
  using z = std::complex<double>;
  const vector<z> x{z(0, 3), z(4, 0)};
  EXPECT_EQ(dot(x, x).item(), z(25));
  EXPECT_EQ(prod(x).item(), z(0, 12));
  EXPECT_TRUE(holds(norm(x) + variance(x), {11.25}));
}

TEST(Reduction, OverNoElements) {
  const matrix<float> none(0, 2);
  EXPECT_TRUE(holds(sum(none, axis(0)) + prod(none) + norm(none), {1, 1}));
  EXPECT_TRUE(holds(all_of(none > 0) && !any_of(none > 0), {1}));
  EXPECT_TRUE(holds(mean(none), {nan}));
  EXPECT_TRUE(holds(stddev(none), {nan}));
  EXPECT_TRUE(max(none, axis(1)).to_host().empty());
  EXPECT_TRUE(throws<shape_error>([&] { max(none, axis(0)); }, {"max", "0x2"}));
  EXPECT_TRUE(throws<argument_error>([&] { sum(none, axis(2)); }, {"sum", "axis 2"}));
  EXPECT_TRUE(throws<shape_error>([] { dot(vector<float>(1), vector<float>(3)); }, {"1 and 3"}));
}

TEST(Reduction, NeitherCancelsNorOverflows) {
  EXPECT_TRUE(holds(variance(vector<float>{10000, 10001, 10002, 10003}), {1.25}));
  for (const float scale : {1e20F, 1e-28F, 1e-40F, 1.0F}) {
    const vector<float> x{3 * scale, 4 * scale};
    const double expected = std::hypot(double(3 * scale), double(4 * scale));
    EXPECT_TRUE(near(values(norm(x)), {expected}, 3e-7, 2e-45)) << scale;
    EXPECT_TRUE(near(values(stddev(x)), {expected / 10}, 1e-6, 3e-45)) << scale;
  }
  EXPECT_TRUE(near(values(norm(vector<double>{3e200, 4e200, 1e-300})), {5e200}, 5e-16));
  EXPECT_TRUE(holds(norm(vector<float>{1e30F, float(nan)}), {nan}));
  EXPECT_TRUE(holds(sum(ones<float>({1 << 25})), {1 << 25}));
}

TEST(Reduction, NanWinsAndTiesGoToTheFirst) {
  for (const int place : {0, 1, 2}) {
    vector<float> x{1, 2, 3};
    x(place) = nan;
    EXPECT_TRUE(holds(max(x), {nan}));
    x(2) = nan;
    EXPECT_EQ(argmin(x).item(), place);
  }
  const vector<float> lowest = full<float>({70001}, -float(infinity));
  EXPECT_EQ(argmax(flip(lowest, axis(0))).item(), 0);
  EXPECT_EQ(argmax(mod(arange<int>(70001), 1000)).item(), 999);
}

TEST(Softmax, HugeValuesAndInfinities) {
  const float low = -float(infinity);
  const matrix<float> x{{1e30F, 1e30F, 0}, {low, low, 5}, {low, low, low}};
  EXPECT_TRUE(holds(softmax(x, axis(1)), {0.5, 0.5, 0, 0, 0, 1, nan, nan, nan}));
  EXPECT_TRUE(holds(logsumexp(x, axis(1)), {1e30F, 5, low}));
  EXPECT_TRUE(holds(log_softmax(x.t(), axis(0)).col(1), {low, low, 0}));
  vector<float> long_row = full<float>({100000}, low);
  long_row(range(end - 2, end)) = 800;
  EXPECT_TRUE(holds(eval(softmax(long_row, axis(0)))(range(end - 3, end)), {0, 0.5, 0.5}));
}

TEST(Reduction, PastThirtyTwoBits) {
  if (!has_real_gpu()) GTEST_SKIP() << "needs a GPU";
  vector<std::uint8_t> bytes((index_t{1} << 32) + 8);
  bytes(end - 1) = 1;
  EXPECT_EQ(argmax(bytes).item(), 4294967303);
  EXPECT_TRUE(is_filled_with(sum(matrix<float>(ones<float>({50000, 100000})), axis(1)), 100000));
}

struct shape_case {
  index_t rows, cols;
  placing how;
};

std::ostream& operator<<(std::ostream& stream, const shape_case& c) {
  return stream << c.rows << 'x' << c.cols << '_' << int(c.how);
}

class ReductionShapes : public ::testing::TestWithParam<shape_case> {
 protected:
  // The lines along an axis, or everything as one line.
  std::vector<std::vector<double>> lines(int along) const {
    std::vector<std::vector<double>> all(along == 0 ? cols : along == 1 ? rows : 1);
    for (index_t i = 0; i < rows; ++i) {
      for (index_t j = 0; j < cols; ++j)
        all[along == 0 ? j : along == 1 ? i : 0].push_back(a(i, j));
    }
    return all;
  }

  static double mean_of(const std::vector<double>& line) {
    return std::accumulate(line.begin(), line.end(), 0.0) / double(line.size());
  }
  static double variance_of(const std::vector<double>& line) {
    const double centre = mean_of(line);
    double squares = 0;
    for (const double x : line) squares += (x - centre) * (x - centre);
    return squares / double(line.size());
  }

  template <class... Options>
  void check_siblings(int along, Options... options) {
    const auto x = a.view();
    decltype(eval(mean(x, options...))) means, variances;
    decltype(eval(argmax(x, options...))) places;
    const auto all =
        results(mean(x + 1, options...), variance(x, options...), argmax(x, options...));
    EXPECT_EQ(explain(all).steps(), 1U);
    tie(means, variances, places) = all;
    std::array<std::vector<double>, 3> expected;
    for (const std::vector<double>& line : lines(along)) {
      expected[0].push_back(mean_of(line) + 1);
      expected[1].push_back(variance_of(line));
      expected[2].push_back(double(std::max_element(line.begin(), line.end()) - line.begin()));
    }
    EXPECT_TRUE(near(values(means), expected[0], 0, 2e-6));
    EXPECT_TRUE(near(values(variances), expected[1], 4e-6, 1e-7));
    EXPECT_TRUE(holds(places, expected[2]));
  }

  std::mt19937 engine{1};
  const index_t rows = GetParam().rows, cols = GetParam().cols;
  placed<float> a{rows, cols, GetParam().how, engine};
};

TEST_P(ReductionShapes, SiblingsShareOnePass) {
  check_siblings(0, axis(0));
  check_siblings(1, axis(1));
  check_siblings(2);
}

TEST_P(ReductionShapes, ReduceThenBroadcast) {
  placed<float> gain(1, cols, placing::rows, engine), out(rows, cols, GetParam().how, engine);
  const auto x = a.view();
  const auto centred = x - mean(x, axis(1), keepdims);
  const auto by_hand =
      mul(centred / sqrt(mean(square(centred), axis(1), keepdims) + 0.5), gain.view());
  out.view() = by_hand + softmax(x, axis(1));
  if (GetParam().how == placing::rows && cols > 1 && cols <= 8192) {
    EXPECT_EQ(explain(by_hand + softmax(x, axis(1))).steps(), 1U);
  }

  std::vector<double> expected;
  for (const std::vector<double>& line : lines(1)) {
    const double centre = mean_of(line), spread = std::sqrt(variance_of(line) + 0.5);
    double total = 0;
    for (const double value : line) total += std::exp(value);
    for (index_t j = 0; j < cols; ++j)
      expected.push_back((line[j] - centre) / spread * gain(0, j) + std::exp(line[j]) / total);
  }
  EXPECT_TRUE(near(out.current_values(), expected, 2e-6, 2e-6));
  EXPECT_TRUE(out.guards_are_intact());
}

INSTANTIATE_TEST_SUITE_P(
    All, ReductionShapes,
    ::testing::Values(shape_case{37, 64, placing::rows},
                      shape_case{5, 1027, placing::misaligned_rows},
                      shape_case{3, 40000, placing::rows}, shape_case{20001, 3, placing::strided},
                      shape_case{260, 132, placing::columns}, shape_case{1, 9000, placing::rows},
                      shape_case{300, 1, placing::rows}, shape_case{70, 257, placing::reversed}));

TEST(Reduction, AlongEachAxisOfAPermutedTensor) {
  const tensor<int, 4> source = reshape(arange<int>(3 * 4 * 5 * 8), {3, 4, 5, 8});
  const auto turned = permute(source, 2, 0, 3, 1);  // 5, 3, 8, 4
  const std::array<index_t, 4> extents{5, 3, 8, 4}, strides{8, 160, 1, 40};
  for (int along = 0; along < 4; ++along) {
    std::vector<double> expected;
    for (index_t i = 0; i < source.size(); ++i) {
      const std::array index{i / 96, i / 32 % 3, i / 4 % 8, i % 4};
      if (index[along] != 0) continue;
      const index_t first =
          std::inner_product(index.begin(), index.end(), strides.begin(), index_t{0});
      expected.push_back(double(extents[along]) *
                         (double(first) + double(strides[along] * (extents[along] - 1)) / 2));
    }
    EXPECT_TRUE(holds(sum(turned, axis(along)), expected)) << along;
  }
  EXPECT_TRUE(
      holds(sum(source(all, range(0, 2), range(1, 3), range(0, 4))), {48 * (160 + 20 + 12 + 1.5)}));
}

template <class E>
bool takes_one_pass(const E& source) {
  const std::string plan = text_of(explain(source, target("sm_90")));
  return plan.find("this step and the") != std::string::npos;
}

// Small integers, so that every sum is exact in any order.
template <class T>
void check_rows_then_columns(index_t rows, index_t cols) {
  const auto element = [](index_t i, index_t j) { return (i * 7 + j * j + i / 9) % 5 - 2; };
  const auto weight = [](index_t, index_t j) { return j % 3 - 1; };
  std::vector<double> gradient = tabulate(1, cols, weight), places(cols), largest(cols, -infinity);
  for (index_t i = 0; i < rows; ++i) {
    index_t score = 0;
    for (index_t j = 0; j < cols; ++j) score += element(i, j) * weight(0, j);
    for (index_t j = 0; j < cols; ++j) {
      gradient[j] += double(element(i, j) * std::clamp<index_t>(score - i % 2, -3, 3));
      if (const auto value = double(element(i, j) - score); value > largest[j]) {
        largest[j] = value;
        places[j] = double(i);
      }
    }
  }
  const matrix<T> x(rows, cols, tabulate(rows, cols, element));
  const vector<T> y(tabulate(1, rows, [](index_t, index_t i) { return i % 2; }));
  vector<T> w(tabulate(1, cols, weight));
  EXPECT_TRUE(holds(argmax(x - reshape(x * w, {rows, 1}), axis(0)), places));
  const auto update = w + x.t() * clamp(x * w - y, -3, 3);
  EXPECT_TRUE(takes_one_pass(update));
  w = update;
  EXPECT_TRUE(holds(w, gradient));
}

TEST(ChainedReductions, OfShortRows) { check_rows_then_columns<float>(70001, 12); }
TEST(ChainedReductions, OfRowsWithoutPacks) { check_rows_then_columns<double>(34011, 67); }
TEST(ChainedReductions, OfRowsForSeveralWarps) { check_rows_then_columns<float>(8501, 700); }
TEST(ChainedReductions, OfRowsForSeveralBlocks) {
  check_rows_then_columns<double>(1301, 13002);
  check_rows_then_columns<float>(2001, 6500);
}

// Along both axes, where neither reduction needs the other.
template <class T>
void check_rows_beside_columns(index_t rows, index_t cols) {
  const auto element = [](index_t i, index_t j) { return (i * 7 + j * j + i / 9) % 5 - 2; };
  const auto weight = [](index_t, index_t j) { return j % 3 - 1; };
  std::vector<double> of_rows = tabulate(1, rows, weight), of_columns = tabulate(1, cols, weight);
  for (index_t i = 0; i < rows; ++i) {
    for (index_t j = 0; j < cols; ++j) {
      of_rows[i] += double(element(i, j) * weight(0, j));
      of_columns[j] += double(element(i, j) * weight(0, i));
    }
  }
  const matrix<T> a(rows, cols, tabulate(rows, cols, element));
  for (const bool rows_first : {true, false}) {
    vector<T> x(tabulate(1, cols, weight)), y(tabulate(1, rows, weight));
    const auto update = [&] {
      rows_first ? void(tie(y, x) = results(y + a * x, x + y * a))
                 : void(tie(x, y) = results(x + y * a, y + a * x));
    };
    EXPECT_NE(text_of(explain(update, target("sm_80"))).find("this step and the"),
              std::string::npos);
    update();
    EXPECT_TRUE(holds(y, of_rows));
    EXPECT_TRUE(holds(x, of_columns));
  }
}

TEST(CrossedReductions, OfRowsWithPacks) { check_rows_beside_columns<float>(1203, 2500); }
TEST(CrossedReductions, OfRowsWithoutPacks) { check_rows_beside_columns<double>(1500, 1001); }

TEST(ChainedReductions, AreNotUsedWhereARowNeedsTheResultOfAnother) {
  const matrix<float> x = counting<float>(300000, 4);
  const vector<float> w{1, -1, 0, 0}, signs = where(arange<int>(300000) == 0, 1.0F, 0.0F);
  const auto turned = x.t() * flip(abs(x * w) % signs, axis(0));
  EXPECT_TRUE(holds(turned, {1199996, 1199997, 1199998, 1199999}));
}

TEST(ChainedReductions, TellTwoMatricesFromOne) {
  const matrix<float> x = ones<float>({300000, 4}), other = 2 * x;
  const vector<float> w{1, 0, 0, 0};
  EXPECT_TRUE(is_filled_with(x.t() * abs(x * w), 300000));
  EXPECT_TRUE(is_filled_with(other.t() * abs(x * w), 600000));
}

// Each row's largest element is in another part of it, and the last part is not whole.
template <class T>
void check_long_rows(index_t rows, index_t cols) {
  const auto i = as_col(arange<int>(rows));
  const auto j = arange<int>(cols);
  const auto peak = 9 + mod(i, 50);
  const auto element = where(j == int(cols) - 1 - mod(i * 4099, int(cols)), peak, mod(i + j, 7));
  matrix<T> x = cast<T>(element);
  const auto shifted = x - max(x, axis(1), keepdims);
  EXPECT_TRUE(takes_one_pass(shifted));
  x = shifted;
  EXPECT_TRUE(all_of(x == element - peak));
}

TEST(LongRows, AreUpdatedInPlace) { check_long_rows<float>(420, 40004); }
TEST(LongRows, OfSeveralMegabytes) { check_long_rows<double>(9, 1000002); }
TEST(LongRows, OfTwoByteElements) { check_long_rows<bfloat16>(500, 70008); }

TEST(LongRows, GiveTheSameSoftmaxEachTime) {
  const matrix<float> x = rng(5).normal<float>({130, 131076});
  const matrix<float> first = softmax(x, axis(1));
  const vector<double> totals = sum(exp(cast<double>(x)), axis(1));
  EXPECT_TRUE(takes_one_pass(softmax(x, axis(1))));
  EXPECT_LT(max(abs(mul(first, as_col(totals)) / exp(cast<double>(x)) - 1)).item(), 2e-6);
  for (int i = 0; i < 3; ++i) EXPECT_TRUE(all_of(eval(softmax(x, axis(1))) == first));
}

TEST(LongRows, AreNotOverwrittenBeforeTheyAreReduced) {
  const index_t rows = 420, cols = 40004;
  const matrix<float> x = ones<float>({rows, cols});
  matrix<float> y = mul(x, as_col(arange<float>(rows)));
  flip(y, axis(0)) = x + max(x % y, axis(1), keepdims);
  EXPECT_TRUE(all_of(y == as_col(float(rows) - arange<float>(rows))));
}

TEST(Reduction, TenRunsGiveTheSameBits) {
  const matrix<float> x = rng(3).normal<float>({700, 3000});
  const auto run = [&] {
    return values(sum(x) + variance(x, axis(0)) +
                  logsumexp(x.t() * x.block(0, 0, 700, 200), axis(1)));
  };
  const std::vector<double> first = run();
  for (int i = 1; i < 10; ++i) EXPECT_TRUE(same(run(), first));
}

TEST(Softmax, OfAnInfinityIsAllNaN) {
  EXPECT_TRUE(is_filled_with(softmax(vector<double>{1, infinity}, axis(0)), nan));
  vector<float> long_row(100000);
  long_row(77) = infinity;
  EXPECT_TRUE(is_filled_with(softmax(long_row, axis(0)), nan));
  EXPECT_TRUE(holds(logsumexp(long_row), {infinity}));
}

}  // namespace
}  // namespace gx::testing
