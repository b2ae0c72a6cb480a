// The heat equation on a square, written on slices, against its exact decay.
#include <gx/gx.hpp>

#include <iostream>
#include <numbers>

int main() try {
  constexpr gx::index_t n = 129;
  constexpr int steps = 1000;
  constexpr double diffusion = 0.2;  // the time step over the square of the spacing

  const auto wave = sin(gx::linspace<double>(0, std::numbers::pi, n));
  const gx::matrix<double> start = outer(wave, wave);
  gx::matrix<double> u = start, next(n, n);

  const gx::range before(0, gx::end - 2), inside(1, gx::end - 1), after(2, gx::end);
  for (int step = 0; step < steps; ++step) {
    const auto neighbours =
        u(before, inside) + u(after, inside) + u(inside, before) + u(inside, after);
    next(inside, inside) = u(inside, inside) + diffusion * (neighbours - 4 * u(inside, inside));
    swap(u, next);
  }

  // The start is an eigenvector of the scheme, so each step only scales it.
  const double factor = 1 - 8 * diffusion * std::pow(std::sin(std::numbers::pi / (2 * (n - 1))), 2);
  const double error = max(abs(u - std::pow(factor, steps) * start));
  std::cout << "centre: " << u(n / 2, n / 2) << "\nlargest error: " << error << '\n';
  return error < 1e-12 ? 0 : 1;
} catch (const std::exception& failure) {
  std::cerr << "heat_equation: " << failure.what() << '\n';
  return 1;
}
