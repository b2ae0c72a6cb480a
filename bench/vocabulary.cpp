// The array functions on a GPU. vocabulary_peer.py has the rivals.
#include "trial.hpp"

namespace bench {
namespace {

constexpr index_t many = 1 << 26;

// `data` repeats itself, and these hardly do.
gx::expr<float, 1> keys(int seed, index_t count) {
  return gx::eval(
      gx::cast<float>(sin(mod(gx::arange<double>(count) * 48271, 2147483647.0) + seed)));
}

gx::matrix<float> lines(index_t rows, index_t columns) {
  return reshape(keys(1, rows * columns), {rows, columns});
}

gx::vector<std::complex<float>> wave(int seed) {
  return data(seed, many) + std::complex<float>(0, 1) * data(seed + 1, many);
}

// Positive definite, so that every routine takes them.
gx::tensor<double, 3> matrices(index_t order) {
  const auto a = data<double>(1, (1 << 25) / order / order, order, order);
  return (a + a.t()) / double(2 * order) + 1.125 * gx::eye<double>(order);
}

// clang-format off
std::vector<row> formulas() {
  namespace fft = gx::fft;
  using gx::convolve_mode;
  return {
    {"topk", [](const trial& t) {
       const gx::matrix<float> x = lines(4096, 131072);
       gx::matrix<float> values;
       gx::matrix<index_t> places;
       t.run(values, [&](int) { gx::tie(values, places) = topk(x, 32, axis(1)); }); }},
    {"median", [](const trial& t) { t.assign(median(gx::eval(keys(1, many) + 2))); }},
    {"extract", [](const trial& t) {
       const auto x = keys(1, many);
       t.repeat([&] { return extract(x > 0, x); }); }},
    {"nonzero", [](const trial& t) {
       const gx::vector<bool> mask = keys(1, many) > 0;
       t.repeat([&] { return std::move(nonzero(mask)[0]); }); }},
    {"unique_values", [](const trial& t) {
       const auto x = keys(1, many);
       t.repeat([&] { return unique_values(x); }); }},
    {"searchsorted", [](const trial& t) { t.assign(searchsorted(gx::eval(sort(keys(1, many))), keys(2, many))); }},
    {"bincount", [](const trial& t) { t.assign(bincount(indices(many, 65536), 65536)); }},
    {"bincount_weights", [](const trial& t) { t.assign(bincount(indices(many, 1000), gx::eval(keys(1, many) + 1), 1000)); }},
    {"convolve_101", [](const trial& t) { t.assign(convolve(data(1, many), data(2, 101), convolve_mode::same)); }},
    {"convolve_7x7", [](const trial& t) { t.assign(convolve(data(1, 8192, 8192), data(2, 7, 7), convolve_mode::same)); }},
    {"convolve_5x5x5", [](const trial& t) { t.assign(convolve(data(1, 256, 256, 256), data(2, 5, 5, 5), convolve_mode::same)); }},
    {"fft", [](const trial& t) { t.assign(fft::fft(wave(1))); }},
    {"rfftn", [](const trial& t) { t.assign(fft::rfftn(data(1, 8192, 8192))); }},
    {"filter", [](const trial& t) { t.assign(fft::ifft(mul(fft::fft(wave(1)), wave(3)))); }},
    {"solve_one", [](const trial& t) {
       const gx::matrix<double> a = data<double>(1, 8, 8) + 8 * gx::eye<double>(8);
       const auto b = data<double>(2, 8);
       t.repeat([&] { return solve(a, b); }); }}};
}

std::vector<row> sorts(index_t length) {
  const std::string suffix = "/" + std::to_string(length);
  return {
    {"sort" + suffix, [=](const trial& t) { t.assign(sort(lines(many / length, length))); }},
    {"argsort" + suffix, [=](const trial& t) { t.assign(argsort(lines(many / length, length))); }}};
}

std::vector<row> batches(index_t order) {
  const std::string suffix = "/" + std::to_string(order);
  return {
    {"solve" + suffix, [=](const trial& t) {
       const auto a = matrices(order);
       const auto b = data<double>(2, a.extent(0), order, 1);
       t.repeat([&] { return solve(a, b); }); }},
    {"inv" + suffix, [=](const trial& t) { t.repeat([a = matrices(order)] { return inv(a); }); }},
    {"det" + suffix, [=](const trial& t) { t.assign(det(matrices(order))); }},
    {"cholesky" + suffix, [=](const trial& t) { t.repeat([a = matrices(order)] { return cholesky(a); }); }}};
}
// clang-format on

}  // namespace

void add_vocabulary_benchmarks(stopwatch seconds) {
  for (const std::vector<row>& rows : {sorts(many), sorts(1024), sorts(16), formulas(), batches(3),
                                       batches(6), batches(16), batches(32)})
    add_rows("vocabulary/", rows, false, seconds);
}

}  // namespace bench
