// What tests/oracle/vocabulary.py does not reach: views, errors, plans, and sizes that take several
// blocks.
#include <algorithm>

#include "support/support.hpp"

namespace gx::testing {
namespace {

TEST(Ranks, GoUpToEight) {
  const tensor<int, 8> a = reshape(arange<int>(256), {2, 2, 2, 2, 2, 2, 2, 2});
  const tensor<int, 8> reversed = permute(a, {7, 6, 5, 4, 3, 2, 1, 0});
  EXPECT_EQ(reversed(1, 1, 0, 0, 0, 0, 0, 0).item(), 3);
  EXPECT_TRUE(holds(sum(reversed, axes(1, 2, 3, 4, 5, 6, 7)), {127 * 128, 128 * 128}));
  EXPECT_TRUE(holds(repeat(a, 2, axis(-1))(0, 0, 0, 0, 0, 0, 1), {2, 2, 3, 3}));
  EXPECT_TRUE(holds(tile(a, 2)(0, 0, 0, 0, 0, 0, 1), {2, 3, 2, 3}));
  EXPECT_EQ(convolve(a, ones_like(a), convolve_mode::valid).item(), 255 * 128);
}

TEST(Ranks, LeaveRoomForAKernelsArguments) {
  const tensor<float, 8> a(2, 2, 2, 2, 2, 2, 2, 2);
  std::array<int, 8> order{0, 1, 2, 3, 4, 5, 6, 7};
  expr<float, 8> total = a;
  for (int i = 0; i < 48; ++i) {
    std::next_permutation(order.begin(), order.end());
    const auto [p, q, r, s, t, u, v, w] = order;
    total = total + 1.5 * i * permute(a, w, v, u, t, s, r, q, p) + i;
  }
  EXPECT_TRUE(is_filled_with(total, 47 * 24));
  EXPECT_GT(explain(total, target("sm_90")).steps(), 1U);
}

TEST(Spellings, OfSeveralAxesAndOffsets) {
  const matrix<int> a{{1, 2, 3}, {4, 5, 6}};
  EXPECT_TRUE(holds(roll(a, {1, -1}, axes(0, 1)), {5, 6, 4, 2, 3, 1}));
  EXPECT_EQ(expand_dims(a, axes(-1, 0, 1)).shape(), (std::array<index_t, 5>{1, 1, 2, 3, 1}));
  EXPECT_TRUE(holds(eye<int>(2, 3, 1) + 2 * eye<int>(2, 3, -1), {0, 1, 0, 2, 0, 1}));
  EXPECT_TRUE(holds(arange(2.5) + arange(3) + arange<float>(3), {0, 3, 6}));
  EXPECT_TRUE(holds(isin(a.row(0), 2), {0, 1, 0}));
  EXPECT_TRUE(holds(rng(1).normal<float>(a.shape()), values(rng(1).normal<float>({2, 3}))));
  EXPECT_TRUE(throws<shape_error>([&] { reshape(a, {-1, -1}); }, {"only one"}));
  EXPECT_TRUE(throws<argument_error>([&] { a.row(0)(range(2, -1, -1)); }, {"flip"}));
}

TEST(ComplexNumbers, SortByTheirParts) {
  using z = std::complex<double>;
  const vector<z> v{z(nan, 0), z(1, 2), z(0, nan), z(1, -1), z(-3, 5), z(1, 2)};
  EXPECT_TRUE(holds(argsort(v), {4, 3, 1, 5, 2, 0}));
  EXPECT_TRUE(holds(argsort(as_col(v), axis(0), descending), {1, 5, 3, 4, 2, 0}));
  EXPECT_TRUE(holds(imag(sort(v))(range(0, 4)), {5, -1, 2, 2}));
  EXPECT_TRUE(holds(unique_counts(v).counts, {1, 1, 2, 1, 1}));
  EXPECT_TRUE(holds(searchsorted(sort(v), v), {5, 2, 4, 1, 0, 2}));
  EXPECT_TRUE(holds(isin(vector<z>{z(1, -1), z(1, 0), z(9, 9)}, v), {1, 0, 0}));
  EXPECT_EQ(unique_values(vector<z>(0)).size(), 0);
}

TEST(Statistics, KeepTheDigitsThatTheirResultsHave) {
  const vector<float> x{1, 2, 4}, y{1, 4, 2};
  for (const float scale : {1e-25F, 1e20F})
    EXPECT_TRUE(near(values(corrcoef(scale * x, y)), {1, 1.0 / 7, 1.0 / 7, 1}, 1e-5));
  const vector<std::int64_t> times = arange(3) + 1'700'000'000;
  EXPECT_TRUE(holds(interp(vector<float>{1.7e9F}, times, cast<double>(x)), {1}));
}

TEST(Joins, OfThousandsOfParts) {
  if (runs_kernels() && !has_real_gpu()) GTEST_SKIP() << "too slow to emulate";
  const matrix<int> a = reshape(arange<int>(6000), {2000, 3});
  const auto rows = unstack(a, axis(0));
  EXPECT_TRUE(holds(stack(rows, axis(1)), values(a.t())));
  EXPECT_TRUE(holds(concat(rows, axis(0)), values(a)));
}

TEST(Integers, OfEveryWidthMultiply) {
  const matrix<std::int16_t> shorts = full<std::int16_t>({40, 40}, -300);
  const matrix<std::uint32_t> words = full<std::uint32_t>({40, 40}, 70000);
  const matrix<std::uint64_t> longs = eye<std::uint64_t>(40) << 63;
  EXPECT_TRUE(is_filled_with(shorts * shorts, 40 * 90000));
  EXPECT_TRUE(is_filled_with(words * words, 40 * 4.9e9));
  EXPECT_EQ(max(longs * cast<std::uint64_t>(shorts < 0)).item(), std::uint64_t{1} << 63);
  EXPECT_EQ(text_of(longs(0, 0)), "9223372036854775808");
  // A size_t on the host is a number like any other.
  static_assert(std::is_same_v<decltype(where(shorts > 0, 1UL, 2))::value_type, index_t>);
  EXPECT_TRUE(all_of(shorts < std::size_t{5}));
}

TEST(Integers, ShiftEveryBitOut) {
  const vector<int> counts{-1, 31, 32};
  EXPECT_TRUE(holds(1 << counts, {0, -0x1p31, 0}));
  EXPECT_TRUE(holds(-5 >> counts, {-1, -1, -1}));
  vector<std::uint16_t> bits{0x8001};
  bits <<= 15;
  bits ^= ~bits >> 14;
  EXPECT_TRUE(holds(bits | 6, {0x8007}));
}

TEST(Reshape, CanBeWritten) {
  vector<int> x(6);
  auto table = reshape(x, {2, -1});
  table = as_col(vector<int>{1, 2});
  table.col(end - 1) += 10;
  reshape(table, {3, 2})(0) = 7;
  EXPECT_TRUE(holds(x, {7, 7, 11, 2, 2, 12}));
  EXPECT_TRUE(holds(table.t(), {7, 2, 7, 2, 11, 12}));
  EXPECT_EQ((matrix_view<int>(table).data()), x.data());
}

TEST(Reshape, OfATransposeCanOnlyBeRead) {
  matrix<int> a{{1, 2}, {3, 4}};
  EXPECT_TRUE(holds(reshape(a.t(), {4})(range(1, end)), {3, 2, 4}));
  EXPECT_TRUE(throws<argument_error>([&] { reshape(a.t(), {4}) = 0; }, {"can only be read"}));
  EXPECT_TRUE(holds(a, {1, 2, 3, 4}));
}

TEST(Spellings, ThatPeopleTry) {
  matrix<float> a{{1, 5}, {3, 2}};
  vector<float> x{0.5, 2, 1};
  EXPECT_TRUE(holds(a.row(end - 1), {3, 2}));
  EXPECT_TRUE(holds(a(0), {1, 5}));
  EXPECT_EQ(x(argmax(x)).item(), 2);
  EXPECT_EQ(zeros<float>(3, 4).shape(), (std::array<index_t, 2>{3, 4}));
  EXPECT_TRUE(holds((x > 0) & (x < 1), {1, 0, 0}));
  EXPECT_TRUE(same(values(softmax(x)), values(softmax(x, axis(-1)))));
  const auto [least, place] = eval(results(min(x), argmin(x)));
  EXPECT_EQ(least.item() + float(place.item()), 0.5);
  x(argmax(x)) = 0;
  EXPECT_TRUE(holds(x, {0.5, 0, 1}));
  const auto [across, down] = meshgrid(arange(1, 4), vector<float>{8, 9});
  EXPECT_TRUE(holds(10 * down + across, {81, 82, 83, 91, 92, 93}));
  EXPECT_TRUE(holds(std::get<0>(meshgrid(indexing::ij, x, a(0))), {0.5, 0.5, 0, 0, 1, 1}));
  EXPECT_TRUE(holds(std::get<1>(broadcast_arrays(a, a(1))), {3, 2, 3, 2}));
  EXPECT_TRUE(holds(squeeze(a(range(1, 2)), axis(0)), {3, 2}));
}

TEST(Arange, HasNumpysValues) {
  EXPECT_TRUE(holds(arange(10, 0, -3), {10, 7, 4, 1}));
  EXPECT_TRUE(holds(arange<float>(2, 2), {}));
  EXPECT_TRUE(holds(arange(1, 1.3, 0.1), {1, 1.1, 1.2000000000000002, 1.3000000000000003}));
  constexpr index_t most = std::numeric_limits<index_t>::max();
  EXPECT_TRUE(holds(arange(-most, most, most) / most, {-1, 0}));
  EXPECT_TRUE(throws<argument_error>([] { arange(0, 5, 0); }, {"step is 0"}));
  EXPECT_TRUE(throws<argument_error>([] { arange<std::uint8_t>(250, 260); }, {"259", "uint8"}));
  EXPECT_TRUE(throws<shape_error>([] { arange(0.0, 1e300, 1e-300); }, {"too large"}));
}

TEST(Permutation, HasEachNumberOnce) {
  rng random(3);
  const vector<index_t> first = random.permutation(1000), second = random.permutation(1000);
  EXPECT_TRUE(all_of(sort(first) == arange<index_t>(1000)));
  EXPECT_LT(count_nonzero(first == second).item(), 10);
}

TEST(Scatters, KeepTheLastOrTheExtreme) {
  constexpr index_t count = 3000;
  const vector<int> places = mod(arange<int>(count) * 7, 5);
  const vector<double> terms = arange<double>(count);
  vector<double> last(6), most(6), least = full<double>({6}, 1e9);
  put(last, places, terms);
  scatter_max(most, places, terms);
  scatter_min(least, places, terms);
  EXPECT_TRUE(holds(last, {2995, 2998, 2996, 2999, 2997, 0}));
  EXPECT_TRUE(holds(most, values(last)));
  EXPECT_TRUE(holds(least, {0, 3, 1, 4, 2, 1e9}));
  EXPECT_TRUE(holds(bincount(places, 6), {600, 600, 600, 600, 600, 0}));
}

TEST(Scatters, GiveZerosAndNanTheSameBitsInAnyOrder) {
  vector<bfloat16> most = full<bfloat16>({3}, bfloat16(-1));
  scatter_max(most, vector<int>{0, 0, 1, 1, 2, 2}, vector<double>{-0.0, 0, 0, -0.0, nan, 1});
  EXPECT_TRUE(holds(most, {0, 0, nan}));
  EXPECT_FALSE(any_of(signbit(most)));
}

TEST(Scatters, CompactAMask) {
  const vector<float> x = arange<float>(5000);
  EXPECT_TRUE(holds(extract(mod(x, 1000) == 7, cast<float16>(x / 1000 > 2)), {0, 0, 1, 1, 1}));
}

template <class T>
void check_scans(index_t rows, index_t cols, int along) {
  const matrix<int> numbers = counting<int>(rows, cols);
  const matrix<T> signs = where(mod(numbers, 11) < 4, -1, 1), addends = mod(numbers, 7);
  std::vector<double> products = values(signs), sums = values(addends);
  const std::vector<double> each = products;
  const index_t stride = along == 0 ? cols : 1;
  for (index_t i = 0; i < rows * cols; ++i) {
    if ((along == 0 ? i / cols : i % cols) == 0) continue;
    products[i] *= products[i - stride];
    sums[i] += each[i] * sums[i - stride];
  }
  EXPECT_TRUE(holds(cumprod(signs, axis(along)), products));
  EXPECT_TRUE(holds(recurrence(signs, addends, axis(along)), sums));
}

TEST(Scans, MultiplyAndRecurAlongLongLines) {
  check_scans<float>(2, 70001, 1);
  check_scans<double>(9001, 6, 0);
}

TEST(Scans, MultiplyAndRecurAlongShortRows) { check_scans<float>(1 << 16, 5, 1); }

TEST(Scans, LeaveAZeroAloneWhereFactorsOverflow) {
  const vector<float> factors{1e30, 1e30, 1e30, 2, nan};
  EXPECT_TRUE(holds(recurrence(factors, vector<float>{0, 0, 1, 1, 1}), {0, 0, 1, 3, nan}));
}

TEST(Vocabulary, FusesWithItsNeighbours) {
  const matrix<float> a(512, 512);
  const vector<float> knots(100);
  const auto steps = [](const auto& formula) { return explain(formula, target("sm_90")).steps(); };
  EXPECT_EQ(steps(exp(diff(pad(2 * a, 1, pad_mode::reflect)))), 1U);
  EXPECT_EQ(steps(sum(interp(a + 1, knots, knots))), 1U);
  EXPECT_EQ(steps(tril(stack(a, a.t(), -a, axis(0)))), 1U);
  EXPECT_EQ(steps(nanmean(a, axis(1))), 1U);
  EXPECT_EQ(steps(relu(convolve(a, a.block(0, 0, 3, 3), convolve_mode::valid))), 1U);
  EXPECT_EQ(steps(results(quantile(a, 0.1, axis(1)), quantile(a, 0.9, axis(1)))), 2U);
}

TEST(Vocabulary, NamesABadArgument) {
  matrix<float> a(3, 4);
  const vector<float> x(5);
  EXPECT_TRUE(throws<argument_error>([&] { sum(a, axes(1, -1)); }, {"(1, -1)", "axis 1 twice"}));
  EXPECT_TRUE(throws<argument_error>([&] { diff(a, axis(-3)); }, {"no axis -3"}));
  EXPECT_TRUE(throws<argument_error>([&] { topk(a, 5); }, {"k is 5", "0 to 4"}));
  EXPECT_TRUE(throws<argument_error>([&] { quantile(a, 90); }, {"90", "0 to 1"}));
  EXPECT_TRUE(throws<argument_error>([&] { pad(a, {1, -2}); }, {"-2"}));
  EXPECT_TRUE(throws<argument_error>([&] { repeat(x, cast<int>(x) - 4); }, {"-4"}));
  EXPECT_TRUE(throws<argument_error>([&] { histogram(a, 4, 2, 1); }, {"from 2 to 1"}));
  EXPECT_TRUE(throws<shape_error>([&] { squeeze(a, axis(0)); }, {"extent 3"}));
  EXPECT_TRUE(throws<shape_error>([&] { broadcast_to(a, {1, 4}); }, {"3x4 to 1x4"}));
  EXPECT_TRUE(throws<shape_error>([&] { stack(a, a.t(), axis(0)); }, {"3x4 and 4x3"}));
  EXPECT_TRUE(throws<shape_error>([&] { extract(x > 0, a); }, {"mask is 5", "3x4"}));
  EXPECT_TRUE(throws<shape_error>([&] { cross(a, a); }, {"3 elements"}));
  EXPECT_TRUE(throws<shape_error>([&] { tile(a, index_t{1} << 62); }, {"too large"}));
  EXPECT_TRUE(throws<argument_error>([&] { values(bincount(vector<int>{9}, 4)); }, {"index 9"}));
  EXPECT_TRUE(throws<argument_error>(
      [&] {
        put(a, vector<int>{1, 3}, as_col(vector<float>{1, 2}));
        synchronize();
      },
      {"index 3"}));
  EXPECT_TRUE(holds(a.col(0), {0, 1, 0}));
}

TEST(Batches, NameTheirSingularMatrix) {
  for (const index_t order : {3, 70}) {
    tensor<double, 4> a = broadcast_to(eye<double>(order), {2, 3, order, order});
    a(1, 2, 1, 1) = 0;
    EXPECT_TRUE(throws<numerical_error>([&] { inv(a); }, {"matrix (1, 2)", "singular", "pivot 1"}));
    EXPECT_TRUE(throws<numerical_error>([&] { cholesky(a); }, {"matrix (1, 2)", "pivot 1"}));
    EXPECT_TRUE(holds(det(a), {1, 1, 1, 1, 1, 0}));
    EXPECT_TRUE(holds(slogdet(a).logabsdet(1), {0, 0, -infinity}));
    EXPECT_TRUE(throws<shape_error>([&] { solve(a, matrix<double>(2, order)); }, {"expand_dims"}));
  }
}

TEST(Determinants, DoNotOverflowOnTheWay) {
  const vector<double> diagonal{1e200, -1e200, 1e-150, 1e-150};
  EXPECT_TRUE(near(values(det(diag(diagonal))), {-1e100}, 1e-12));
}

TEST(Explain, DescribesStatements) {
  matrix<float> a(4, 4);
  const vector<int> rows{1, 1};
  const plan_report report = explain([&] {
    a.row(0) = 2 * a.row(1);
    scatter_add(a, rows, 1);
  });
  EXPECT_EQ(report.steps(), 2U);
  EXPECT_NE(text_of(report).find("scatter on 8 elements"), std::string::npos);
  const captured_step step = capture([&] { a += 1; });
  EXPECT_NE(explain(step, target("sm_80")).source().find("math::add"), std::string::npos);
  EXPECT_TRUE(is_filled_with(a, 0));
}

}  // namespace
}  // namespace gx::testing
