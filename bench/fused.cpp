// Fused workloads. Those with no rival here have theirs in torch_peer.py, with the same shapes.
#include <gx/gx.hpp>

#include <cmath>

#include "cuda_rivals.hpp"

namespace bench {
namespace {

using gx::all, gx::end, gx::range;

void copy(benchmark::State& state) {
  constexpr gx::index_t n = 1 << 27;
  const gx::vector<float> x = gx::rng(1).uniform<float>({n});
  gx::vector<float> y = x;
  check_close(doubles(y(range(end - 999, end))), doubles(x(range(end - 999, end))), 0);
  report(state,
         {.gx = [&](int) { y = x; },
          .rival = [&](int) { device_copy(y.data(), x.data(), n * sizeof(float)); },
          .rival_name = "cudaMemcpy",
          .bytes = 2.0 * n * sizeof(float)},
         gpu_seconds);
}

void transfer(benchmark::State& state, bool uploads) {
  constexpr gx::index_t n = 1 << 27;
  gx::vector<float> x = gx::rng(1).uniform<float>({n});
  std::vector<float> host = x.to_host();
  check_close({host.end() - 999, host.end()}, doubles(x(range(end - 999, end))), 0);
  const auto rival = [&](int) {
    device_copy(uploads ? x.data() : host.data(), uploads ? host.data() : x.data(),
                n * sizeof(float));
    gx::synchronize();
  };
  report(state,
         {[&](int) { uploads ? x.copy_from(host) : x.copy_to(host); }, rival, "cudaMemcpy", 0,
          double(n) * sizeof(float)},
         host_seconds);
}

void gated(benchmark::State& state) {
  using T = gx::bfloat16;
  constexpr gx::index_t n = 8192, k = 512;
  gx::rng rng(2);
  const gx::matrix<T> a = rng.normal<T>({n, k}), b = rng.normal<T>({k, n});
  const gx::matrix<T> g = rng.normal<T>({n, n}), r = rng.normal<T>({n, n});
  const gx::vector<T> bias = rng.normal<T>({n});
  gx::matrix<T> d(n, n);
  const auto run = [&](int) { d = gelu(a * b + bias) % g + r; };

  run(0);
  const auto left = doubles(a.row(n - 1)), right = doubles(b), gate = doubles(g.row(n - 1)),
             rest = doubles(r.row(n - 1));
  std::vector<double> expected = doubles(bias);
  for (gx::index_t j = 0; j < n; ++j) {
    for (gx::index_t i = 0; i < k; ++i) expected[j] += left[i] * right[i * n + j];
    expected[j] = expected[j] * std::erfc(-expected[j] / std::sqrt(2.0)) / 2 * gate[j] + rest[j];
  }
  check_close(doubles(d.row(n - 1)), expected, std::numeric_limits<T>::epsilon());
  report(state,
         {.gx = run, .operations = 2.0 * n * n * k, .bytes = (3.0 * n + 2 * k) * n * sizeof(T)},
         gpu_seconds);
}

void computed_operand(benchmark::State& state, gx::index_t n) {
  constexpr gx::index_t m = 1 << 17, k = 512;
  gx::rng rng(6);
  const gx::matrix<float> h = rng.normal<float>({m, k}), w = rng.normal<float>({k, n});
  const gx::vector<float> shift = rng.normal<float>({k});
  gx::matrix<float> fused, stored, operand;
  const comparison pair{[&](int) { fused = relu(h - shift) * w; },
                        [&](int) {
                          operand = relu(h - shift);
                          stored = operand * w;
                        },
                        "the same, operand stored", 2.0 * m * double(n) * k};
  pair.gx(0);
  pair.rival(0);
  check_close(doubles(fused.row(m - 1)), doubles(stored.row(m - 1)), 1e-6);
  report(state, pair, gpu_seconds);
}

void transpose_add(benchmark::State& state) {
  constexpr gx::index_t n = 8192;
  gx::rng rng(3);
  const gx::matrix<float> a = rng.normal<float>({n, n}), b = rng.normal<float>({n, n});
  gx::matrix<float> d = a + b.t();

  std::vector<double> expected = doubles(a.row(n - 2));
  const std::vector<double> column = doubles(b.col(n - 2));
  for (gx::index_t j = 0; j < n; ++j) expected[j] += column[j];
  check_close(doubles(d.row(n - 2)), expected, 1e-7);
  report(state, {.gx = [&](int) { d = a + b.t(); }, .bytes = 3.0 * n * n * sizeof(float)},
         gpu_seconds);
}

void stencil(benchmark::State& state) {
  constexpr gx::index_t n = 8192;
  const gx::matrix<double> u = gx::rng(4).normal<double>({n, n});
  const range before(0, end - 2), inside(1, end - 1), after(2, end);
  gx::matrix<double> d;
  const auto run = [&](int) {
    d = 0.25 * (u(before, inside) + u(after, inside) + u(inside, before) + u(inside, after));
  };

  run(0);
  const std::vector<double> rows = doubles(u(range(end - 3, end), all));
  std::vector<double> expected;
  for (gx::index_t j = n + 1; j < 2 * n - 1; ++j)
    expected.push_back((rows[j - n] + rows[j + n] + rows[j - 1] + rows[j + 1]) / 4);
  check_close(doubles(d.row(n - 3)), expected, 1e-15);
  report(state, {.gx = run, .bytes = double(u.size() + d.size()) * sizeof(double)}, gpu_seconds);
}

// 100 steps of a stencil, beside 100 copies of its array.
template <int Rank>
void time_loop(benchmark::State& state, const gx::tensor<double, Rank>& start, auto relax) {
  constexpr int steps = 100;
  gx::tensor<double, Rank> u = start, expected = start;
  const auto step = gx::capture([&] { relax(u); });
  step(steps);
  for (int i = 0; i < steps; ++i) relax(expected);
  check_close({max(abs(u - expected)).item()}, {0}, 0);
  const auto copies = [&](int) {
    for (int i = 0; i < steps; ++i)
      device_copy(expected.data(), start.data(), sizeof(double) * u.size());
  };
  report(state, {[&](int) { step(steps); }, copies, "cudaMemcpy, 100 times"}, gpu_seconds);
}

void add_time_loops() {
  static const range lo(0, end - 2), in(1, end - 1), hi(2, end);
  add("time_loop/5_points", [](auto& state) {
    time_loop<2>(state, gx::rng(1).uniform<double>({8192, 8192}), [](auto& u) {
      u(in, in) = 0.2 * (u(in, in) + u(in, lo) + u(in, hi) + u(lo, in) + u(hi, in));
    });
  });
  add("time_loop/7_points", [](auto& state) {
    time_loop<3>(state, gx::rng(1).uniform<double>({512, 512, 512}), [](auto& u) {
      u(in, in, in) = 0.4 * u(in, in, in) + 0.1 * (u(in, in, lo) + u(in, in, hi) + u(in, lo, in) +
                                                   u(in, hi, in) + u(lo, in, in) + u(hi, in, in));
    });
  });
}

void tiny(benchmark::State& state) {
  constexpr int n = 1024;
  gx::rng rng(5);
  const gx::vector<float> x = rng.normal<float>({n}), y = rng.normal<float>({n}),
                          z = rng.normal<float>({n});
  gx::vector<float> w = 2 * x + y % z;

  std::vector<double> expected = doubles(x);
  const auto second = doubles(y), third = doubles(z);
  for (int i = 0; i < n; ++i) expected[i] = 2 * expected[i] + second[i] * third[i];
  check_close(doubles(w), expected, 2e-7);
  report(state,
         {.gx = [&](int) { w = 2 * x + y % z; },
          .rival = [&](int) { cublas_saxpy(n, 2, x.data(), w.data()); },
          .rival_name = "one cublasSaxpy"},
         gpu_seconds);
}

}  // namespace

void add_fused_benchmarks() {
  add("copy", copy);
  add("transfer/to_gpu", [](auto& state) { transfer(state, true); });
  add("transfer/to_host", [](auto& state) { transfer(state, false); });
  add("gated", gated);
  for (const int n : {32, 64}) {
    add("computed_operand/" + std::to_string(n), [n](auto& state) { computed_operand(state, n); });
  }
  add("transpose_add", transpose_add);
  add("stencil", stencil);
  add_time_loops();
  add("tiny", tiny);
}

}  // namespace bench
