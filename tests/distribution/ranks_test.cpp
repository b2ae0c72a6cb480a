// These hold on any number of ranks, and ctest also runs them under GX_DEVICE=mpi on several.
#include <gx/distribution.hpp>

#include <unistd.h>

#include <fstream>

#include "support/support.hpp"

namespace gx::testing {
namespace {

using formula_2 = expr<double, 2>;
using rule = std::function<formula_2(const formula_2& a, const formula_2& b)>;

int ranks() { return current_context().ranks(); }
int rank() { return current_context().rank(); }

matrix<double> noise(unsigned seed, index_t rows, index_t cols, detail::spread spread = split(0)) {
  return {rng(seed).uniform<double>({rows, cols}, -1, 1), spread};
}

// However the operands and the result lie, the values are those of one process.
void expect_as_on_one_rank(const rule& formula, index_t rows = 13, index_t cols = 10) {
  std::vector<double> expected;
  {
    const context_scope alone(context::host());
    expected = values(formula(noise(1, rows, cols), noise(2, rows, cols)));
  }
  const std::array spreads{split(0), split(1), replicated};
  for (int choice = 0; choice < (ranks() == 1 ? 1 : runs_kernels() ? 2 : 27); ++choice) {
    const matrix<double> a = noise(1, rows, cols, spreads[choice % 3]);
    const matrix<double> b = noise(2, rows, cols, spreads[choice / 3 % 3]);
    const matrix<double> result(formula(a, b), spreads[choice / 9]);
    ASSERT_TRUE(near(values(result), expected, 1e-12, 1e-12)) << "choice " << choice << '\n'
                                                              << explain(formula(a, b));
  }
}

std::int64_t bytes_sent_by(const std::function<void()>& work) {
  const std::int64_t before = stats().bytes_sent;
  work();
  return stats().bytes_sent - before;
}

// Beyond what was in use before.
std::int64_t peak_bytes_of(const std::function<void()>& work) {
  reset_stats();
  const std::int64_t before = stats().bytes_in_use;
  work();
  return stats().peak_bytes - before;
}

#define GX_AS_ON_ONE_RANK(...)                                                          \
  {                                                                                     \
    SCOPED_TRACE(#__VA_ARGS__);                                                         \
    expect_as_on_one_rank([](const formula_2& a, [[maybe_unused]] const formula_2& b) { \
      return formula_2(__VA_ARGS__);                                                    \
    });                                                                                 \
  }

TEST(Distributed, Rearrange) {
  GX_AS_ON_ONE_RANK(a + b(range(3, 4), all) - b(all, range(9, 10)));
  GX_AS_ON_ONE_RANK((a + b).t());
  GX_AS_ON_ONE_RANK(flip(exp(a), axis(0))(range(1, end, 3), all));
  GX_AS_ON_ONE_RANK(roll(a, 1, axis(0)) + roll(2 * b, -5, axis(0)) + roll(a, 3, axis(1)));
  GX_AS_ON_ONE_RANK(concat(a, -b, axis(0)));
  GX_AS_ON_ONE_RANK(pad(a, 2, pad_mode::reflect));
  GX_AS_ON_ONE_RANK(reshape(a + b, {5, 26}));
  GX_AS_ON_ONE_RANK(reshape(a.t(), {2, 65}));
  GX_AS_ON_ONE_RANK(sum(sliding_window(a - b, 4, axis(0)), axis(2)));
  GX_AS_ON_ONE_RANK(convolve(a, b(range(0, 3), range(0, 3)), convolve_mode::same));
  GX_AS_ON_ONE_RANK(symmetric(a(range(0, 10), all), upper) +
                    triangular(b(range(3, 13), all), lower, unit_diagonal));
}

TEST(Distributed, ReduceAndScan) {
  GX_AS_ON_ONE_RANK(a - mean(a, axis(0)) + max(b, axis(1), keepdims) + prod(b) + min(a));
  GX_AS_ON_ONE_RANK(variance(a + 100, axis(0), keepdims) + norm(b) + stddev(b));
  GX_AS_ON_ONE_RANK(softmax(40 * a, axis(0)) + logsumexp(b));
  GX_AS_ON_ONE_RANK(cast<double>(argmax(round(a), axis(0), keepdims) + argmin(round(2 * b))));
  GX_AS_ON_ONE_RANK(cast<double>(argmax(where(a > 0.7, nan, b), axis(0), keepdims) +
                                 argmin(flip(round(a), axis(0)))));
  GX_AS_ON_ONE_RANK(cumsum(a, axis(0)) + cumprod(flip(b, axis(0)), axis(0)) + cumsum(b, axis(1)));
  GX_AS_ON_ONE_RANK(recurrence(a, b, axis(0)));
  GX_AS_ON_ONE_RANK(
      min(sum(abs(expand_dims(a, axis(1)) - expand_dims(b, axis(0))), axis(2)), axis(1), keepdims));
}

TEST(Distributed, Multiply) {
  GX_AS_ON_ONE_RANK(a * b.t());
  GX_AS_ON_ONE_RANK(relu(a.t() * b) * a(range(0, 10), all));
  GX_AS_ON_ONE_RANK(outer(a * b.row(0), a.col(1) * b));
  GX_AS_ON_ONE_RANK(softmax(a * b.t(), axis(-1)) * b);
  GX_AS_ON_ONE_RANK(cast<double>(argmin(a * b.t(), axis(1), keepdims)) + variance(b * a.t()));
  GX_AS_ON_ONE_RANK(solve(triangular(0.1 * a(range(0, 10), all), lower, unit_diagonal), b.t()));
}

TEST(Distributed, IndexSortAndTransform) {
  GX_AS_ON_ONE_RANK(take(a, cast<int>(abs(b.col(0)) * 13), axis(0)));
  GX_AS_ON_ONE_RANK(take(a.col(2), cast<int>(abs(b) * 13), axis(0)));
  GX_AS_ON_ONE_RANK(take_along_axis(a, argsort(b, axis(0)), axis(0)));
  GX_AS_ON_ONE_RANK(sort(a, axis(0)) + as_col(sort(b.col(0), axis(0))) + median(b));
  GX_AS_ON_ONE_RANK(as_row(bincount(cast<int>(abs(a.col(0)) * 7), b.col(1), 7)));
  GX_AS_ON_ONE_RANK(real(fft::fftn(a)) + imag(fft::ifft(b, axis(0))));
  GX_AS_ON_ONE_RANK(fft::irfftn(mul(fft::rfftn(a), fft::rfftn(b))));
}

TEST(Distributed, MayOutnumberTheRows) {
  expect_as_on_one_rank(
      [](const auto& a, const auto& b) { return formula_2(cumsum(a, axis(0)) * b.t() - sum(a)); },
      2, 3);
  expect_as_on_one_rank(
      [](const auto& a, const auto& b) { return formula_2(roll(a, 1, axis(0)) / max(b)); }, 1, 1);
}

TEST(Distributed, EachHoldTheirRange) {
  matrix<double> a(11, 6, split(1));
  const auto [first, stop] = local_range(a);
  ASSERT_EQ(local(a).cols(), stop - first);
  EXPECT_LE(stop - first, (6 + ranks() - 1) / ranks());
  EXPECT_EQ(bytes_sent_by([&] { local(a) = arange<double>(first, stop); }), 0);
  EXPECT_TRUE(holds(a, tabulate(11, 6, [](index_t /*i*/, index_t j) { return j; })));
  EXPECT_EQ(local(matrix<double>(2 * a)).cols(), stop - first);
  EXPECT_EQ(local(a.t()).rows(), stop - first);
  EXPECT_EQ(local(matrix<double>(a, replicated)).size(), 66);
  if (ranks() == 1) return;
  EXPECT_TRUE(throws<argument_error>([&] { a.data(); }, {"split", "gx::local"}));
  EXPECT_LT(local(matrix<double>(400, 100)).size(), 40000);
}

TEST(Distributed, WriteThroughAnyView) {
  matrix<double> a(counting<double>(9, 8), split(0));
  reshape(a, {6, 12})(all, range(0, end, 2)) = -1;
  a(range(1, end), all) = a(range(0, end - 1), all);
  a.row(0) = a.row(8);
  EXPECT_TRUE(holds(a, tabulate(9, 8, [](index_t i, index_t j) {
                      return j % 2 == 0 ? -1 : (i + 7 * (i == 0) - (i > 0)) * 8 + j;
                    })));
}

TEST(Distributed, SendOneRowToEachNeighbourForAStencil) {
  constexpr index_t n = 1024;
  const matrix<double> u = outer(square(arange<double>(n)), ones<double>(n));
  matrix<double> next(n, n);
  const range before(0, end - 2), inner(1, end - 1), after(2, end);
  const auto step = [&] {
    next(inner, inner) = u(before, before) + u(after, after) + u(before, after) + u(after, before) -
                         4 * u(inner, inner);
  };
  const int neighbours = int(rank() > 0) + int(rank() < ranks() - 1);
  EXPECT_EQ(bytes_sent_by(step), neighbours * n * 8);
  EXPECT_TRUE(all_of(next(inner, inner) == 4).item());
  EXPECT_EQ(text_of(explain(step)).find("during that exchange") != std::string::npos, ranks() > 1);
  EXPECT_EQ(bytes_sent_by([&] { next = roll(u, 1, axis(0)); }), ranks() > 1 ? n * 8 : 0);
  EXPECT_EQ(next(0, 5).item(), (n - 1) * (n - 1));
}

TEST(Distributed, SendWideHalosOnce) {
  const auto blurred = [](index_t rows, bool in_place) {
    matrix<double> u = noise(1, rows, 1 << 14), next = u;
    formula_2 total = zeros<double>(1, 1);
    for (index_t i = 0; i < 7; ++i) {
      for (index_t j = 0; j < 3; ++j)
        total = total + u(range(i, end - (6 - i)), range(j, end - (2 - j)));
    }
    matrix<double>& result = in_place ? u : next;
    const int neighbours = int(rank() > 0) + int(rank() < ranks() - 1);
    EXPECT_EQ(bytes_sent_by([&] { result(range(3, end - 3), range(1, end - 1)) = total; }),
              neighbours * 3 * u.cols() * 8);
    return values(result);
  };
  for (const bool in_place : {false, true}) {
    const index_t rows = 16 * ranks();
    const std::vector<double> shared = blurred(rows, in_place);
    const context_scope alone(context::host());
    EXPECT_TRUE(same(shared, blurred(rows, in_place)));
  }
}

TEST(Distributed, ShareOneExchangeBetweenReductions) {
  const matrix<double> a = noise(1, 50, 50);
  const std::string plan = text_of(explain(results(sum(a), max(a), sum(square(a)))));
  EXPECT_EQ(plan.find("exchange"), plan.rfind("exchange")) << plan;
  EXPECT_EQ(bytes_sent_by([&] { sum(a).item(); }), 8 * (ranks() - 1));
}

TEST(Distributed, GetTheSameBitsFromAReduction) {
  const double total = sum(noise(1, 101, 37));
  vector<double> each(ranks(), split(0));
  local(each) = total;
  EXPECT_TRUE(is_filled_with(each, total));
}

TEST(Distributed, NeverHoldAWholeOperand) {
  if (ranks() < 3) GTEST_SKIP() << "needs three ranks or more";
  constexpr index_t n = 768, whole = n * n * 8;
  const matrix<double> a = noise(1, n, n), b = noise(2, n, n), points = noise(3, 12 * n, 64);
  matrix<double> c(n, n);
  const vector<int> rows = rng(4).permutation(n);
  EXPECT_LT(peak_bytes_of([&] { c = a.t(); }), 2 * whole / ranks());
  EXPECT_LT(peak_bytes_of([&] { c = cumsum(a, axis(0)); }), whole / 2);
  EXPECT_LE(bytes_sent_by([&] { c = a * b; }), whole);
  EXPECT_LT(bytes_sent_by([&] { c = take(a, rows, axis(0)); }), whole / 2);
  EXPECT_LT(bytes_sent_by([&] { scatter_add(c, rows, a, axis(0)); }), whole / 2);
  for (const formula_2& formula :
       {formula_2(a * b), formula_2(a.t() * b), formula_2(a * b.t()), formula_2(abs(fft::fftn(a))),
        formula_2(max(points * points.t(), axis(1), keepdims))}) {
    const std::string plan = text_of(explain(formula));
    EXPECT_EQ(plan.find("gather of"), std::string::npos) << plan;
    EXPECT_EQ(plan.find("broadcast"), std::string::npos) << plan;
  }
  EXPECT_NE(text_of(explain(sort(reshape(a, {-1}), axis(0)))).find("gather of"), std::string::npos);
}

TEST(Distributed, ScatterInTheOrderOfTheIndices) {
  const auto scattered = [] {
    matrix<double> a = noise(1, 9000, 3), b = noise(2, 4, 3);
    const vector<int> rows = rng(3).integers<int>({20000}, 0, 9000);
    const matrix<double> terms = noise(4, 20000, 3);
    put(a, rows, terms, axis(0));
    scatter_add(a, flip(rows, axis(0)), terms, axis(0));
    scatter_max(b, mod(rows, 4), terms, axis(0));
    return values(concat(a, b, axis(0)));
  };
  const std::vector<double> shared = scattered();
  const context_scope alone(context::host());
  EXPECT_TRUE(near(shared, scattered(), 1e-13, 1e-15));
}

TEST(Distributed, ScatterAndFindAFewElementsCheaply) {
  vector<double> x(100'000);
  // Less than a copy of the part. A GPU needs a list for each target.
  EXPECT_LT(peak_bytes_of([&] {
              scatter_add(x, vector<int>{99'999, 5, 5}, vector<double>{1, 2, 2}, axis(0));
            }),
            local(x).size() * 8);
  EXPECT_TRUE(throws<argument_error>(
      [&] { scatter_add(x, vector<int>{100'000}, vector<double>{8}, axis(0)), synchronize(); },
      {"100000"}));
  EXPECT_EQ(sum(x).item(), 5);
  vector<double> best;
  vector<index_t> places;
  EXPECT_LT(bytes_sent_by([&] { tie(best, places) = topk(x, 3, axis(0)); }), x.size());
  EXPECT_TRUE(holds(places, {5, 99'999, 0}));
}

TEST(Distributed, AllHearOfABadIndex) {
  const matrix<double> a = noise(1, 20, 4);
  vector<int> indices(20, split(0));
  indices(19) = 77;
  const std::string last = ranks() > 1 ? "rank " + std::to_string(ranks() - 1) : "77";
  EXPECT_TRUE(throws<argument_error>([&] { take(a, indices, axis(0)).to_host(); }, {"77", last}));
  EXPECT_TRUE(throws<argument_error>([&] { take(arange<double>(3), indices, axis(0)).to_host(); },
                                     {"77", last}));
  EXPECT_EQ(sum(indices).item(), 77);
}

TEST(Distributed, SolveWithGhostColumns) {
  constexpr index_t side = 100, n = side * side;
  std::vector<index_t> rows, columns;
  std::vector<double> elements;
  for (index_t i = 0; i < n; ++i) {
    for (const index_t j : {i - side, i - 1, i, i + 1, i + side}) {
      if (j < 0 || j >= n) continue;
      rows.push_back(i);
      columns.push_back(j);
      elements.push_back(i == j ? 4.5 : -1);
    }
  }
  const auto a = csr_matrix<double>::from_triplets(n, n, rows, columns, elements);
  const vector<double> expected = sin(arange<double>(n));
  vector<double> b(n), x(n);
  const int neighbours = int(rank() > 0) + int(rank() < ranks() - 1);
  EXPECT_EQ(bytes_sent_by([&] { b = a * expected; }), neighbours * side * 8);
  EXPECT_LE(local(a.values()).size(), a.nnz() / ranks() + 2 * side);
  EXPECT_LT(max(abs(expected * a - b)).item(), 1e-14);
  EXPECT_TRUE(sparse::cg(a, b, x, {.tolerance = 1e-12}).converged);
  EXPECT_LT(max(abs(x - expected)).item(), 1e-10);
}

TEST(Distributed, ReplayCapturedSteps) {
  vector<double> x(ones<double>(30), split(0));
  scalar<bool> done;
  const auto step = capture([&] {
    x = 0.25 * (x + roll(x, 1, axis(0)));
    done = sum(x) < 1;
  });
  EXPECT_EQ(step.until(done, 100), 5);
  EXPECT_TRUE(is_filled_with(x, 1.0 / 32));
}

TEST(Distributed, ReplayLoopsOnWholeTensorsAsOneDeviceDoes) {
  vector<double> x(ones<double>(300), replicated);
  const auto halve = [&] {
    for (int i = 0; i < 10; ++i) x = 0.25 * (x + roll(x, 1, axis(0)));
  };
  EXPECT_EQ(text_of(explain(halve)).find("sweep of") != std::string::npos, runs_kernels());
  EXPECT_EQ(bytes_sent_by([&] { capture(halve)(); }), 0);
  EXPECT_TRUE(is_filled_with(x, 1.0 / 1024));
}

TEST(Distributed, LoadAndSaveTheirOwnParts) {
  // The ranks have one parent.
  const std::filesystem::path path =
      std::filesystem::temp_directory_path() /
      ("gx-ranks-" + std::to_string(ranks() > 1 ? getppid() : getpid()) + ".npy");
  const matrix<double> a = noise(1, 301, 200);
  EXPECT_EQ(bytes_sent_by([&] { save(path, a); }), 0);
  matrix<float> loaded;
  EXPECT_EQ(bytes_sent_by([&] { loaded = load<matrix<float>>(path); }), 0);
  EXPECT_TRUE(all_of(loaded == cast<float>(a)).item());
  save(path, a.t());
  {
    const context_scope alone(context::host());
    EXPECT_TRUE(same(values(load<matrix<double>>(path)), values(noise(1, 301, 200).t())));
  }
  EXPECT_TRUE(
      throws<io_error>([&] { save("/nowhere/a.npy", a); }, {"/nowhere/a.npy", "No such file"}));
  if (rank() == 0) std::filesystem::remove(path);
}

}  // namespace
}  // namespace gx::testing
