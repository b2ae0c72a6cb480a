// Everyday formulas that no kernel was written for. everyday_peer.py has the rivals. On the host
// they have about a 16th of the size.
#include "trial.hpp"

namespace bench {
namespace {

void scatter(const trial& t, auto sums, const auto& terms, auto... order) {
  const gx::vector<index_t> places = indices(terms.extent(0), sums.extent(0));
  t.run(sums, [&](int) { scatter_add(sums, places, terms, axis(0), order...); });
}

void gravity(const trial& t) {
  const index_t n = t.size(16384, 4096);
  const auto points = data(1, n, 3);
  const auto d = expand_dims(points, axis(0)) - expand_dims(points, axis(1));
  const auto r = rsqrt(sum(square(d), axis(2), keepdims) + 0.01F);
  t.assign(sum(d % r % r % r % data(2, 1, n, 1), axis(1)));
}

void stencil_25(const trial& t) {
  const index_t n = t.size(512, 203);
  const auto u = data(1, n, n, n);
  const auto at = [&](int i, int j, int k) {
    return u(range(4 + i, n - 4 + i), range(4 + j, n - 4 + j), range(4 + k, n - 4 + k));
  };
  gx::expr<float, 3> total = at(0, 0, 0);
  for (int d = 1; d <= 4; ++d)
    total = total +
            (at(d, 0, 0) + at(-d, 0, 0) + at(0, d, 0) + at(0, -d, 0) + at(0, 0, d) + at(0, 0, -d)) *
                (1 / float(d));
  t.assign(total);
}

// clang-format off
std::vector<row> formulas() {
  return {
    {"manhattan", [](const trial& t) {
       const index_t n = t.size(4096, 1024);
       t.assign(sum(abs(data(1, n, 1, 64) - data(2, 1, n, 64)), axis(2))); }},
    {"min_plus", [](const trial& t) {
       const index_t n = t.size(1024, 400);
       t.assign(min(data(1, n, n, 1) + data(2, 1, n, n), axis(1))); }},
    {"gravity", gravity},
    {"lengths_of_3", [](const trial& t) { t.assign(norm(data(1, 16 * t.million(), 3), axis(1))); }},
    {"normalise_3", [](const trial& t) {
       const auto p = data(1, 16 * t.million(), 3);
       t.assign(p / sqrt(sum(square(p), axis(1), keepdims))); }},
    {"transpose_3", [](const trial& t) { t.assign(data(1, 16 * t.million(), 3).t()); }},
    {"rotate_3", [](const trial& t) { t.assign(data(1, 16 * t.million(), 3) * data(2, 3, 3)); }},
    {"softmax_10", [](const trial& t) { t.assign(softmax(data(1, 4 * t.million(), 10), axis(1))); }},
    {"softmax_50257", [](const trial& t) { t.assign(softmax(data<bfloat16>(1, t.size(2048, 128), 50257), axis(1))); }},
    {"reverse_6_axes", [](const trial& t) {
       const index_t n = t.size(20, 13);
       t.assign(permute(data(1, n, n, n, n, n, n), 5, 4, 3, 2, 1, 0)); }},
    {"cumsum_16", [](const trial& t) { t.assign(cumsum(data(1, 4 * t.million(), 16), axis(1))); }},
    {"powers", [](const trial& t) {
       const auto x = data(1, 64 * t.million());
       t.assign(pow(x, 2) + pow(x, 3)); }},
    {"logsumexp_double", [](const trial& t) {
       const index_t n = t.size(4096, 1024);
       t.assign(logsumexp(data<double>(1, 2 * n, n), axis(1))); }},
    {"stencil_25", stencil_25},
    {"take_columns", [](const trial& t) {
       const index_t n = t.size(8192, 2048);
       t.assign(take(data(1, n, n), indices(n / 2, n), axis(1))); }},
    {"concat", [](const trial& t) {
       const index_t n = t.size(4096, 1024);
       t.assign(concat(exp(data(1, 2 * n, n)), 2 * data(2, 2 * n, n), axis(1))); }}};
}

std::vector<row> products() {
  return {
    {"diagonal_product", [](const trial& t) {
       const index_t n = t.size(4096, 1024);
       t.assign(diag(data(1, n)) * data(2, n, n)); }},
    {"trace_product", [](const trial& t) {
       const index_t n = t.size(4096, 1024);
       t.assign(trace(data(1, n, n) * data(2, n, n))); }},
    {"real_times_complex", [](const trial& t) {
       const index_t n = t.size(2048, 812);
       t.assign(data(1, n, n) * gx::eval(data(2, n, n) + std::complex<float>(0, 1) * data(3, n, n))); }},
    {"product_with_nan", [](const trial& t) {
       const index_t n = t.size(2048, 812);
       auto a = data(1, n, n);
       a.row(7) = std::nanf("");
       t.assign(a * data(2, n, n)); }},
    {"vector_times_matrix", [](const trial& t) {
       const index_t n = t.size(12288, 3072);
       t.assign(data(1, n) * data(2, n, n)); }},
    {"two_products", [](const trial& t) {
       const index_t n = t.size(8192, 2048);
       t.assign(data<bfloat16>(1, n, 256) * data<bfloat16>(2, 256, n) + data<bfloat16>(3, n, 256) * data<bfloat16>(4, 256, n)); }},
    {"attention", [](const trial& t) {
       const auto operand = [&](int seed) { return data<bfloat16>(seed, t.size(64, 4), t.size(4096, 2048), 64); };
       t.assign(softmax(0.125F * (operand(1) * operand(2).t()), axis(2)) * operand(3)); }}};
}

template <auto... Order>
std::vector<row> scatters(const std::string& suffix) {
  return {
    {"scatter_few" + suffix, [](const trial& t) {
       scatter(t, gx::matrix<float>(t.million(), 128), data(1, t.million() / 256, 128), Order...); }},
    {"scatter_rows" + suffix, [](const trial& t) {
       scatter(t, gx::matrix<float>(t.million() / 16, 128), data(1, t.million(), 128), Order...); }},
    {"scatter_elements" + suffix, [](const trial& t) {
       scatter(t, gx::vector<float>(4 * t.million()), data(1, 32 * t.million()), Order...); }}};
}
// clang-format on

void histogram(const trial& t) {
  scatter(t, gx::vector<index_t>(256), gx::ones<index_t>({32 * t.million()}));
}

// Of the 5-point stencil on a periodic grid of 512 x 512.
std::vector<row> sparse_algebra() {
  using matrix = gx::csr_matrix<double>;
  static constexpr index_t side = 512, n = side * side;
  const auto timing = [](auto operation) {
    return [operation](const trial& t) {
      const gx::vector<index_t> offsets{-side, -1, 0, 1, side},
          i = mod(gx::arange<index_t>(5 * n), n);
      const gx::vector<index_t> j = mod(i + repeat(offsets, n, axis(0)), n);
      const gx::vector<double> values = data<double>(1, 5 * n);
      const auto assemble = [&] { return matrix::from_triplets(n, n, i, j, values); };
      const matrix a = assemble(), b(a.t());
      t.repeat([&] { return gx::vector<double>(operation(assemble, a, b).values()); });
    };
  };
  return {{"assembly",
           timing([](const auto& assemble, const matrix&, const matrix&) { return assemble(); })},
          {"sum", timing([](const auto&, const matrix& a, const matrix& b) { return a + b; })},
          {"product", timing([](const auto&, const matrix& a, const matrix& b) { return a * b; })}};
}

}  // namespace

void add_everyday_benchmarks(bool on_host, stopwatch seconds) {
  for (const std::vector<row>& rows :
       {formulas(), products(), scatters(""), scatters<gx::any_order>("/any_order"),
        std::vector{row{"histogram", histogram}}}) {
    add_rows("everyday/", rows, on_host, seconds);
  }
  if (on_host) add_rows("sparse/", sparse_algebra(), on_host, seconds);
}

}  // namespace bench
