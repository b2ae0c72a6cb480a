// The Krylov solvers. The counts of iterations are SciPy 1.17's, for the same tolerance.
#include <algorithm>

#include "support/support.hpp"

namespace gx::testing {
namespace {

using sparse::solver_options, sparse::solver_report, sparse::stop_reason;
using dense = vector<double>;
using linear_map = std::function<expr<double, 1>(const dense&)>;

// One instance of each solver serves most of these tests.
solver_report solve_by(
    int method, const linear_map& a, const dense& b, dense& x, solver_options options = {},
    const linear_map& precondition = [](const dense& r) { return r; }) {
  return method == 0   ? sparse::cg(a, b, x, options, precondition)
         : method == 1 ? sparse::bicgstab(a, b, x, options, precondition)
                       : sparse::gmres(a, b, x, options, precondition);
}

linear_map of(const matrix<double>& a) {
  return [a](const dense& x) { return a * x; };
}

class Solvers : public ::testing::TestWithParam<int> {};

TEST_P(Solvers, TakeAboutAsManyIterationsAsSciPy) {
  const auto folder = data_folder("mtx");
  if (folder.empty()) GTEST_SKIP() << "the shared data is absent";
  const auto a = load<csr_matrix<double>>(folder / "bcsstk08.mtx");
  const dense b = a * ones<double>(a.rows()), diagonal = a.diagonal();
  dense x(b.size());
  const solver_report report = solve_by(
      GetParam(), [&](const dense& v) { return a * v; }, b, x, {.tolerance = 1e-10, .restart = 200},
      [&](const dense& r) { return r / diagonal; });
  const double expected = std::array{161.0, 140.0, 134.0}[GetParam()];
  EXPECT_TRUE(report.converged);
  EXPECT_NEAR(double(report.iterations), expected, 0.15 * expected);
  EXPECT_NEAR(report.residual, (norm(b - a * x) / norm(b)).item(), 1e-14);
}

TEST_P(Solvers, NeedNoMatrixAndMindNoScale) {
  for (const double scale : {1.0, 1e-200, 1e200}) {
    const linear_map laplacian = [](const dense& u) { return -diff(pad(u, 1), 2); };
    const dense wanted = scale * sin(arange<double>(25));
    dense x(25);
    EXPECT_TRUE(
        solve_by(GetParam(), laplacian, laplacian(wanted), x, {.tolerance = 1e-12}).converged);
    EXPECT_TRUE(near(values(x), values(wanted), 0, 1e-10 * scale));
  }
}

TEST_P(Solvers, TakeAPreconditionerThatCannotBeCaptured) {
  const matrix<double> a{{4, 1, 0}, {1, 3, 1}, {0, 1, 2}};
  const lu_factor factors(a);
  dense x(3);
  const linear_map exact = [&](const dense& r) { return factors.solve(r); };
  EXPECT_EQ(solve_by(GetParam(), of(a), {5, 5, 3}, x, {}, exact).iterations, 1);
  EXPECT_TRUE(near(values(x), {1, 1, 1}, 1e-14));
}

TEST_P(Solvers, TakeFunctionsThatWorkThroughAddresses) {
  const context_scope scope(context::host());
  const linear_map twice = [](const dense& given) {
    dense result(given.size());
    std::transform(given.data(), given.data() + given.size(), result.data(),
                   [](double each) { return 2 * each; });
    return result;
  };
  dense x(3);
  EXPECT_TRUE(solve_by(GetParam(), twice, {2, 4, 6}, x, {}, twice).converged);
  EXPECT_TRUE(near(values(x), {1, 2, 3}, 1e-14));
}

TEST_P(Solvers, UndoAnAttemptThatDoesNotHelp) {
  const matrix<double> a{{1, 1}, {1, 1}};
  const dense b{1, 2};
  dense x(2);
  const solver_report report = solve_by(GetParam(), of(a), b, x);
  EXPECT_FALSE(report.converged);
  EXPECT_LE(report.residual, 1);
  EXPECT_NEAR(report.residual, (norm(b - a * x) / norm(b)).item(), 1e-12);
}

TEST_P(Solvers, SayWhyTheyStop) {
  const auto reason = [](const matrix<double>& a, const dense& b, solver_options options = {}) {
    dense x(b.size());
    const solver_report report = solve_by(GetParam(), of(a), b, x, options);
    EXPECT_EQ(report.converged, report.reason == stop_reason::converged);
    EXPECT_LE(report.iterations, options.max_iterations);
    EXPECT_TRUE(all_of(isfinite(x)));
    return report.reason;
  };
  const matrix<double> spread = diag(1 + square(arange<double>(20)));
  EXPECT_EQ(reason(spread, zeros<double>(20)), stop_reason::converged);
  EXPECT_EQ(reason(matrix<double>(0, 0), dense(0)), stop_reason::converged);
  EXPECT_EQ(reason(spread, ones<double>(20), {.max_iterations = 3}),
            stop_reason::too_many_iterations);
  EXPECT_EQ(reason(matrix<double>(2, 2), {1, 1}), stop_reason::breakdown);
  EXPECT_EQ(reason({{1, 0}, {0, nan}}, {1, 1}), stop_reason::not_finite);
  EXPECT_EQ(reason(eye<double>(2), {1, infinity}), stop_reason::not_finite);
  EXPECT_EQ(reason(spread + 0.3, sin(arange<double>(20)), {.tolerance = 1e-25}),
            stop_reason::stagnation);
  EXPECT_TRUE(
      throws<argument_error>([&] { reason(spread, dense(20), {.tolerance = nan}); }, {"nan"}));
}

INSTANTIATE_TEST_SUITE_P(Each, Solvers, ::testing::Range(0, 3));

TEST(AllSolvers, TakeComplexMatricesAndWriteToViews) {
  using number = std::complex<float>;
  const matrix<number> a = rng(1).normal<number>({40, 40}) + 12 * eye<float>(40);
  const csr_matrix<number> positive(a * adjoint(a));
  const vector<number> b = rng(2).normal<number>({40});
  matrix<number> x(40, 3);
  EXPECT_TRUE(sparse::cg(positive, b, x.col(0)).converged);
  EXPECT_TRUE(sparse::bicgstab(a, b, x.col(1), {}, diag(1 / a.diagonal())).converged);
  EXPECT_TRUE(sparse::gmres(a, b, x.col(2), {.restart = 5}).converged);
  EXPECT_LT(norm(positive * x.col(0) - b).item(), 2e-5);
  EXPECT_LT(norm(a * x(all, range(1, 3)) - as_col(b)).item(), 2e-5);
  EXPECT_TRUE(throws<shape_error>([&] { sparse::cg(positive, b, x.row(0)); }, {"cg", "x has 3"}));
}

}  // namespace
}  // namespace gx::testing
