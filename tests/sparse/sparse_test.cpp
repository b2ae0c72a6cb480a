// Making sparse matrices, and what their products mean in expressions.
#include "support/support.hpp"

namespace gx::testing {
namespace {

using csr = csr_matrix<double>;
using bsr = bsr_matrix<double>;
using complex = std::complex<double>;

csr lower_triangle() {
  return csr::from_triplets(3, 3, {0, 1, 2, 1, 2, 2}, {0, 0, 0, 1, 1, 2}, {1, 2, 4, 3, 5, 6});
}

TEST(SparseMatrix, FromTripletsInAnyOrder) {
  const csr s = lower_triangle();
  EXPECT_TRUE(holds(s * ones<double>({3}), {1, 5, 15}));
  EXPECT_TRUE(holds(s.row_offsets(), {0, 1, 3, 6}));
  EXPECT_TRUE(holds(s.columns(), {0, 0, 1, 0, 1, 2}));
  EXPECT_TRUE(holds(s.values(), {1, 2, 3, 4, 5, 6}));

  const std::vector<unsigned> rows{1, 1, 1}, columns{2, 0, 2};
  const auto summed =
      csr_matrix<float, index_t>::from_triplets(3, 4, rows, columns, std::array{1, 2, 4});
  EXPECT_EQ(summed.nnz(), 2);
  EXPECT_TRUE(holds(summed.to_dense(), {0, 0, 0, 0, 2, 0, 5, 0, 0, 0, 0, 0}));
}

TEST(SparseMatrix, KeepsUnsortedColumnsAndDuplicatesAsGiven) {
  const csr s(3, 2, {0, 3, 3, 4}, {1, 0, 0, 1}, {1, 2, 4, 8});
  EXPECT_EQ(s.nnz(), 4);
  EXPECT_TRUE(holds(s.to_dense(), {6, 1, 0, 0, 0, 8}));
  EXPECT_TRUE(holds(s.diagonal(), {6, 0}));
  EXPECT_TRUE(holds(s.t().diagonal(), {6, 0}));
  EXPECT_TRUE(holds(s * vector<double>{1, 10}, {16, 0, 80}));
  EXPECT_TRUE(holds(s.t() * vector<double>{1, 10, 100}, {6, 801}));
}

TEST(SparseMatrix, Converts) {
  const matrix<double> dense{{1, 2, 0, 0}, {0, 3, 0, 0}, {0, 4, 5, 0}, {0, 0, 0, 0}};
  const csr s(dense);
  EXPECT_EQ(s.nnz(), 5);
  const bsr b(s, 2);
  EXPECT_EQ(b.block_size(), 2);
  EXPECT_TRUE(holds(b.row_offsets(), {0, 1, 3}));
  EXPECT_TRUE(holds(b.values(), {1, 2, 0, 3, 0, 4, 0, 0, 5, 0, 0, 0}));
  EXPECT_TRUE(holds(b.diagonal(), {1, 3, 5, 0}));
  EXPECT_TRUE(
      holds(bsr(4, 4, 2, {0, 1, 3}, {0, 0, 1}, b.values().to_host()).to_dense(), values(dense)));
  EXPECT_TRUE(holds(bsr(dense, 4).values(), values(dense)));
  EXPECT_TRUE(holds(bsr::from_triplets(2, 2, 2, {1, 1}, {0, 0}, {1, 2}).values(), {0, 0, 3, 0}));
  EXPECT_TRUE(holds((csr_matrix<float, index_t>(b.t())).to_dense(), values(dense.t())));
  EXPECT_TRUE(holds(b.to(context::host()).to(current_context()) * ones<double>({4}), {3, 3, 9, 0}));
}

TEST(SparseMatrix, CopiesAreDeepAndValuesCanBeWritten) {
  csr s = lower_triangle();
  const csr copy = s;
  const sparse_view<double> turned = s.t();
  const vector<double> x = ones<double>({3});
  const auto before = s * x;
  s.values() *= 2;
  EXPECT_THROW(eval(before), stale_expression);
  EXPECT_TRUE(holds(turned * x, {14, 16, 12}));
  EXPECT_TRUE(holds(copy * x, {1, 5, 15}));
  const auto after = s * x;
  s = csr();
  EXPECT_TRUE(holds(after, {2, 10, 30}));
  EXPECT_TRUE(holds(turned.t() * x, {2, 10, 30}));
}

TEST(SparseMatrix, WrapsArraysOnTheDevice) {
  vector<int> offsets{0, 1, 2}, columns{9, 1, 0};
  vector<double> entries{9, 2, 3, 4, 5, 6, 7, 8, 9};
  const auto s =
      csr::wrap(2, 2, wrap(offsets.data(), 3), columns(range(1, 3)), entries(range(1, 3)));
  const auto b = bsr::wrap(4, 4, 2, offsets, columns(range(1, 3)), entries(range(1, 9)));
  entries(1) = 20;
  EXPECT_TRUE(holds(s * vector<double>{1, 10}, {200, 3}));
  EXPECT_TRUE(holds(b * vector<double>{1, 1, 1, 1}, {23, 9, 13, 17}));
  EXPECT_TRUE(throws<argument_error>(
      [&] { csr::wrap(2, 2, offsets, columns(range(0, 2)), entries(range(0, 2))); },
      {"entry 0", "column 9"}));
  EXPECT_TRUE(throws<argument_error>(
      [&] { csr::wrap(2, 2, offsets, columns(range(1, 3)), entries(range(0, 4, 2))); },
      {"stride 2"}));
  columns(1) = 1000;
  EXPECT_TRUE(throws<stale_expression>([&] { eval(s * ones<double>({2})); }, {"wrap it again"}));
}

TEST(SparseMatrix, MayBeEmpty) {
  const csr none(3, 3, {0, 0, 0, 0}, {}, {});
  vector<double> y = full<double>({3}, nan);
  sparse::spmv(1, none, ones<double>({3}), 0, y);
  EXPECT_TRUE(is_filled_with(y, 0));
  EXPECT_TRUE(holds(none.diagonal(), {0, 0, 0}));
  EXPECT_TRUE(holds(none.t() * y + 1, {1, 1, 1}));
  EXPECT_TRUE(holds(csr(matrix<double>(2, 0)) * vector<double>(), {0, 0}));
  EXPECT_TRUE(holds(bsr(matrix<double>(0, 4), 2).t() * vector<double>(), {0, 0, 0, 0}));
  EXPECT_EQ(eval(lower_triangle() * matrix<double>(3, 0)).rows(), 3);
  const csr nothing;
  EXPECT_EQ(eval(nothing * vector<double>()).size(), 0);
  EXPECT_EQ(nothing.to_dense().size() + nothing.diagonal().size() + nothing.nnz(), 0);
  EXPECT_TRUE(holds(nothing.row_offsets(), {0}));
}

TEST(SparseMatrix, ErrorsNameThePlace) {
  EXPECT_TRUE(throws<argument_error>(
      [] {
        csr(3, 3, {0, 2, 1, 2}, {0, 1}, {1, 1});
      },
      {"row 1", "from 2 to 1"}));
  EXPECT_TRUE(throws<argument_error>(
      [] {
        csr(2, 3, {0, 9, 2}, {0, 1}, {1, 1});
      },
      {"row 0", "2 entries"}));
  EXPECT_TRUE(throws<argument_error>(
      [] {
        csr(1, 3, {0, 1}, {0, 1}, {1, 1});
      },
      {"row 0", "2 entries"}));
  EXPECT_TRUE(throws<argument_error>([] { csr(1, 3, {1, 2}, {1}, {1}); }, {"count from 0"}));
  EXPECT_TRUE(throws<argument_error>(
      [] {
        csr(2, 3, {0, 1, 2}, {0, 3}, {1, 1});
      },
      {"entry 1", "row 1", "column 3"}));
  EXPECT_TRUE(throws<argument_error>([] { csr(1, 3, {0, 1}, {-1}, {1}); }, {"column -1"}));
  EXPECT_TRUE(throws<shape_error>(
      [] {
        csr(2, 3, {0, 1}, {0}, {1});
      },
      {"2 row offsets", "need 3"}));
  EXPECT_TRUE(throws<shape_error>([] { bsr(2, 2, 2, {0, 1}, {0}, {1, 2}); }, {"2 values", "4"}));
  EXPECT_TRUE(throws<shape_error>([] { bsr(lower_triangle(), 2); }, {"block size 2", "3 rows"}));
  EXPECT_TRUE(throws<argument_error>([] { bsr(lower_triangle(), 0); }, {"block size is 0"}));
  EXPECT_TRUE(throws<shape_error>([] { csr(-1, 3, {}, {}, {}); }, {"-1 rows"}));
  EXPECT_TRUE(throws<argument_error>(
      [] {
        csr::from_triplets(2, 2, {0, 2}, {0, 1}, {1, 1});
      },
      {"triplet 1", "(2, 1)"}));
  EXPECT_TRUE(throws<shape_error>(
      [] {
        csr::from_triplets(2, 2, {0}, {0, 1}, {1, 1});
      },
      {"1 rows"}));
  EXPECT_TRUE(throws<argument_error>(
      [] {
        csr(1, index_t{1} << 31, {0, 0}, {}, {});
      },
      {"int64_t"}));
  EXPECT_THROW((csr_matrix<double, index_t>::from_triplets(index_t{1} << 50, 1, {}, {}, {})),
               out_of_memory);
  EXPECT_TRUE(throws<shape_error>([] { lower_triangle() * vector<double>(4); }, {"3", "4"}));
  vector<double> y(2);
  EXPECT_TRUE(throws<shape_error>(
      [&] { sparse::spmv(1, lower_triangle(), ones<double>({3}), 0, y); }, {"spmv"}));
}

TEST(SparseProduct, TakesEverySpelling) {
  const csr s = lower_triangle();
  const vector<double> x{1, 10, 100};
  const matrix<double> m{{1, 0, 0}, {1, 1, 1}};
  const scalar<double> two(2.0);
  EXPECT_TRUE(holds(two * s * x - (-s * x) + 0.5 * transpose(s).t() * x, {3.5, 112, 2289}));
  EXPECT_TRUE(holds(x * s, {421, 530, 600}));
  EXPECT_TRUE(holds(m * s, {1, 0, 0, 7, 8, 6}));
  EXPECT_TRUE(holds(matmul(s, m.t()), {1, 1, 2, 5, 4, 15}));
  EXPECT_TRUE(holds(s * (s * vector<int>{1, 0, 0}), {1, 8, 38}));
  EXPECT_TRUE(holds(s * flip(x, axis(0)), {100, 230, 456}));
  EXPECT_TRUE(holds((s * x)(range(1, 3)), {32, 654}));
  EXPECT_TRUE(holds(flip(s * x, axis(0)), {654, 32, 1}));
  EXPECT_TRUE(holds(sum(s * m.t(), axis(0)), {7, 21}));
  EXPECT_TRUE(holds(s * m.t() + counting<double>(3, 2) * eye<double>(2), {1, 2, 4, 8, 8, 20}));
  EXPECT_TRUE(holds(m * (s * m.t()), {1, 1, 7, 21}));
  EXPECT_TRUE(holds(sum(csr(1, 3, {0, 2}, {0, 2}, {2, 3}) * x), {302}));
}

TEST(SparseProduct, OfComplexNumbers) {
  const csr_matrix<complex> s(2, 2, {0, 2, 2}, {0, 1}, {complex(1, 2), complex(0, 1)});
  const vector<complex> x{complex(0, 1), complex(1, 0)};
  EXPECT_EQ((s.t() * x).to_host(), (std::vector{complex(-2, 1), complex(-1, 0)}));
  EXPECT_EQ((adjoint(s) * x).to_host(), (std::vector{complex(2, 1), complex(1, 0)}));
  EXPECT_EQ(adjoint(s).diagonal().to_host()[0], complex(1, -2));
  EXPECT_EQ(adjoint(s).to_dense().to_host()[2], complex(0, -1));
  EXPECT_EQ((csr_matrix<float>(eye<float>(2)) * x).to_host(), x.to_host());
}

TEST(SparseProduct, FusesWithItsUsers) {
  const csr s = lower_triangle();
  vector<double> x{1, 1, 1}, r;
  const vector<double> b{4, 9, 15};
  scalar<double> length;
  const auto both = results(b - s * x, norm(b - s * x));
  EXPECT_EQ(explain(both).steps(), 1);
  EXPECT_EQ(explain(dot(x, s * x)).steps(), 1);
  EXPECT_NE(text_of(explain(s * exp(x))).find("gathers"), std::string::npos);
  tie(r, length) = both;
  EXPECT_TRUE(holds(r, {3, 4, 0}));
  EXPECT_TRUE(holds(length, {5}));
  const context_scope scope(unfused_context());
  EXPECT_TRUE(holds(norm(vector<double>{4, 9, 15} - lower_triangle() * ones<double>({3})), {5}));
}

TEST(SparseProduct, MayOverwriteItsOperands) {
  constexpr index_t n = 3000;
  const std::vector<index_t> rows = arange<index_t>(n).to_host();
  csr reverse =
      csr::from_triplets(n, n, rows, (n - 1 - arange<index_t>(n)).to_host(), std::vector(n, 1.0));
  vector<double> x = arange<double>(n);
  x = reverse * x;
  EXPECT_TRUE(holds(x, values(n - 1 - arange<double>(n))));
  reverse.values() = reverse.t() * x;
  EXPECT_TRUE(holds(reverse.values(), values(arange<double>(n))));
}

TEST(SparseProduct, SpmvNeverReadsWhatZeroMultiplies) {
  const csr s = lower_triangle();
  const vector<double> x = ones<double>({3});
  vector<double> y = full<double>({3}, nan);
  sparse::spmv(2, s, x, scalar<double>(0.0), y);
  EXPECT_TRUE(holds(y, {2, 10, 30}));
  sparse::spmv(-1, s.t(), x, 0.5, y(range(0, 3)));
  EXPECT_TRUE(holds(y, {-6, -3, 9}));
  // Elements that are not stored are no zeros to multiply an infinity.
  EXPECT_TRUE(holds(s * vector<double>{1, 1, infinity}, {1, 5, infinity}));
}

TEST(SparseProduct, CanBeCapturedOnFirstUse) {
  csr s = lower_triangle();
  vector<double> x = ones<double>({3});
  const captured_step step = capture([&] { x = s.t() * x / s.diagonal(); });
  s.values() *= 3;
  reset_stats();
  step();
  EXPECT_EQ(stats().syncs, 0);
  EXPECT_TRUE(near(values(x), {7, 8.0 / 3, 1}, 1e-15));
}

TEST(SparseProduct, OfOneRowTakesASoftmax) {
  const csr_matrix<float> s(1, 3, {0, 2}, {0, 2}, {1, 2});
  EXPECT_TRUE(holds(softmax(s * vector<float>{1, 2, 3}, axis(0)), {1}));
}

}  // namespace
}  // namespace gx::testing
