// Forks again and again while other threads use gx, and expects each child to be able to use it
// too. Each round is a new process, so that its first forks meet gx while it starts.
#include <gx/gx.hpp>

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <iostream>
#include <thread>
#include <vector>

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
double cblas_ddot(int n, const double* x, int incx, const double* y, int incy);
void cblas_dgemm(int order, int transposes_a, int transposes_b, int m, int n, int k, double alpha,
                 const double* a, int lda, const double* b, int ldb, double beta, double* c,
                 int ldc);
}
// NOLINTEND(readability-identifier-naming)

namespace {

// Small calls spend most of their time under gx's locks.
bool calls_the_drop_in() {
  const std::vector<double> x(9, 2);
  return std::ranges::all_of(std::array{1, 2, 3, 4, 5, 6, 7, 8, 9}, [&](int n) {
    return cblas_ddot(n, x.data(), 1, x.data(), 1) == 4 * n;
  });
}

// This is large enough for the threads of the system's BLAS.
bool multiplies() {
  constexpr int row_major = 101, no_transpose = 111, n = 128;
  const std::vector<double> a(std::size_t{n} * n, 2);
  std::vector<double> c(a.size());
  cblas_dgemm(row_major, no_transpose, no_transpose, n, n, n, 1, a.data(), n, a.data(), n, 0,
              c.data(), n);
  return std::ranges::all_of(c, [](double each) { return each == 4 * n; });
}

// With OpenMP's threads, and with LAPACK.
bool uses_tensors() {
  const gx::context_scope scope(gx::context::host());
  const gx::vector<double> x = gx::arange<double>(1 << 18);
  return sum(2 * x + 1).item() == 0x1p36 && sum(inv(2 * gx::eye<double>(128))).item() == 64;
}

constexpr std::array jobs{calls_the_drop_in, multiplies, calls_the_drop_in, uses_tensors};

template <class Work>
bool in_child(unsigned seconds, Work work) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(seconds);
    _exit(work() ? 0 : 1);
  }
  int status = 1;
  waitpid(child, &status, 0);
  if (WIFSIGNALED(status)) std::cerr << "a process ended with signal " << WTERMSIG(status) << '\n';
  return status == 0;
}

bool forks_beside_threads() {
  constexpr int forks = 12;
  std::atomic<bool> is_right = true;
  std::atomic<bool> is_over = false;
  std::vector<std::thread> threads;
  threads.reserve(jobs.size());
  for (const auto job : jobs) {
    threads.emplace_back([&, job] {
      while (!is_over) {
        if (!job()) is_right = false;
      }
    });
  }
  const auto do_all = [] { return std::ranges::all_of(jobs, [](auto job) { return job(); }); };
  for (int i = 0; i < forks && is_right; ++i) {
    if (!in_child(30, do_all)) is_right = false;
  }
  is_over = true;
  for (std::thread& each : threads) each.join();
  return is_right;
}

}  // namespace

int main() {
  constexpr int rounds = 10;
  for (int round = 0; round < rounds; ++round) {
    if (!in_child(120, forks_beside_threads)) return 1;
  }
  return 0;
}
