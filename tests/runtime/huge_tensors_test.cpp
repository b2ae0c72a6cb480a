// Each kernel family on tensors whose offsets need more than 32 bits.
#include "support/support.hpp"

namespace gx::testing {
namespace {

// Each has more than 2^32 elements, and its answer depends on the last ones.
class HugeTensors : public ::testing::Test {
 protected:
  static constexpr index_t side = (1 << 16) + 128;

  void SetUp() override {
    if (!has_real_gpu()) GTEST_SKIP() << "needs a GPU";
    if (std::getenv("GX_TEST_FILL_GPU") == nullptr)
      GTEST_SKIP() << "needs GX_TEST_FILL_GPU=1 and 70 GB";
  }

  template <class T>
  static matrix<T> last_is(int value) {
    matrix<T> result(side, side);
    result(end - 1, end - 1) = value;
    return result;
  }

  // Whether only the last element is not zero.
  template <expression E>
  static void expect_last(const E& result, double value) {
    const auto flat = cast<double>(reshape(result, {-1}));
    EXPECT_EQ(flat(end - 1).item(), value);
    EXPECT_EQ(sum(abs(flat)).item(), value);
  }
};

TEST_F(HugeTensors, Rearranged) {
  const matrix<std::int8_t> a = last_is<std::int8_t>(3);
  expect_last(eval(a + a.t()), 6);
  expect_last(eval(take(a, arange<index_t>(side), axis(0))), 3);
}

TEST_F(HugeTensors, Reduced) {
  const matrix<float16> a = last_is<float16>(3);
  for (const int along : {0, 1}) {
    expect_last(eval(sum(a, axis(along))), 3);
    expect_last(eval(a % max(a, axis(along), keepdims)), 9);
    expect_last(eval(cumsum(a, axis(along))), 3);
  }
  expect_last(eval(cumsum(a)), 3);
}

TEST_F(HugeTensors, AsOperandsOfProducts) {
  const auto check = [](const auto& a) {
    using T = typename std::decay_t<decltype(a)>::value_type;
    matrix<T> b(side, 16);
    b(end - 1, end - 1) = 2;
    expect_last(eval(a * b), 6);
    expect_last(eval(b.t() * a), 6);
    expect_last(eval(a * b.col(15)), 6);
  };
  check(last_is<bfloat16>(3));
  check(last_is<std::int8_t>(3));
  check(last_is<float>(3));
  check(last_is<double>(3));
}

TEST_F(HugeTensors, AsResultsOfProducts) {
  const auto check = []<class T>(T two) {
    matrix<T> b(side, 64);
    b(end - 1, end - 1) = two;
    expect_last(eval(b * b.t()), 4);
    EXPECT_EQ(argmax(b * b.t()).item(), side * side - 1);
  };
  check(bfloat16(2));
  check(2.0F);
  check(2.0);
}

TEST_F(HugeTensors, InBatches) {
  tensor<float16, 3> a((index_t{1} << 28) + 5, 4, 4);
  a(end - 1, end - 1, end - 1) = 3;
  expect_last(eval(a * a), 9);
}

TEST_F(HugeTensors, Structured) {
  matrix<float> a = last_is<float>(2);
  matrix<float> b(side, 16);
  b(end - 1, end - 1) = 4;
  expect_last(eval(symmetric(a, lower) * b.col(15)), 8);
  expect_last(eval(triangular(a, lower) * b), 8);
  a.diagonal() = 2;
  expect_last(eval(solve(triangular(a, lower), b.col(15))), 2);
  expect_last(eval(solve(triangular(a, upper), b)), 2);
}

TEST_F(HugeTensors, BesideASparseMatrix) {
  const std::vector<int> place{side - 1};
  const auto s = csr_matrix<float>::from_triplets(side, side, place, place, std::vector{2.0F});
  expect_last(eval(s * last_is<float>(3)), 6);
}

TEST_F(HugeTensors, InShortRows) {
  const matrix<float16> a = last_is<float16>(3);
  const auto points = reshape(a, {-1, 3});
  expect_last(eval(sum(points, axis(1))), 3);
  expect_last(eval(cumsum(points, axis(1))), 3);
  expect_last(eval(points % max(points, axis(1), keepdims)), 9);
  expect_last(eval(concat(zeros<float16>({points.rows(), 1}), points, axis(1))), 3);
}

TEST_F(HugeTensors, InPieces) {
  const matrix<std::int8_t> a = last_is<std::int8_t>(3);
  expect_last(eval(concat(a(range(0, 100)), 2 * a(range(100, end)), axis(0))), 6);
  expect_last(eval(roll(flip(a, axis(1)), -1, axis(1))), 3);
}

TEST_F(HugeTensors, ThatCross) {
  const matrix<std::int8_t> a = last_is<std::int8_t>(3);
  expect_last(eval(sum(a + a.t(), axis(1))), 6);
  expect_last(eval(take(a.t(), arange<index_t>(side), axis(0))), 3);
}

TEST_F(HugeTensors, InWindows) {
  const matrix<float16> a = last_is<float16>(3);
  const range before(0, end - 2), inner(1, end - 1), after(2, end);
  expect_last(eval(a(before, inner) + a(inner, before) + a(inner, inner) + a(after, after)), 3);
  expect_last(eval(max(sliding_window(a, 8, axis(1)), axis(2))), 3);
}

TEST_F(HugeTensors, AsResultsOfReducedBroadcasts) {
  matrix<float16> b(side, 8);
  b(end - 1, end - 1) = 2;
  expect_last(eval(max(minimum(expand_dims(b, axis(1)), b), axis(2))), 2);
}

TEST_F(HugeTensors, Sorted) {
  const matrix<std::int8_t> a = last_is<std::int8_t>(3);
  for (const index_t length : {index_t{128}, side})
    expect_last(eval(sort(flip(reshape(a, {-1, length}), axis(1)), axis(1))), 3);
  const auto [values, places] = eval(topk(a, 1, axis(1)));
  expect_last(values, 3);
  expect_last(places, side - 1);
}

TEST_F(HugeTensors, SelectedAndCounted) {
  const matrix<std::int8_t> a = last_is<std::int8_t>(3);
  EXPECT_TRUE(holds(extract(a > 0, a), {3}));
  EXPECT_TRUE(holds(nonzero(reshape(a, {-1}) > 0)[0], {side * side - 1}));
  EXPECT_TRUE(holds(bincount(reshape(a, {-1}), 4), {side * side - 1, 0, 0, 1}));
}

TEST_F(HugeTensors, AsDestinationsOfScatters) {
  matrix<float> a(side, side);
  const vector<index_t> rows{side - 1, side - 1};
  matrix<float> terms(2, side);
  terms.col(end - 1) = 2;
  scatter_add(a, rows, terms, axis(0));
  scatter_add(a, rows, terms, axis(0), any_order);
  expect_last(a, 8);
}

TEST_F(HugeTensors, InATimeLoop) {
  matrix<float16> a = last_is<float16>(3);
  const range earlier(0, end - 1), later(1, end);
  const auto loop = [&] {
    for (int round = 0; round < 10; ++round)
      a(later, later) = 2 * a(later, later) + a(earlier, later) + a(later, earlier);
  };
  EXPECT_NE(text_of(explain(loop)).find("sweep of"), std::string::npos);
  fuse(loop);
  expect_last(a, 3 << 10);
}

TEST_F(HugeTensors, InAttention) {
  constexpr index_t tokens = 128;
  tensor<bfloat16, 3> values((index_t{1} << 19) + 1, tokens, 64);
  values(end - 1, end - 1, end - 1) = tokens;
  const auto queries = values(all, all, range(0, 32));  // zeros, so all the weights are equal
  const tensor<bfloat16, 3> means = softmax(queries * queries.t(), axis(-1)) * values;
  EXPECT_EQ(means(end - 1, end - 1, end - 1).item(), bfloat16(1));
  EXPECT_EQ(sum(abs(cast<double>(means))).item(), tokens);
}

TEST_F(HugeTensors, Eliminated) {
  tensor<float16, 3> a((index_t{1} << 28) + 5, 4, 4);
  a(end - 1, end - 1, end - 1) = 3;
  expect_last(eval(det(a + eye<float16>(4)) - 1), 3);
}

}  // namespace
}  // namespace gx::testing
