// Making, copying, assigning and reading tensors.
#include <list>

#include "support/support.hpp"

namespace gx::testing {
namespace {

TEST(Tensor, IsZeroFilledAndRowMajorUnlessToldOtherwise) {
  const matrix<float> a(2, std::size_t{3});
  EXPECT_TRUE(is_filled_with(a, 0));
  EXPECT_EQ((std::array{a.rows(), a.cols(), a.size(), a.stride(0), a.stride(1)}),
            (std::array<index_t, 5>{2, 3, 6, 3, 1}));
  const tensor<double, 3> b(2, 3, 4, col_major);
  EXPECT_EQ((std::array{b.stride(0), b.stride(1), b.stride(2)}), (std::array<index_t, 3>{1, 2, 6}));
  EXPECT_EQ(scalar<double>().item(), 0);
  EXPECT_EQ(matrix<float>().size(), 0);

  reset_stats();
  const matrix<float> c(2, 3, uninitialized, col_major);
  EXPECT_EQ(stats().launches, 0);
  EXPECT_EQ(c.stride(1), 2);
}

TEST(Tensor, ComesFromLiteralsAndHostRanges) {
  EXPECT_TRUE(holds(matrix<float>{{1, 2}, {3, 4}}, {1, 2, 3, 4}));
  EXPECT_EQ((matrix<float16>{{1}, {2}}.rows()), 2);
  EXPECT_TRUE(holds(vector<int>{7}, {7}));
  EXPECT_TRUE(holds(vector<bool>(std::vector{true, false}), {1, 0}));
  EXPECT_TRUE(holds(vector<double>(std::list{1, 2}), {1, 2}));
  EXPECT_TRUE(holds(matrix<float>(2, 2, std::array{1.0, 2.0, 3.0, 4.0}, col_major), {1, 2, 3, 4}));
  EXPECT_TRUE(holds(tensor<int, 3>{{{1, 2}}, {{3, 4}}}, {1, 2, 3, 4}));
  EXPECT_EQ(scalar<double>(1.5).item(), 1.5);
}

TEST(Tensor, FunctionsCanBeOverloadedOnItsRank) {
  struct {
    int operator()(const vector<float>& /*x*/) const { return 1; }
    int operator()(const matrix<float>& /*a*/) const { return 2; }
  } rank_taken;
  const matrix<float> a(2, 2);
  EXPECT_EQ(rank_taken(a.row(0) + 1), 1);
  EXPECT_EQ(rank_taken(a + 1), 2);
  static_assert(!std::is_constructible_v<vector<float>, decltype(a + 1)>);
}

TEST(Tensor, RefusesBadShapes) {
  EXPECT_TRUE(throws<shape_error>([] { matrix<float>(2, -3); }, {"2x-3"}));
  EXPECT_TRUE(throws<shape_error>([] { matrix<float>(index_t{1} << 40, index_t{1} << 40); },
                                  {"too large"}));
  EXPECT_TRUE(throws<shape_error>([] { matrix<float>{{1, 2}, {3}}; }, {"2 and 1"}));
  EXPECT_TRUE(
      throws<shape_error>([] { matrix<float>(2, 2, std::vector<float>(3)); }, {"2x2", "3"}));
  EXPECT_TRUE(throws<shape_error>([] { vector<float>(2).item(); }, {"2 elements"}));
  EXPECT_TRUE(throws<argument_error>([] { matrix<float>(2, 2).extent(2); }, {"axis 2", "0 to 1"}));
}

TEST(Tensor, CopiesAreDeepAndKeepTheLayout) {
  matrix<float> a(2, 2, std::vector<float>{1, 2, 3, 4}, col_major);
  const matrix<float> b = a;
  a.fill(0);
  EXPECT_TRUE(holds(b, {1, 2, 3, 4}));
  EXPECT_EQ(b.stride(0), 1);
}

TEST(Tensor, MoveAndSwapTransferTheStorageAndViewsFollow) {
  vector<int> a{1, 2}, b{3};
  const vector_view<int> of_a = a;
  std::swap(a, b);
  b += 10;
  EXPECT_TRUE(holds(of_a, {11, 12}));
  const vector<int> c = std::move(b);
  EXPECT_EQ(c.data(), of_a.data());
  b = a;
  EXPECT_TRUE(holds(b, {3}));
}

TEST(Tensor, TheSameShapeKeepsTheStorageAndAnotherReallocates) {
  matrix<float> a(2, 3, col_major);
  const float* const before = a.data();
  a = counting<float>(2, 3) + 1;
  EXPECT_EQ(a.data(), before);
  EXPECT_EQ(a.stride(0), 1);
  a = a.t();
  EXPECT_EQ(a.rows(), 3);
  EXPECT_TRUE(holds(a, {1, 4, 2, 5, 3, 6}));
}

TEST(Tensor, EmptyOnesWorkAndRunNothing) {
  reset_stats();
  matrix<float> a(0, 3);
  a = 2 * a + 1;
  const matrix<float> b = a.t();
  EXPECT_EQ(b.rows(), 3);
  EXPECT_TRUE(b.to_host().empty());
  EXPECT_EQ(stats().launches, 0);
}

TEST(Tensor, ElementsAreReadAndWrittenOneAtATime) {
  matrix<float> a(2, 2);
  a(0, 1) = 3;
  a(1, 0) = a(0, 1);
  a(end - 1, end - 1) += 4;
  const float x = a(1, 0);
  EXPECT_EQ(x, 3);
  EXPECT_EQ(std::sqrt(a(1, 1)), 2);
  EXPECT_TRUE(a(0, 1) < a(1, 1));
  EXPECT_TRUE(holds(a, {0, 3, 3, 4}));
}

TEST(Tensor, CopiesToAndFromTheHostInRowMajorOrder) {
  matrix<int> a(2, 3, col_major);
  a.copy_from(std::vector{1, 2, 3, 4, 5, 6});
  a.col(1).copy_from(std::array{8, 9});
  std::array<double, 6> out{};
  a.copy_to(out);
  EXPECT_EQ(out, (std::array<double, 6>{1, 8, 3, 4, 9, 6}));
}

TEST(Tensor, AHostIntegerThatDoesNotFitIsRefusedBothWays) {
  vector<int> x{1, 300};
  EXPECT_TRUE(throws<argument_error>([&] { x.copy_from(std::vector<std::size_t>{2, 1UL << 40}); }));
  EXPECT_TRUE(holds(x, {1, 300}));
  std::vector<std::uint8_t> bytes{7, 7};
  EXPECT_TRUE(throws<argument_error>([&] { x.copy_to(bytes); }, {"300"}));
  EXPECT_EQ(bytes, (std::vector<std::uint8_t>{7, 7}));
  std::vector<std::size_t> sizes(2);
  x.copy_to(sizes);
  EXPECT_EQ(sizes, (std::vector<std::size_t>{1, 300}));
}

TEST(Tensor, PrintsInBracketsAndAbridges) {
  EXPECT_EQ(text_of(matrix<float>{{1, 2.5}, {-3, 4}}), "[[  1, 2.5],\n [ -3,   4]]");
  EXPECT_EQ(text_of(vector<std::int8_t>{65, -1}), "[65, -1]");
  EXPECT_EQ(text_of(scalar<bfloat16>(0.5) + 1), "1.5");
  EXPECT_EQ(text_of(arange<int>(2000)), "[0, 1, 2, ..., 1997, 1998, 1999]");
  EXPECT_EQ(text_of(matrix<float>(0, 2)), "[]");
}

TEST(Tensor, CompoundAssignmentBroadcastsAndKeepsTheShape) {
  matrix<double> a{{1, 2}, {3, 4}};
  a += vector<double>{10, 20};
  a -= 1;
  a /= 2;
  a %= matrix<double>{{2, 2}, {1, 1}};
  EXPECT_TRUE(holds(a, {10, 21, 6, 11.5}));
  a *= matrix<double>{{0, 1}, {1, 0}};
  EXPECT_TRUE(holds(a, {21, 10, 11.5, 6}));
  EXPECT_TRUE(throws<shape_error>([&] { a *= matrix<double>(2, 1); }, {"2x1", "2x2"}));
  vector<double> v(2);
  EXPECT_TRUE(throws<shape_error>([&] { v += a; }, {"2x2"}));
}

TEST(Printing, ComputesOnlyWhatItShows) {
  reset_stats();
  const std::string text = text_of(eye<float>(100000));
  EXPECT_TRUE(text.starts_with("[[1, 0, 0, ..., 0, 0, 0],\n [0, 1, 0, ...")) << text;
  EXPECT_TRUE(text.ends_with("[0, 0, 0, ..., 0, 0, 1]]")) << text;
  const matrix<float> tall = ones<float>({100000, 2});
  EXPECT_TRUE(text_of(tall * tall.t()).ends_with("[2, 2, 2, ..., 2, 2, 2]]"));
  EXPECT_LT(stats().peak_bytes - stats().bytes_in_use, 10000);
  const auto formula = reshape(arange<int>(7 * 2 * 100), {7, 2, 100});
  EXPECT_EQ(text_of(formula), text_of(eval(formula)));
  EXPECT_TRUE(text_of(formula).ends_with("[1300, 1301, 1302, ..., 1397, 1398, 1399]]]"));
}

TEST(Sources, HaveNumPysValues) {
  EXPECT_EQ(linspace<double>(-1, 1, 21)(10).item(), 0);
  EXPECT_TRUE(holds(linspace<int>(-1, 1, 4), {-1, -1, 0, 1}));
  EXPECT_TRUE(holds(rng(1).uniform<float>({3}, 2, 2), {2, 2, 2}));
  EXPECT_EQ(rng(1).uniform<float16>({1}, 0.1, 0.1).item(), float16(0.1));
}

}  // namespace
}  // namespace gx::testing
