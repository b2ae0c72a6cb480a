// Solves A x = b by conjugate gradients, with the diagonal of A as the preconditioner. An iteration
// is three fused steps, replayed as one CUDA graph, and its scalars never leave the device.
//
//   conjugate_gradient            for the Laplacian on a grid of 40 x 40 x 40
//   conjugate_gradient FILE.mtx   for a symmetric positive definite matrix
#include <gx/gx.hpp>

#include <iostream>

namespace {

using sparse = gx::csr_matrix<double>;
using vector = gx::vector<double>;

constexpr double tolerance = 1e-10;
constexpr int iterations_between_looks = 5;  // Each look at the residual waits for the device.

sparse laplacian(int side) {
  const int size = side * side * side;
  std::vector<int> rows, columns;
  std::vector<double> values;
  const auto add = [&](int row, int column, double value) {
    rows.push_back(row);
    columns.push_back(column);
    values.push_back(value);
  };
  for (int point = 0; point < size; ++point) {
    add(point, point, 6);
    for (const int stride : {1, side, side * side}) {
      if (point / stride % side > 0) add(point, point - stride, -1);
      if (point / stride % side < side - 1) add(point, point + stride, -1);
    }
  }
  return sparse::from_triplets(size, size, rows, columns, values);
}

// An iteration after the exact solution would divide 0 by 0.
auto ratio(const auto& top, const auto& bottom) { return where(bottom == 0, 0, top / bottom); }

vector solve(const sparse& A, const vector& b) {
  const vector d = A.diagonal();
  if (!all_of(d > 0)) throw std::runtime_error("the diagonal is not positive, so neither is A");
  vector x(b.size()), q(b.size()), r = b, p = r / d;
  gx::scalar<double> alpha, beta, rz = dot(r, p), rr = dot(r, r);

  const auto iterate = gx::capture([&] {
    gx::tie(q, alpha) = gx::results(A * p, ratio(rz, dot(p, A * p)));
    const auto next_r = r - alpha * q;
    const auto next_rz = dot(next_r, next_r / d);
    gx::tie(x, r, beta, rz, rr) =
        gx::results(x + alpha * p, next_r, ratio(next_rz, rz), next_rz, dot(next_r, next_r));
    p = r / d + beta * p;
  });

  const double start = rr;
  for (gx::index_t done = 0; done <= 20 * b.size(); done += iterations_between_looks) {
    const double residual = std::sqrt(ratio(rr, start).item());
    if (done % 50 == 0)
      std::cout << "iteration " << done << ": residual " << residual << '\n' << std::flush;
    if (std::isnan(residual)) break;
    if (residual < tolerance) {
      std::cout << "converged in " << done << " iterations\n";
      return x;
    }
    for (int i = 0; i < iterations_between_looks; ++i) iterate();
  }
  throw std::runtime_error("it did not converge; is the matrix symmetric and positive definite?");
}

}  // namespace

int main(int argc, char** argv) try {
  const sparse A = argc > 1 ? gx::load<sparse>(argv[1]) : laplacian(40);
  if (A.rows() != A.cols()) throw std::runtime_error("the matrix is not square");
  std::cout << A.rows() << " rows and " << A.nnz() << " entries, on "
            << gx::current_context().name() << '\n';
  const vector b = A * gx::ones<double>({A.cols()});
  const vector x = solve(A, b);
  std::cout << "|b - A x| / |b| = " << ratio(norm(b - A * x), norm(b)).item() << '\n';
} catch (const std::exception& failure) {
  std::cerr << "conjugate_gradient: " << failure.what() << '\n';
  return 1;
}
