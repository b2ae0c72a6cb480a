// Times the BLAS and LAPACK on matrices of 400, and prints a name and microseconds on each line. It
// knows nothing of gx, so run.py runs it with the drop-in preloaded and without.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <functional>
#include <random>
#include <vector>

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
void daxpy_(...), dgemv_(...), dsymv_(...), dgemm_(...), dtrsm_(...), dsyev_(...), dgeev_(...),
    dgesvd_(...);
double ddot_(...);
}
// NOLINTEND(readability-identifier-naming)

namespace {

void print_time(const char* name, int calls, const std::function<void()>& work) {
  double least = 1e9;
  for (int round = 0; round < 3; ++round) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < calls; ++i) work();
    least = std::min(
        least, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  std::printf("%s %g\n", name, 1e6 * least / calls);
}

}  // namespace

int main() {
  const int n = 400, step = 1, room = 64 * n;
  const double one = 1, zero = 0;
  std::mt19937 random(1);
  std::vector<double> a(std::size_t{n} * n), work(room), x(n, 1), y(n), z(n);
  std::generate(a.begin(), a.end(),
                [&] { return std::normal_distribution<double>(0, 0.05)(random); });
  std::vector<double> b = a;
  const auto fresh = [&] { return (b = a).data(); };
  int status = 0;

  print_time("daxpy", 100000, [&] { daxpy_(&n, &one, x.data(), &step, y.data(), &step); });
  print_time("ddot", 100000, [&] { ddot_(&n, x.data(), &step, y.data(), &step); });
  print_time("dgemv", 1000, [&] {
    dgemv_("N", &n, &n, &one, a.data(), &n, x.data(), &step, &zero, y.data(), &step);
  });
  print_time("dsymv", 1000,
             [&] { dsymv_("L", &n, &one, a.data(), &n, x.data(), &step, &zero, y.data(), &step); });
  print_time("dgemm", 20, [&] {
    dgemm_("N", "N", &n, &n, &n, &one, a.data(), &n, a.data(), &n, &zero, b.data(), &n);
  });
  print_time("dtrsm", 20,
             [&] { dtrsm_("L", "L", "N", "U", &n, &n, &one, a.data(), &n, fresh(), &n); });
  print_time("dsyev", 1,
             [&] { dsyev_("V", "L", &n, fresh(), &n, y.data(), work.data(), &room, &status); });
  print_time("dgeev", 1, [&] {
    dgeev_("N", "N", &n, fresh(), &n, y.data(), z.data(), nullptr, &step, nullptr, &step,
           work.data(), &room, &status);
  });
  print_time("dgesvd", 1, [&] {
    dgesvd_("N", "N", &n, &n, fresh(), &n, y.data(), nullptr, &step, nullptr, &step, work.data(),
            &room, &status);
  });
  return status;
}
