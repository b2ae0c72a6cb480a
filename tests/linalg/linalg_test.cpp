// Factors are multiplied back by plain loops.
#include <algorithm>

#include "support/support.hpp"

namespace gx::testing {
namespace {

using complex = std::complex<double>;

struct dense {
  index_t rows, columns;
  std::vector<complex> elements;

  dense(index_t m, index_t n) : rows(m), columns(n), elements(m * n) {}
  template <expression E>
  dense(const E& source) : rows(source.rows()), columns(source.cols()) {
    for (const auto& value : source.to_host()) elements.emplace_back(value);
  }

  dense operator*(const dense& right) const {
    dense product(rows, right.columns);
    for (index_t i = 0; i < rows * columns; ++i) {
      for (index_t j = 0; j < right.columns; ++j)
        product.elements[i / columns * right.columns + j] +=
            elements[i] * right.elements.at(i % columns * right.columns + j);
    }
    return product;
  }
};

template <class T>
class Linalg : public ::testing::Test {
 protected:
  matrix<T> random(index_t rows, index_t columns) {
    matrix<T> made = generator_.uniform<double>({rows, columns}, -1, 1);
    if constexpr (!std::is_floating_point_v<T>)
      made += T(0, 1) * generator_.uniform<double>({rows, columns}, -1, 1);
    return made;
  }

  static ::testing::AssertionResult equal(const dense& actual, const dense& expected) {
    if (actual.rows != expected.rows || actual.columns != expected.columns)
      return ::testing::AssertionFailure() << "it is " << actual.rows << " x " << actual.columns;
    std::vector<double> errors;
    for (std::size_t i = 0; i < actual.elements.size(); ++i)
      errors.push_back(std::abs(actual.elements[i] - expected.elements[i]));
    const double epsilon = std::numeric_limits<decltype(std::abs(T()))>::epsilon();
    return near(errors, std::vector<double>(errors.size()), 0,
                20 * epsilon * double(actual.rows + actual.columns));
  }
  static ::testing::AssertionResult has_orthonormal_columns(const matrix<T>& q) {
    return equal(dense(adjoint(q)) * dense(q), eye<T>(q.cols()));
  }

  static constexpr std::array<std::pair<index_t, index_t>, 6> shapes{
      {{37, 37}, {41, 9}, {8, 33}, {1, 1}, {3, 0}, {0, 2}}};

