// Calls the BLAS as any C program would, with a product large enough to be worth a GPU.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <vector>

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
void cblas_dgemm(int order, int transposes_a, int transposes_b, int m, int n, int k, double alpha,
                 const double* a, int lda, const double* b, int ldb, double beta, double* c,
                 int ldc);
void dgemm_(const char* transposes_a, const char* transposes_b, const int* m, const int* n,
            const int* k, const double* alpha, const double* a, const int* lda, const double* b,
            const int* ldb, const double* beta, double* c, const int* ldc);
}
// NOLINTEND(readability-identifier-naming)

int main(int argc, char** argv) {
  constexpr int row_major = 101, no_transpose = 111;
  const int n = argc > 1 ? int(std::strtol(argv[1], nullptr, 10)) : 600;
  const std::vector<double> a(std::size_t(n) * n, 2);
  std::vector<double> c(a.size(), 1);
  cblas_dgemm(row_major, no_transpose, no_transpose, n, n, n, 1, a.data(), n, a.data(), n, 1,
              c.data(), n);
  const int too_small = 1;
  dgemm_("n", "t", &n, &n, &n, a.data(), a.data(), &too_small, a.data(), &n, a.data(), c.data(),
         &n);
  const bool is_right = std::all_of(c.begin(), c.end(), [&](double x) { return x == 4.0 * n + 1; });
  std::fputs(is_right ? "all right\n" : "wrong\n", stderr);
  return is_right ? 0 : 1;
}
