// Sparse products against plain loops, over the row lengths and block sizes that kernels treat
// differently. The numbers are small integers, so every sum is exact.
#include <numeric>
#include <random>

#include "support/support.hpp"

namespace gx::testing {
namespace {

using complex = std::complex<double>;

struct model {
  index_t block, rows, columns;
  std::vector<index_t> offsets{0}, indices;
  std::vector<complex> values;

  // `dense` has `width` columns.
  std::vector<complex> times(const std::vector<complex>& dense, index_t width,
                             bool is_adjoint) const {
    std::vector<complex> product((is_adjoint ? columns : rows) * width);
    const complex* value = values.data();
    for (index_t line = 0; line < rows / block; ++line) {
      for (index_t at = offsets[line] * block * block; at < offsets[line + 1] * block * block;
           ++at, ++value) {
        index_t row = line * block + at / block % block;
        index_t column = indices[at / (block * block)] * block + at % block;
        if (is_adjoint) std::swap(row, column);
        for (index_t j = 0; j < width; ++j)
          product[row * width + j] +=
              (is_adjoint ? std::conj(*value) : *value) * dense[column * width + j];
      }
    }
    return product;
  }
};

std::vector<complex> small_numbers(std::mt19937& random, index_t count, bool is_complex) {
  std::vector<complex> numbers(count);
  for (complex& number : numbers)
    number = complex(int(random() % 5) - 2, is_complex ? int(random() % 3) - 1 : 0);
  return numbers;
}

model with_lengths(const std::vector<index_t>& lengths, index_t block, index_t block_columns,
                   bool is_complex) {
  std::mt19937 random(lengths.size() + block);
  model made{block, std::ssize(lengths) * block, block_columns * block};
  for (const index_t length : lengths) {
    for (index_t i = 0; i < length; ++i) made.indices.push_back(index_t(random() % block_columns));
    made.offsets.push_back(std::ssize(made.indices));
  }
  made.values = small_numbers(random, made.offsets.back() * block * block, is_complex);
  return made;
}

// Runs of short and of empty rows, and every length around a whole number of pieces.
std::vector<index_t> uneven_lengths() {
  std::vector<index_t> lengths{0, 255, 256, 0, 257, 1, 511, 512, 513, 9000, 128, 128, 100, 100, 57};
  for (index_t i = 0; i < 150; ++i) lengths.push_back(i < 40 ? 0 : i < 80 ? 8 : i * 7 % 23);
  lengths.insert(lengths.end(), {300, 0});
  return lengths;
}

template <class T>
std::vector<T> as(const std::vector<complex>& numbers) {
  std::vector<T> converted(numbers.size());
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    if constexpr (std::is_floating_point_v<T>) {
      converted[i] = T(numbers[i].real());
    } else {
      converted[i] = T(numbers[i]);
    }
  }
  return converted;
}

template <class T, class Index>
void check(const std::vector<index_t>& lengths, index_t block, index_t block_columns,
           std::initializer_list<index_t> widths) {
  constexpr bool is_complex = !std::is_floating_point_v<T>;
  const model expected = with_lengths(lengths, block, block_columns, is_complex);
  const bsr_matrix<T, Index> stored(expected.rows, expected.columns, block, expected.offsets,
                                    expected.indices, as<T>(expected.values));
  std::mt19937 random(block);
  for (const bool is_adjoint : {false, true}) {
    const sparse_view<T> s = is_adjoint ? adjoint(stored) : sparse_view<T>(stored);
    for (const index_t width : widths) {
      SCOPED_TRACE(::testing::Message()
                   << "block " << block << ", width " << width << ", adjoint " << is_adjoint);
      const std::vector<complex> dense = small_numbers(random, s.cols() * width, is_complex);
      const std::vector<complex> product = expected.times(dense, width, is_adjoint);
      const matrix<T> x(s.cols(), width, as<T>(dense));
      matrix<T> guarded = full<T>({s.rows() + 2, width}, 77);
      scalar<double> total;
      tie(guarded(range(1, end - 1), all), total) = results(s * x, sum(cast<double>(real(s * x))));
      EXPECT_EQ(guarded(range(1, end - 1), all).to_host(), as<T>(product));
      EXPECT_EQ(guarded(range(0, end, s.rows() + 1), all).to_host(), std::vector<T>(2 * width, 77));
      EXPECT_EQ(total.item(), std::accumulate(product.begin(), product.end(), complex()).real());
    }
  }
}

TEST(SparseShapes, UnevenRows) { check<double, int>(uneven_lengths(), 1, 37, {1, 3}); }
TEST(SparseShapes, UnevenRowsOfFloats) {
  check<float, index_t>(uneven_lengths(), 1, 3000, {1, 40});
}
TEST(SparseShapes, UnevenRowsOfComplexNumbers) {
  check<complex, int>(uneven_lengths(), 1, 20, {1, 2});
  check<std::complex<float>, index_t>(uneven_lengths(), 2, 20, {1});
}
TEST(SparseShapes, UnevenRowsOfBlocks) { check<double, int>(uneven_lengths(), 3, 20, {1, 5}); }

class SparseBlocks : public ::testing::TestWithParam<int> {};

TEST_P(SparseBlocks, OfThisSize) {
  const std::vector<index_t> lengths = GetParam() > 32
                                           ? std::vector<index_t>{2, 0, 1}
                                           : std::vector<index_t>{7, 0, 1, 8, 9, 17, 3, 7, 7, 7, 2};
  check<double, int>(lengths, GetParam(), 5, {1, 2});
  check<float, int>(lengths, GetParam(), 5, {1});
}

INSTANTIATE_TEST_SUITE_P(All, SparseBlocks, ::testing::Values(2, 3, 4, 5, 6, 7, 8, 16, 17, 33, 300),
                         ::testing::PrintToStringParamName());

TEST(SparseShapes, MoreRowsThanBlocksInFlight) {
  if (!has_real_gpu()) GTEST_SKIP() << "needs a GPU";
  std::vector<index_t> lengths(2'500'001, 3);
  lengths[1234] = 1'000'000;
  check<double, int>(lengths, 1, 100'000, {1});
  lengths.resize(400'001);
  check<double, int>(lengths, 3, 100'000, {1});
}

TEST(SparseShapes, GiveTheSameBitsEveryTime) {
  const model pattern = with_lengths(uneven_lengths(), 1, 50, false);
  rng random(1);
  const csr_matrix<float> s(pattern.rows, pattern.columns, pattern.offsets, pattern.indices,
                            random.normal<float>({pattern.indices.size()}).to_host());
  const vector<float> x = random.normal<float>({pattern.columns});
  const std::vector<double> first = values(s.t() * (s * x));
  for (int run = 0; run < 5; ++run) EXPECT_TRUE(holds(s.t() * (s * x), first));
}

}  // namespace
}  // namespace gx::testing