 private:
  rng generator_{7};
};

using Types = ::testing::Types<float, double, std::complex<float>, complex>;
TYPED_TEST_SUITE(Linalg, Types, );

TYPED_TEST(Linalg, SolvesAndInverts) {
  for (const index_t n : {0, 1, 40}) {
    // Its rows must be exchanged.
    const matrix<TypeParam> a = flip(this->random(n, n) + 10 * eye<TypeParam>(n), axis(0));
    const matrix<TypeParam> b = this->random(n, 3);
    EXPECT_TRUE(this->equal(dense(a) * dense(solve(a, b)), b));
    EXPECT_TRUE(this->equal(dense(a.t()) * dense(solve(a.t(), b.col(1))), b.col(1)));
    EXPECT_TRUE(this->equal(dense(a) * dense(inv(a)), eye<TypeParam>(n)));
  }
}

TYPED_TEST(Linalg, CholeskyAndEighReadOneTriangle) {
  for (const index_t n : {0, 1, 35}) {
    const matrix<TypeParam> root = this->random(n, n);
    const matrix<TypeParam> a = hermitian(root * adjoint(root) / n + eye<TypeParam>(n), lower);
    const auto rows = as_col(arange<int>(n));
    const matrix<TypeParam> l = cholesky(where(rows >= arange<int>(n), a, nan));
    EXPECT_TRUE(this->equal(dense(l) * dense(adjoint(l)), a));
    EXPECT_TRUE(this->equal(triangular(l, lower), l));
    const auto [w, v] = eigh(where(rows <= arange<int>(n), a, nan), upper);
    EXPECT_TRUE(this->equal(dense(a) * dense(v), mul(v, w)));
    EXPECT_TRUE(this->has_orthonormal_columns(v));
    const std::vector<double> ascending = values(w);
    EXPECT_TRUE(std::is_sorted(ascending.begin(), ascending.end()));
  }
}

TYPED_TEST(Linalg, LuOfAnyShape) {
  for (const auto& [m, n] : this->shapes) {
    const matrix<TypeParam> a = this->random(m, n);
    const auto [p, l, u] = lu(a);
    EXPECT_TRUE(this->equal(dense(p) * dense(l) * dense(u), a));
    EXPECT_TRUE(this->equal(triangular(l, lower, unit_diagonal), l));
    EXPECT_TRUE(this->equal(triangular(u, upper), u));
  }
}

TYPED_TEST(Linalg, QrAndSvdOfAnyShape) {
  for (const auto& [m, n] : this->shapes) {
    const matrix<TypeParam> a = this->random(m, n);
    const index_t k = std::min(m, n);
    for (const factor_size size : {reduced, complete}) {
      const auto [q, r] = qr(a, size);
      EXPECT_EQ(q.cols(), size == reduced ? k : m);
      EXPECT_TRUE(this->equal(dense(q) * dense(r), a));
      EXPECT_TRUE(this->equal(triangular(r, upper), r));
      EXPECT_TRUE(this->has_orthonormal_columns(q));
      const auto [u, s, vh] = svd(a, size);
      EXPECT_EQ(u.cols() + vh.rows(), size == reduced ? 2 * k : m + n);
      EXPECT_TRUE(this->equal(dense(mul(u(all, range(0, k)), s)) * dense(vh(range(0, k), all)), a));
      EXPECT_TRUE(this->has_orthonormal_columns(u));
      EXPECT_TRUE(this->has_orthonormal_columns(adjoint(vh)));
    }
  }
}

TYPED_TEST(Linalg, BatchesOfSmallMatricesAreAsEachAlone) {
  using T = TypeParam;
  const auto is_last = [](const auto& batch, const auto& alone) {
    return batch(1, 2).shape() == alone.shape() &&
           allclose(abs(batch(1, 2)), abs(alone), 0, 1e-3).item();
  };
  for (const auto& [m, n] : {std::array<index_t, 2>{3, 5}, {5, 3}, {4, 4}}) {
    const tensor<T, 4> all = rng(m).normal<T>({2, 3, m, n});
    const auto [u, s, vh] = svd(all, reduced);
    EXPECT_TRUE(allclose(mul(u, expand_dims(s, axis(-2))) * vh, all, 0, 1e-4));
    EXPECT_TRUE(is_last(svdvals(all), svdvals(all(1, 2))));
    const auto whole = svd(all, complete);
    EXPECT_TRUE(allclose(whole.u * adjoint(whole.u), eye<float>(m), 0, 1e-4));
    for (const factor_size size : {reduced, complete}) {
      const auto [q, r] = qr(all, size);
      EXPECT_TRUE(allclose(q * r, all, 0, 1e-4));
      EXPECT_TRUE(is_last(r, qr(all(1, 2), size).r));
    }
    const tensor<T, 4> square = all * adjoint(all) + eye<float>(m);
    for (const triangle_part part : {lower, upper}) {
      const auto [w, v] = eigh(part == lower ? eval(tril(square)) : eval(triu(square)), part);
      EXPECT_TRUE(allclose(square * v, mul(v, expand_dims(w, axis(-2))), 0, 1e-3));
    }
    EXPECT_TRUE(allclose(cholesky(triu(square), upper), adjoint(cholesky(square)), 0, 1e-4));
  }
}

TYPED_TEST(Linalg, LeastSquaresMeetTheNormalEquations) {
  for (const auto& [m, n] : this->shapes) {
    if (m == 37) continue;  // too ill-conditioned for an absolute bound
    const matrix<TypeParam> a = this->random(m, n), b = this->random(m, 2);
    const auto found = lstsq(a, b);
    EXPECT_EQ(found.rank, std::min(m, n));
    EXPECT_EQ(found.residuals.size(), m > n ? 2 : 0);
    EXPECT_TRUE(
        this->equal(dense(adjoint(a)) * dense(a) * dense(found.x), dense(adjoint(a)) * dense(b)));
  }
}

TYPED_TEST(Linalg, LeastSquaresKeepColumnsOfUnlikeSizes) {
  const vector<TypeParam> t = arange<int>(5000);
  matrix<TypeParam> a = ones<TypeParam>({5000, 3});
  a.col(1) = t;
  const auto line = lstsq(a(all, range(0, 2)), 500 + 2 * t);
  EXPECT_EQ(line.rank, 2);
  EXPECT_TRUE(near(values(real(line.x)), {500, 2}, 1e-7));
  EXPECT_LT(line.residuals.item(), 1e-12);

  // Of all that fit, the shortest is the one that is orthogonal to (3, 1, -1).
  a.col(2) = 3 + t;
  const auto shortest = lstsq(a, 500 + 2 * t);
  constexpr double share = 1502.0 / 11;
  EXPECT_EQ(shortest.rank, 2);
  EXPECT_TRUE(near(values(real(shortest.x)), {500 - 3 * share, 2 - share, share}, 1e-7));

  const auto wide = lstsq(a(all, range(0, 2)).t(), vector<TypeParam>{5000, 12'497'500});
  EXPECT_EQ(wide.rank, 2);
  EXPECT_TRUE(near(values(real(wide.x)), std::vector<double>(5000, 1), 1e-7));

  const matrix<TypeParam> parabola = pow(as_col(arange<double>(4000)), arange<double>(3));
  EXPECT_EQ(lstsq(parabola, parabola.col(2)).rank, 3);
}

TYPED_TEST(Linalg, LeastSquaresTakeRoundingForNoRank) {
  for (const auto& [m, n] : {std::pair{3000, 3}, {40, 40}, {5, 700}, {3, 3}}) {
    const matrix<TypeParam> right = this->random(2, n);
    const matrix<TypeParam> a = this->random(m, 2) * right;
    const vector<TypeParam> in_the_row_space = conj(right.row(0));
    const auto found = lstsq(a, a * in_the_row_space);
    EXPECT_EQ(found.rank, 2) << m << " x " << n;
    EXPECT_TRUE(this->equal(found.x, in_the_row_space));
  }
}

TYPED_TEST(Linalg, AtTheEndsOfTheRange) {
  using T = TypeParam;
  using limits = std::numeric_limits<decltype(std::abs(T()))>;
  const auto is_close = [](const auto& actual, const std::vector<double>& expected) {
    return near(values(real(actual)), expected, 32 * limits::epsilon());
  };
  // All the elements below are exact, and so are the eigenvalues and the norms of the columns.
  for (const double unit :
       {double(limits::min()) / 1024, std::ldexp(1.0, limits::max_exponent - 4)}) {
    SCOPED_TRACE(unit);
    const auto scaled = [&](const auto& integers) { return eval(cast<T>(unit * integers)); };
    const matrix<T> a = scaled(matrix<double>{{12, 9}, {-9, 12}});
    const vector<T> b = scaled(vector<double>{15, -7.5});
    EXPECT_TRUE(is_close(solve(a, b), {1.1, 0.2}));
    EXPECT_TRUE(is_close(lstsq(a, b).x, {1.1, 0.2}));
    EXPECT_TRUE(is_close(svd(a).s, {15 * unit, 15 * unit}));
    EXPECT_TRUE(is_close(abs(qr(a).r.diagonal()), {15 * unit, 15 * unit}));
    EXPECT_TRUE(is_close(abs(qr(a).q), {0.8, 0.6, 0.6, 0.8}));
    EXPECT_TRUE(is_close(lu(a).l, {1, 0, -0.75, 1}));
    EXPECT_TRUE(is_close(eigh(scaled(matrix<double>{{9, 12}, {12, -9}})).eigenvalues,
                         {-15 * unit, 15 * unit}));
    // Its largest singular value may not fit, though the solution does.
    EXPECT_TRUE(is_close(lstsq(scaled(full<double>({2, 2}, 12)), scaled(full<double>({2}, 12))).x,
                         {0.5, 0.5}));
  }
  const T tiny = limits::min() / 1024;
  const T huge = limits::max() / 2;
  EXPECT_TRUE(is_close(solve(matrix<T>{{tiny, tiny}, {1, 2}}, vector<T>{tiny + tiny, 3}), {1, 1}));
  EXPECT_TRUE(is_close(solve(matrix<T>{{huge, huge}, {0, tiny}}, vector<T>{0, tiny}), {-1, 1}));
  EXPECT_TRUE(holds(real(lu(matrix<T>{{1, huge}, {0, tiny * T(4096)}}).u(1, 1)),
                    {4 * double(limits::min())}));
}

TEST(Factorisations, RefuseWhatIsTooLargeBeforeAllocating) {
  reset_stats();
  const auto before = stats().peak_bytes;
  EXPECT_TRUE(throws<shape_error>([] { eigh(eye<float>(32'767)); }, {"eigh", "32766"}));
  EXPECT_TRUE(throws<shape_error>([] { qr(eye<float>(50'000)); }, {"qr", "2^31"}));
  EXPECT_EQ(stats().peak_bytes, before);
}

TEST(Factorisations, FollowNumPy) {
  const auto [x, residuals, rank, s] =
      lstsq(matrix<int>{{1, 1}, {1, 1}, {0, 0}}, vector<int>{1, 3, 5});
  static_assert(std::is_same_v<decltype(x), const vector<double>>);
  EXPECT_TRUE(near(values(x), {1, 1}, 1e-14));
  EXPECT_TRUE(near(values(s), {2, 0}, 0, 1e-14));
  EXPECT_EQ(rank, 1);
  EXPECT_EQ(residuals.size(), 0);
  EXPECT_TRUE(
      near(values(lstsq(ones<double>({3, 1}), vector<double>{0, 1, 5}).residuals), {14}, 1e-14));
  EXPECT_EQ(lstsq(matrix<float>{{1, 0}, {0, 0.01}}, ones<float>({2}), 0.1).rank, 1);
  EXPECT_TRUE(holds(inv(matrix<float16>{{0, 2}, {4, 0}}), {0, 0.25, 0.5, 0}));
  EXPECT_TRUE(holds(lu(ones<float>({2, 2})).u, {1, 1, 0, 0}));
}

TEST(Factorisations, ErrorsGiveThePivot) {
  const matrix<double> singular{{1, 2, 0}, {2, 4, 0}, {0, 0, 1}};
  EXPECT_TRUE(throws<numerical_error>([&] { solve(singular, ones<double>({3})); },
                                      {"singular", "pivot 1"}));
  EXPECT_TRUE(throws<numerical_error>([&] { inv(singular); }, {"inv", "pivot 1"}));
  try {
    cholesky(diag(vector<float>{1, 1, -1}));
    ADD_FAILURE() << "nothing was thrown";
  } catch (const numerical_error& failure) {
    EXPECT_EQ(failure.pivot(), 2);
  }
  const matrix<double> broken = singular / 0.0;
  EXPECT_TRUE(throws<numerical_error>([&] { svd(broken); }, {"NaN"}));
  EXPECT_TRUE(throws<numerical_error>([&] { eigh(broken); }, {"NaN"}));
  EXPECT_TRUE(throws<numerical_error>([&] { cholesky(broken); }, {"NaN"}));
  EXPECT_TRUE(throws<shape_error>([&] { inv(ones<double>({2, 3})); }, {"inv", "2x3"}));
  EXPECT_TRUE(throws<shape_error>(
      [&] {
        solve(ones<double>({2, 3}), ones<double>({2}));
      },
      {"2x3", "square", "lstsq"}));
  EXPECT_TRUE(throws<shape_error>([&] { solve(singular, ones<double>({2})); }, {"3x3", "2"}));
  EXPECT_THROW(capture([&] { qr(singular); }), argument_error);
}

TEST(Factorisations, RunOnTheDeviceOfTheirOperands) {
  const context own = current_context();
  const matrix<double> a{{0, 2}, {4, 0}};
  const context_scope scope(context::host());
  EXPECT_EQ(context_of(inv(a)).name(), own.name());
  EXPECT_EQ(context_of(lu(a).p).name(), own.name());
}

}  // namespace
}  // namespace gx::testing
