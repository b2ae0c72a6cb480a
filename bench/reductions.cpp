// Workloads that reduce. Those with no rival here have theirs in torch_peer.py, with the same
// shapes.
#include <gx/gx.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "cuda_rivals.hpp"

namespace bench {
namespace {

using gx::axis, gx::index_t, gx::keepdims;
using matrix = gx::matrix<float>;
using vector = gx::vector<float>;

double total(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0);
}

// From one point to each row of `points`.
std::vector<double> squared_distances(const std::vector<double>& point,
                                      const std::vector<double>& points) {
  std::vector<double> distances(points.size() / point.size());
  for (std::size_t i = 0; i < points.size(); ++i)
    distances[i / point.size()] += std::pow(points[i] - point[i % point.size()], 2);
  return distances;
}

void kmeans(benchmark::State& state) {
  constexpr index_t n = 1 << 20, clusters = 1024, d = 32;
  gx::rng rng(1);
  const matrix x = rng.normal<float>({n, d}), c = rng.normal<float>({clusters, d});
  gx::vector<index_t> nearest;
  const auto run = [&](int) { nearest = argmin(sum(c % c, axis(1)) - 2 * (x * c.t()), axis(1)); };
  run(0);
  for (const index_t i : {index_t{0}, n / 3, n - 1}) {
    const std::vector<double> distances = squared_distances(doubles(x.row(i)), doubles(c));
    check_close({distances.at(nearest(i).item())},
                {*std::min_element(distances.begin(), distances.end())}, 1e-6);
  }
  report(state, {.gx = run, .operations = 2.0 * n * clusters * d}, gpu_seconds);
}

void rbf(benchmark::State& state) {
  constexpr index_t n = 32768, d = 16;
  gx::rng rng(2);
  const matrix x = rng.normal<float>({n, d}), y = rng.normal<float>({n, d});
  const vector v = rng.normal<float>({n});
  vector result;
  const auto run = [&](int) {
    const auto distances = sum(x % x, axis(1), keepdims) + sum(y % y, axis(1)) - 2 * (x * y.t());
    result = exp(-0.05 * distances) * v;
  };
  run(0);
  const std::vector<double> distances = squared_distances(doubles(x.row(n - 1)), doubles(y));
  const auto term = [](double distance, double weight) {
    return std::exp(-0.05 * distance) * weight;
  };
  check_close(doubles(result(n - 1)),
              {std::inner_product(distances.begin(), distances.end(), doubles(v).begin(), 0.0,
                                  std::plus{}, term)},
              1e-4);
  report(state, {.gx = run, .operations = 2.0 * n * n * d}, gpu_seconds);
}

void logistic(benchmark::State& state) {
  constexpr index_t n = 1 << 20, d = 256;
  gx::rng rng(3);
  const matrix x = rng.normal<float>({n, d});
  const vector w = rng.normal<float>({d}), y = rng.normal<float>({n});
  vector gradient;
  const auto run = [&](int) { gradient = x.t() * (sigmoid(x * w) - y); };
  run(0);
  const std::vector<double> scores = doubles(x * w), column = doubles(x.col(5)),
                            targets = doubles(y), row = doubles(x.row(7));
  check_close({scores[7]}, {std::inner_product(row.begin(), row.end(), doubles(w).begin(), 0.0)},
              1e-5);
  double expected = 0;
  for (index_t i = 0; i < n; ++i)
    expected += column[i] * (1 / (1 + std::exp(-scores[i])) - targets[i]);
  check_close(doubles(gradient(5)), {expected}, 1e-4);
  report(state, {.gx = run, .bytes = 4.0 * n * d}, gpu_seconds);
}

void black_scholes(benchmark::State& state) {
  constexpr index_t n = 1 << 26;
  static constexpr double rate = 0.02, volatility = 0.3;
  gx::rng rng(4);
  const vector s = rng.uniform<float>({n}, 5, 30), k = rng.uniform<float>({n}, 1, 100),
               t = rng.uniform<float>({n}, 0.25, 10);
  // The same text serves tensors and, for the check, doubles.
  const auto prices = [](const auto& spot, const auto& strike, const auto& years, auto times) {
    using std::erfc, std::exp, std::log, std::sqrt;
    const auto spread = volatility * sqrt(years);
    const auto d1 = (log(spot / strike) + (rate + volatility * volatility / 2) * years) / spread;
    const auto discounted = times(strike, exp(-rate * years));
    const auto call = 0.5 * (times(spot, erfc(-0.70710678 * d1)) -
                             times(discounted, erfc(-0.70710678 * (d1 - spread))));
    return std::pair(call, call - spot + discounted);
  };
  vector calls, puts;
  const auto run = [&](int) {
    const auto [call, put] = prices(s, k, t, std::modulus{});
    gx::tie(calls, puts) = gx::results(call, put);
  };
  run(0);
  const auto [call, put] =
      prices(doubles(s(9))[0], doubles(k(9))[0], doubles(t(9))[0], std::multiplies{});
  check_close({calls(9).item(), puts(9).item()}, {call, put}, 1e-5);
  report(state, {.gx = run, .bytes = 5 * 4.0 * n}, gpu_seconds);
}

void softmax(benchmark::State& state, index_t rows, index_t cols) {
  const matrix x = gx::rng(5).normal<float>({rows, cols});
  matrix y = gx::softmax(x, axis(1));
  std::vector<double> expected = doubles(x.row(rows - 1));
  for (double& value : expected) value = std::exp(value);
  const double divisor = total(expected);
  for (double& value : expected) value /= divisor;
  check_close(doubles(y.row(rows - 1)), expected, 1e-5);
  report(state, {.gx = [&](int) { y = gx::softmax(x, axis(1)); }, .bytes = 8.0 * double(x.size())},
         gpu_seconds);
}

std::pair<double, double> mean_and_variance(const std::vector<double>& values) {
  const auto count = double(values.size());
  const double mean = total(values) / count;
  return {mean, std::inner_product(values.begin(), values.end(), values.begin(), 0.0) / count -
                    mean * mean};
}

void layer_norm(benchmark::State& state) {
  constexpr index_t rows = 16384, cols = 4096;
  gx::rng rng(6);
  const matrix x = rng.normal<float>({rows, cols}), r = rng.normal<float>({rows, cols});
  const vector gain = rng.normal<float>({cols}), bias = rng.normal<float>({cols});
  matrix y;
  const auto run = [&](int) {
    const auto z = x + r;
    y = mul(mul(z - mean(z, axis(1), keepdims), rsqrt(variance(z, axis(1), keepdims) + 1e-5)),
            gain) +
        bias;
  };
  run(0);
  std::vector<double> expected = doubles((x + r).row(rows - 1));
  const auto [centre, spread] = mean_and_variance(expected);
  const std::vector<double> gains = doubles(gain), biases = doubles(bias);
  for (index_t j = 0; j < cols; ++j)
    expected[j] = (expected[j] - centre) / std::sqrt(spread + 1e-5) * gains[j] + biases[j];
  check_close(doubles(y.row(rows - 1)), expected, 1e-5);
  report(state, {.gx = run, .bytes = 12.0 * rows * cols}, gpu_seconds);
}

void column_variance(benchmark::State& state) {
  const matrix x = gx::rng(7).normal<float>({1 << 20, 128});
  vector result = variance(x, axis(0));
  check_close(doubles(result(127)), {mean_and_variance(doubles(x.col(127))).second}, 1e-5);
  report(state,
         {.gx = [&](int) { result = variance(x, axis(0)); }, .bytes = 4.0 * double(x.size())},
         gpu_seconds);
}

// The rival copies half as many bytes as the reduction reads, so both move the same amount.
template <class Reduce, class Expect>
void add_plain(const std::string& name, Reduce reduce, Expect expect) {
  const auto measure = [=](benchmark::State& state, auto line_of, auto... along) {
    constexpr index_t n = 8192;
    const matrix x = gx::rng(8).uniform<float>({n, n});
    matrix copy(n / 2, n);
    auto result = gx::eval(reduce(x, along...));
    check_close({doubles(result).back()}, {expect(doubles(line_of(x)))}, 1e-6);
    report(
        state,
        {[&](int) { result = reduce(x, along...); },
         [&](int) { device_copy(copy.data(), x.data(), 2 * n * n); }, "cudaMemcpy", 0, 4.0 * n * n},
        gpu_seconds);
  };
  add(name + "/all",
      [=](auto& state) { measure(state, [](const matrix& x) { return x(gx::all, gx::all); }); });
  add(name + "/axis_0", [=](auto& state) {
    measure(
        state, [](const matrix& x) { return x.col(x.cols() - 1); }, axis(0));
  });
  add(name + "/axis_1", [=](auto& state) {
    measure(
        state, [](const matrix& x) { return x.row(x.rows() - 1); }, axis(1));
  });
}

void captured(benchmark::State& state) {
  vector x(1024), y(1024);
  const auto twenty = [&] {
    for (int i = 0; i < 10; ++i) {
      y = 0.5 * x + 1;
      x = 0.5 * y + 1;
    }
  };
  const gx::captured_step step = gx::capture(twenty);
  step();
  check_close(doubles(x(1023)), {2 - std::ldexp(1.0, -19)}, 0);
  report(state, {[&](int) { step(); }, [&](int) { twenty(); }, "the same, not captured"},
         gpu_seconds);
}

}  // namespace

void add_reduction_benchmarks() {
  add("kmeans", kmeans);
  add("rbf", rbf);
  add("logistic", logistic);
  add("black_scholes", black_scholes);
  add("softmax_short", [](auto& state) { softmax(state, 1 << 20, 64); });
  add("softmax_mid", [](auto& state) { softmax(state, 8192, 8192); });
  add("softmax_long", [](auto& state) { softmax(state, 64, 1 << 20); });
  add("layer_norm", layer_norm);
  add("column_variance", column_variance);
  using line = const std::vector<double>&;
  add_plain(
      "sum", [](const matrix& x, auto... along) { return sum(x, along...); }, total);
  add_plain(
      "max", [](const matrix& x, auto... along) { return max(x, along...); },
      [](line values) { return *std::max_element(values.begin(), values.end()); });
  add_plain(
      "argmax", [](const matrix& x, auto... along) { return argmax(x, along...); },
      [](line values) {
        return double(std::max_element(values.begin(), values.end()) - values.begin());
      });
  add("captured", captured);
}

}  // namespace bench
