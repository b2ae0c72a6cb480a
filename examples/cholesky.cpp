// A blocked Cholesky factorisation, in place, with gx::blas on blocks of one matrix.
//
//   cholesky [ORDER]
#include <gx/gx.hpp>

#include <iostream>

namespace {

// Replaces the lower triangle of A by the L with L * L.t() == A. Nothing waits for the device.
void factorize(gx::matrix_view<double> A, gx::index_t block) {
  const gx::index_t n = A.rows();
  if (n == 1) {
    A = sqrt(A);
    return;
  }
  for (gx::index_t first = 0; first < n; first += block) {
    const gx::range own(first, std::min(first + block, n));
    const gx::range rest(std::min(first + block, n), n);
    factorize(A(own, own), std::max<gx::index_t>(block / 16, 1));
    gx::blas::trsm(gx::right, gx::upper, gx::non_unit_diagonal, 1, A(own, own).t(), A(rest, own));
    gx::blas::syrk(gx::lower, -1, A(rest, own), 1, A(rest, rest));
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const gx::index_t n = argc > 1 ? std::stol(argv[1]) : 1000;
  const gx::matrix<double> G = gx::rng(1).normal<double>({n, n});
  const gx::matrix<double> A = G * G.t() + n * gx::eye<double>(n);

  gx::matrix<double> factor = A;
  factorize(factor, 256);
  const auto L = triangular(factor, gx::lower);
  const double error = norm(L * L.t() - A) / norm(A);

  const gx::vector<double> b = gx::ones<double>({n});
  const gx::vector<double> x = solve(L.t(), solve(L, b));
  const double residual = norm(A * x - b) / norm(b);

  std::cout << "order " << n << " on " << gx::current_context().name()
            << ": the factors are off by " << error << ", and the residual of a solve is "
            << residual << '\n';
  return error < 1e-14 && residual < 1e-13 ? 0 : 1;
} catch (const std::exception& failure) {
  std::cerr << "cholesky: " << failure.what() << '\n';
  return 1;
}
