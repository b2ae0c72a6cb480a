// relu(A*B + bias) as one kernel.
//
//   dense_layer           on generated data: the plan, the error and the speed
//   dense_layer FOLDER    a two-layer network that reads digits, from X, W1, b1, W2, b2, labels
//                         and logits (.npy)
#include <gx/gx.hpp>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <iostream>
#include <limits>

namespace {

template <class T>
std::vector<double> as_doubles(const T& expression) {
  return gx::cast<double>(expression).to_host();
}

// The largest difference from plain loops in double over a few rows, relative to the largest value.
template <class T>
double relative_error(const gx::matrix<T>& D, const gx::matrix<T>& A, const gx::matrix<T>& B,
                      const gx::vector<T>& bias) {
  const std::vector<double> right = as_doubles(B);
  double error = 0;
  double largest = 0;
  for (const gx::index_t row : {gx::index_t{0}, A.rows() / 3, A.rows() - 1}) {
    const std::vector<double> left = as_doubles(A.row(row));
    const std::vector<double> computed = as_doubles(D.row(row));
    std::vector<double> sums = as_doubles(bias);
    for (std::size_t k = 0; k < left.size(); ++k) {
      for (std::size_t j = 0; j < sums.size(); ++j) sums[j] += left[k] * right[k * sums.size() + j];
    }
    for (std::size_t j = 0; j < sums.size(); ++j) {
      const double difference = std::abs(computed[j] - std::max(sums[j], 0.0));
      error = difference <= error ? error : difference;  // keeps a NaN
      largest = std::max(largest, sums[j]);
    }
  }
  return error / largest;
}

template <class T>
bool run_generated(const char* type, gx::index_t n, double tolerance) {
  gx::rng rng(42);
  const gx::matrix<T> A = rng.normal<T>({n, n}), B = rng.normal<T>({n, n});
  const gx::vector<T> bias = rng.normal<T>({n});

  gx::matrix<T> D = relu(A * B + bias);  // the first use compiles

  constexpr int repeats = 20;
  gx::synchronize();
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < repeats; ++i) D = relu(A * B + bias);
  gx::synchronize();
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;

  const double error = relative_error(D, A, B, bias);
  std::cout << '\n'
            << type << ", " << gx::explain(relu(A * B + bias)) << "error: " << error
            << "\nspeed: " << 2e-12 * std::pow(n, 3) * repeats / elapsed.count() << " TFLOP/s\n";
  return error <= tolerance;
}

template <class T>
bool run_digits(const char* type, const std::string& folder, double tolerance) {
  const auto X = gx::load<gx::matrix<T>>(folder + "/X.npy");
  const auto W1 = gx::load<gx::matrix<T>>(folder + "/W1.npy");
  const auto b1 = gx::load<gx::vector<T>>(folder + "/b1.npy");
  const auto W2 = gx::load<gx::matrix<T>>(folder + "/W2.npy");
  const auto b2 = gx::load<gx::vector<T>>(folder + "/b2.npy");
  const auto labels = gx::load<gx::vector<std::int64_t>>(folder + "/labels.npy").to_host();
  const auto expected = gx::load<gx::matrix<double>>(folder + "/logits.npy");

  const auto network = relu(X * W1 + b1) * W2 + b2;
  const gx::matrix<T> logits = network;

  const std::vector<double> scores = as_doubles(logits);
  int right = 0;
  for (gx::index_t i = 0; i < logits.rows(); ++i) {
    const auto row = scores.begin() + i * logits.cols();
    right += int(std::max_element(row, row + logits.cols()) - row == labels.at(i));
  }
  const auto largest = [](const std::vector<double>& values) {
    return *std::max_element(values.begin(), values.end());
  };
  const double error = largest(abs(logits - expected).to_host()) / largest(abs(expected).to_host());
  std::cout << '\n'
            << type << ", " << gx::explain(network) << "error: " << error << "\nright: " << right
            << " of " << labels.size() << '\n';
  return error <= tolerance;
}

}  // namespace

int main(int argc, char** argv) try {
  const gx::context context = gx::current_context();
  std::cout << "device: " << context.name() << '\n';
  const double float_tolerance = 16 * std::numeric_limits<float>::epsilon();
  const double bfloat16_tolerance = std::numeric_limits<gx::bfloat16>::epsilon();
  bool accurate = true;
  if (argc > 1) {
    accurate &= run_digits<float>("float", argv[1], float_tolerance);
    accurate &= run_digits<gx::bfloat16>("bfloat16", argv[1], bfloat16_tolerance);
  } else {
    const gx::index_t n = context.is_gpu() ? 4096 : 1024;
    accurate &= run_generated<float>("float", n, float_tolerance * std::sqrt(n) / 8);
    accurate &= run_generated<gx::bfloat16>("bfloat16", n, bfloat16_tolerance);
  }
  if (!accurate) std::cerr << "dense_layer: an error is larger than its type explains\n";
  return accurate ? 0 : 1;
} catch (const std::exception& failure) {
  std::cerr << "dense_layer: " << failure.what() << '\n';
  return 1;
}
