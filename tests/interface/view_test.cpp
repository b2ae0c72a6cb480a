// Slices, rearrangements and wrapped memory.
#include "support/support.hpp"

namespace gx::testing {
namespace {

// Slices of a formula must agree with views of its value.
template <class E>
void check_slices(const E& a) {
  EXPECT_TRUE(holds(a.row(1), {4, 5, 6, 7}));
  EXPECT_TRUE(holds(a.col(2), {2, 6, 10}));
  EXPECT_TRUE(holds(a.diagonal(), {0, 5, 10}));
  EXPECT_TRUE(holds(a.diagonal(2), {2, 7}));
  EXPECT_TRUE(holds(a.diagonal(-1), {4, 9}));
  EXPECT_TRUE(holds(a.block(1, 1, 2, 2).t(), {5, 9, 6, 10}));
  EXPECT_TRUE(holds(a(range(0, end, 2), range(1, end - 1)), {1, 2, 9, 10}));
  EXPECT_TRUE(holds(a(end - 2 + 1, range(3, 0, -2)), {11, 9}));
  EXPECT_TRUE(holds(flip(a, axis(0)).col(0), {8, 4, 0}));
  EXPECT_TRUE(holds(reshape(a.t(), {2, -1}).row(1), {2, 6, 10, 3, 7, 11}));
  EXPECT_TRUE(holds(reshape(a, {2, 3, 2})(1, all, 0), {6, 8, 10}));
  EXPECT_EQ(a(range(2, 2), all).size(), 0);
  EXPECT_EQ(a(all, range(4, 4)).to_host().size(), 0U);
  EXPECT_EQ(expand_dims(a, axis(1)).extent(1), 1);
  EXPECT_EQ(a(2, 1).item(), 9);
}

TEST(View, SlicesOfTensors) { check_slices(counting<float>(3, 4)); }
TEST(View, SlicesOfFormulas) {
  check_slices(expr(4 * as_col(arange<float>(3)) + vector<float>{0, 1, 2, 3}));
}
TEST(View, SlicesOfProducts) { check_slices(expr(eval(eye<float>(3)) * counting<float>(3, 4))); }

TEST(View, BadSubscriptsNameTheValueAndTheShape) {
  const matrix<float> a(3, 4);
  EXPECT_TRUE(throws<argument_error>([&] { a.row(3); }, {"index 3", "3x4"}));
  EXPECT_TRUE(throws<argument_error>([&] { a(-1, 0); }, {"index -1"}));
  EXPECT_TRUE(throws<argument_error>([&] { (a + 1)(all, range(0, 5)); }, {"[0, 5)", "axis 1"}));
  EXPECT_TRUE(throws<argument_error>([&] { a(range(end - 4, end), all); }, {"[-1, 3)"}));
  EXPECT_TRUE(throws<argument_error>([&] { a(range(3, 0, -1), all); }));
  EXPECT_TRUE(throws<argument_error>([&] { a(range(0, 2, 0), all); }, {"step"}));
  EXPECT_TRUE(throws<argument_error>([&] { a.block(2, 2, 2, 2); }, {"2x2", "3x4"}));
  EXPECT_TRUE(throws<argument_error>([&] { a.diagonal(5); }, {"diagonal 5"}));
  EXPECT_TRUE(throws<argument_error>([&] { permute(a, 1, 1); }, {"twice"}));
  EXPECT_TRUE(throws<argument_error>([&] { flip(a, axis(2)); }, {"axis 2"}));
  EXPECT_TRUE(throws<shape_error>([&] { reshape(a, {5, -1}); }, {"3x4", "12"}));
}

TEST(View, AssignmentWritesElementsAndBroadcasts) {
  matrix<int> a(3, 2);
  const matrix<int> b = counting<int>(2, 2);
  a.row(0) = b.row(1);
  auto rest = a(range(1, end), all);
  rest = b.row(0) + 10;
  a.col(1)(range(2, 3)) = 7;
  EXPECT_TRUE(holds(a, {2, 3, 10, 11, 10, 7}));
  rest.assign(b);
  transpose(a).row(0).fill(-1);
  EXPECT_TRUE(holds(a, {-1, 3, -1, 1, -1, 3}));
  EXPECT_TRUE(throws<shape_error>([&] { a.col(0) = b.row(0); }, {"broadcast 2", "3"}));
}

TEST(View, KeepsItsStorageAlive) {
  const auto row = counting<float>(2, 2).row(1);
  const matrix<float> other(2, 2);
  EXPECT_TRUE(holds(row, {2, 3}));
}

TEST(View, ConstnessFollowsTheTensor) {
  matrix<float> a(1, 1);
  static_assert(std::is_same_v<decltype(a.row(0)), vector_view<float>>);
  static_assert(std::is_same_v<decltype(std::as_const(a).row(0)), vector_view<const float>>);
  static_assert(std::is_convertible_v<matrix_view<float>, matrix_view<const float>>);
  static_assert(!std::is_convertible_v<const matrix<float>&, matrix_view<float>>);
  static_assert(!std::is_swappable_v<matrix_view<float>>);
  EXPECT_EQ(matrix_view<const float>(a).data(), a.data());
}

TEST(View, AdjointConjugatesAndTransposeDoesNot) {
  using z = std::complex<double>;
  const matrix<z> a{{z(1, 2), z(3, 4)}};
  EXPECT_EQ(adjoint(a)(1, 0).item(), z(3, -4));
  EXPECT_EQ(transpose(a)(1, 0).item(), z(3, 4));
}

TEST(Wrap, ReadsAndWritesTheCallersMemory) {
  vector<float> memory = arange<float>(12);
  float* const pointer = memory.data();
  EXPECT_TRUE(holds(wrap(pointer, 2, 2, row_major), {0, 1, 2, 3}));
  EXPECT_TRUE(holds(wrap(std::as_const(memory).data(), 2, 2, col_major, 5), {0, 5, 1, 6}));
  EXPECT_TRUE(holds(wrap(pointer + 4, {2, 2}, {0, -3}), {4, 1, 4, 1}));
  wrap(pointer + 10, 2) = 0;
  EXPECT_TRUE(holds(memory(range(9, end)), {9, 0, 0}));
}

TEST(Wrap, RefusesWhatCannotBeRight) {
  vector<float> memory(12);
  EXPECT_TRUE(throws<argument_error>([&] { wrap(memory.data(), 3, 4, row_major, 3); },
                                     {"3", "at least 4"}));
  EXPECT_TRUE(throws<argument_error>([] { wrap(static_cast<float*>(nullptr), 3); }, {"null"}));
  EXPECT_TRUE(
      throws<argument_error>([&] { wrap(memory.data(), {4}, {index_t{1} << 62}); }, {"strides"}));
  EXPECT_TRUE(throws<argument_error>([&] { wrap(memory.data(), {3, 4}, {0, 1}) = 1; }, {"(0, 1)"}));
  EXPECT_TRUE(throws<argument_error>(
      [&] {
        wrap(memory.data(), {3, 4}, {2, 1}) = 1;
      },
      {"overlap"}));
  EXPECT_TRUE(is_filled_with(memory, 0));
}

TEST(Wrap, RefusesMemoryThatTheDeviceCannotReach) {
  if (!has_real_gpu()) GTEST_SKIP() << "needs a GPU";
  std::vector<float> on_host(4);
  vector<float> on_gpu(4);
  EXPECT_TRUE(throws<argument_error>([&] { wrap(on_host.data(), 4); }, {"cannot reach"}));
  const context_scope scope(context::host());
  EXPECT_TRUE(throws<argument_error>([&] { wrap(on_gpu.data(), 4); }, {"cannot reach"}));
}

}  // namespace
}  // namespace gx::testing
