// Nadaraya-Watson regression. The kernel matrix exists only in registers: both of its row sums are
// the epilogue of one product.
#include <gx/gx.hpp>

#include <iostream>

int main() try {
  constexpr gx::index_t samples = 8000, queries = 2000;
  constexpr double bandwidth = 0.08;
  const auto truth = [](const gx::matrix<float>& points) {
    return sin(3 * points.col(0)) % points.col(1);
  };

  gx::rng rng(2);
  const gx::matrix<float> X = rng.uniform<float>({samples, 2}, -1, 1);
  const gx::vector<float> y = truth(X) + rng.normal<float>({samples}, 0, 0.2);
  const gx::matrix<float> Q = rng.uniform<float>({queries, 2}, -0.8, 0.8);

  const auto distances =
      sum(Q % Q, gx::axis(1), gx::keepdims) + sum(X % X, gx::axis(1)) - 2 * (Q * X.t());
  const auto K = exp(-0.5 / (bandwidth * bandwidth) * distances);
  const auto estimate = K * y / sum(K, gx::axis(1));

  const double error = sqrt(mean(square(estimate - truth(Q))));
  std::cout << gx::explain(estimate) << "root mean square error: " << error
            << ", from noise of 0.2\n";
  return error < 0.04 ? 0 : 1;
} catch (const std::exception& failure) {
  std::cerr << "kernel_regression: " << failure.what() << '\n';
  return 1;
}
