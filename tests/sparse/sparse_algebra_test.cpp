// Sums, products, scalings and assembly of sparse matrices, against the same on dense ones.
#include "support/support.hpp"

namespace gx::testing {
namespace {

// Small integers, so that every order of summation is exact.
matrix<double> mostly_zeros(unsigned seed, index_t rows, index_t cols) {
  rng random(seed);
  const matrix<double> chance = random.uniform<double>({rows, cols});
  return where(chance < 0.2, cast<double>(random.integers<int>({rows, cols}, 1, 9)), 0);
}

::testing::AssertionResult is_the_matrix(const sparse_view<double>& actual,
                                         const expr<double, 2>& expected) {
  return same(values(actual.to_dense()), values(expected));
}

TEST(SparseAlgebra, AddsAndMultipliesAnyShapes) {
  for (const auto& [m, k, n] :
       {std::array<index_t, 3>{12, 18, 6}, {1, 30, 1}, {30, 1, 30}, {0, 4, 5}, {4, 0, 5}}) {
    const matrix<double> a = mostly_zeros(1, m, k), b = mostly_zeros(2, m, k),
                         c = mostly_zeros(3, k, n);
    const csr_matrix<double> s(a), t(b), u(c);
    EXPECT_TRUE(is_the_matrix(s + t, a + b));
    EXPECT_TRUE(is_the_matrix(s - 2 * t, a - 2 * b));
    EXPECT_TRUE(is_the_matrix(s * u, a * c));
    EXPECT_TRUE(is_the_matrix(s.t() * t, a.t() * b));
    EXPECT_TRUE(is_the_matrix(s.t() + t.t(), (a + b).t()));
    EXPECT_TRUE(holds(sum(s, axis(1)), values(sum(a, axis(1)))));
    EXPECT_TRUE(holds(sum(s, axis(0)), values(sum(a, axis(0)))));
    EXPECT_EQ(sum(s).item(), sum(a).item());
  }
}

TEST(SparseAlgebra, TakesBlocksDuplicatesAndOtherTypes) {
  const matrix<double> a = mostly_zeros(1, 6, 6);
  const bsr_matrix<float> blocks(a, 3);
  const csr_matrix<double, std::int64_t> unsorted(6, 6, {0, 3, 3, 3, 3, 3, 4}, {5, 0, 5, 2},
                                                  {1.0, 2.0, 3.0, 4.0});
  const csr_matrix<double, std::int64_t> total = blocks.t() + unsorted;
  EXPECT_TRUE(is_the_matrix(total, a.t() + unsorted.to_dense()));
  EXPECT_TRUE(is_the_matrix(unsorted * blocks, unsorted.to_dense() * a));
  const csr_matrix<float> narrow = blocks + 0.5 * blocks;
  EXPECT_TRUE(holds(narrow.to_dense(), values(1.5 * a)));
  using z = std::complex<double>;
  const csr_matrix<z> turned = z(0, 1) * csr_matrix<double>(a);
  EXPECT_TRUE(holds(real((adjoint(turned) * turned).to_dense()), values(a.t() * a)));
  EXPECT_TRUE(holds(imag((turned + blocks).to_dense()), values(a)));
}

TEST(SparseAlgebra, SortsAndAddsUpRowsInAnyOrder) {
  if (runs_kernels() && !has_real_gpu()) GTEST_SKIP() << "too slow to emulate";
  constexpr index_t n = 300, each = 250;
  rng random(5);
  const vector<int> offsets = int{each} * arange<int>(n + 1);
  const vector<int> i = random.integers<int>({n * each}, 0, n), j = flip(i, axis(0));
  vector<double> v = cast<double>(random.integers<int>({n * each}, 1, 9));
  const auto s = csr_matrix<double>::wrap(n, n, offsets, i, v),
             t = csr_matrix<double>::wrap(n, n, offsets, j, v);
  const matrix<double> a = s.to_dense(), b = t.to_dense();
  csr_matrix<double> difference;
  fuse([&] { difference = s - 2 * t.t(); });
  EXPECT_TRUE(is_the_matrix(difference, a - 2 * b.t()));
  EXPECT_EQ(difference.nnz(), count_nonzero(a + b.t()).item());
  const csr_matrix<double> product = s * t;
  EXPECT_TRUE(is_the_matrix(product, a * b));
  EXPECT_TRUE(holds(product.columns(), values(mod(arange<int>(n * n), n))));
}

TEST(SparseAlgebra, ScalesWithoutANewPattern) {
  const matrix<double> a = mostly_zeros(1, 7, 9);
  const vector<double> v = arange<double>(7), w = arange<double>(1, 10);
  csr_matrix<double> s(a);
  const csr_matrix<double> scaled = diag(v) * s * diag(w);
  EXPECT_TRUE(is_the_matrix(scaled, diag(v) * a * diag(w)));
  EXPECT_EQ(scaled.nnz(), csr_matrix<double>(diag(v) * a * diag(w)).nnz());  // without zeros
  EXPECT_TRUE(is_the_matrix(csr_matrix<double>(diag(w) * s.t()), diag(w) * a.t()));
  EXPECT_TRUE(holds(diag(v) * s * w, values(mul(v, a * w))));
  EXPECT_TRUE(holds(matrix<double>(diag(v) * s + 1), values(diag(v) * a + 1)));
  EXPECT_TRUE(is_the_matrix(s * s.t() + diag(v), a * a.t() + diag(v)));
  s *= 4;
  s = s / 2;
  s -= -s;
  EXPECT_TRUE(is_the_matrix(s, 4 * a));
}

TEST(SparseAlgebra, ScalesAgainAndAgain) {
  const matrix<double> a = mostly_zeros(1, 7, 9), x = mostly_zeros(2, 9, 2);
  const vector<double> v = arange<double>(7), w = arange<double>(1, 10);
  const csr_matrix<double> s(a);
  const scalar<float> half = 0.5;
  using csr = csr_matrix<double>;
  EXPECT_TRUE(is_the_matrix(0.5 * s - 3 * s / half, -5.5 * a));
  EXPECT_TRUE(is_the_matrix((2 * s).t() * -(half * (4 * s)), -4 * a.t() * a));
  EXPECT_TRUE(is_the_matrix(csr(diag(v) * (2 * s) * (diag(w) / 2)), diag(v) * a * diag(w)));
  EXPECT_TRUE(is_the_matrix(s * s.t() - 2 * diag(v), a * a.t() - 2 * diag(v)));
  EXPECT_TRUE(is_the_matrix(csr(s.t() * diag(v) * s), a.t() * diag(v) * a));
  EXPECT_TRUE(holds(v * (2 * s), values(2 * v * a)));
  EXPECT_TRUE(holds(x.t() * (-(diag(v) * s) / 2).t(), values(-0.5 * (diag(v) * a * x).t())));
  EXPECT_TRUE(holds(sum(2 * s, axis(0)), values(sum(2 * a, axis(0)))));
  EXPECT_TRUE(holds(exp2(s.t() * diag(v > 3) * s), values(exp2(a.t() * diag(v > 3) * a))));
  csr turned = s.t();
  turned = turned.t();
  turned = diag(v) * turned;
  EXPECT_EQ(turned.nnz(), s.nnz());
  EXPECT_TRUE(is_the_matrix(turned, diag(v) * a));
}

TEST(SparseAlgebra, KeepsChainsSparse) {
  if (runs_kernels() && !has_real_gpu()) GTEST_SKIP() << "too slow to emulate";
  constexpr index_t n = 400'000;  // whose square no memory holds
  const vector<double> v = full<double>({n}, 2), x = ones<double>(n);
  const csr_matrix<double> s(3 * diag(x));
  EXPECT_TRUE(is_filled_with(s.t() * diag(v) * s * x, 18));
  EXPECT_TRUE(is_filled_with(0.5 * diag(v) * s * x, 3));
  EXPECT_TRUE(is_filled_with(x * -(diag(v) * s).t(), -6));
  EXPECT_TRUE(is_filled_with(sum(diag(v) * s, axis(1)), 6));
  EXPECT_EQ(sum(diag(v) * s).item(), 6 * n);
  EXPECT_TRUE(is_filled_with(csr_matrix<double>(2 * (s * diag(v) * s)).values(), 36));
}

TEST(SparseAlgebra, AssemblesFromTensorsAgainAndAgain) {
  const vector<int> i{3, 0, 3, 1, 0}, j{1, 2, 1, 0, 0};
  vector<double> parts{1, 2, 3, 4, 5}, y(4);
  auto k = csr_matrix<double>::from_triplets(4, 4, i, j, parts);
  EXPECT_TRUE(holds(k.row_offsets(), {0, 2, 3, 3, 4}));
  EXPECT_TRUE(holds(k.columns(), {0, 2, 0, 1}));
  EXPECT_TRUE(holds(k.values(), {5, 2, 4, 4}));
  EXPECT_TRUE(is_the_matrix(bsr_matrix<double>::from_triplets(4, 4, 2, i, j, parts), k.to_dense()));
  csr_matrix<double> doubled = k;
  const auto step = capture([&] {
    parts += 1;
    k.reassemble(parts);
    doubled = k + k;
    y = sum(doubled, axis(1));
  });
  step(2);
  EXPECT_TRUE(holds(y, {22, 12, 0, 16}));
}

TEST(SparseAlgebra, RefusesWhatDoesNotFit) {
  const vector<int> i{0, 1, 7};
  const vector<double> v{1, 2, 3};
  using csr = csr_matrix<double>;
  EXPECT_TRUE(throws<argument_error>([&] { csr::from_triplets(3, 9, i, i, v); },
                                     {"triplet 2", "(7, 7)", "3x9"}));
  EXPECT_TRUE(
      throws<shape_error>([&] { csr::from_triplets(9, 9, i, i, v(range(0, 2))); }, {"2 values"}));
  csr s = csr::from_triplets(8, 9, i, i, v);
  EXPECT_TRUE(throws<shape_error>([&] { s + s.t(); }, {"8x9", "9x8"}));
  EXPECT_TRUE(throws<shape_error>([&] { s* s; }, {"8x9"}));
  EXPECT_TRUE(
      throws<shape_error>([&] { s.reassemble(ones<double>(4)); }, {"4 values", "3 triplets"}));
  EXPECT_TRUE(throws<argument_error>([&] { csr(s.to_dense()).reassemble(v); }, {"from_triplets"}));
  EXPECT_TRUE(throws<argument_error>([&] { capture([&] { s* s.t(); }); }, {"capture"}));
}

TEST(SparseAlgebra, MultipliesInBatchesOfRows) {
  if (runs_kernels() && !has_real_gpu()) GTEST_SKIP() << "too slow to emulate";
  const matrix<double> a = mostly_zeros(1, 500, 500);
  const csr_matrix<double> s(a);
  EXPECT_TRUE(is_the_matrix(s * s, a * a));
}

}  // namespace
}  // namespace gx::testing
