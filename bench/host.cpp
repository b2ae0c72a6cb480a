// The host back end, beside CBLAS and Eigen.
#include <gx/gx.hpp>

#include <cblas.h>
#include <unistd.h>

#include <Eigen/Core>
#include <filesystem>

#include "comparison.hpp"

namespace bench {
namespace {

std::vector<double> widened(const float* values, gx::index_t count) {
  return {values, values + count};
}

void dense_layer(benchmark::State& state) {
  const gx::context_scope scope(gx::context::host());
  constexpr int n = 1024;
  gx::rng rng(1);
  const gx::matrix<float> a = rng.normal<float>({n, n}), b = rng.normal<float>({n, n});
  const gx::vector<float> bias = rng.normal<float>({n});
  gx::matrix<float> ours(n, n), theirs(n, n);
  const comparison pair{.gx = [&](int) { ours = relu(a * b + bias); },
                        .rival =
                            [&](int) {
                              cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, n, n, n, 1,
                                          a.data(), n, b.data(), n, 0, theirs.data(), n);
                              const float* const offsets = bias.data();
                              for (float* row = theirs.data(); row != theirs.data() + theirs.size();
                                   row += n) {
                                for (int j = 0; j < n; ++j)
                                  row[j] = std::max(row[j] + offsets[j], 0.0F);
                              }
                            },
                        .rival_name = "CBLAS and a loop",
                        .operations = 2.0 * n * n * n};
  pair.gx(0);
  pair.rival(0);
  check_close(widened(ours.data(), ours.size()), widened(theirs.data(), theirs.size()), 1e-6);
  report(state, pair, host_seconds);
}

void elementwise(benchmark::State& state) {
  const gx::context_scope scope(gx::context::host());
  constexpr int n = 1 << 24;
  gx::rng rng(2);
  const gx::vector<float> x = rng.uniform<float>({n}), y = rng.uniform<float>({n}),
                          z = rng.uniform<float>({n});
  gx::vector<float> ours(n), theirs(n);
  const auto in_eigen = [](const gx::vector<float>& values) {
    return Eigen::ArrayXf::MapAligned(values.data(), n);
  };
  const comparison pair{.gx = [&](int) { ours = 2 * x + y % z; },
                        .rival =
                            [&](int) {
                              Eigen::ArrayXf::MapAligned(theirs.data(), n) =
                                  2 * in_eigen(x) + in_eigen(y) * in_eigen(z);
                            },
                        .rival_name = "Eigen",
                        .bytes = 4.0 * n * sizeof(float)};
  pair.gx(0);
  pair.rival(0);
  check_close(widened(ours.data(), n), widened(theirs.data(), n), 1e-6);
  report(state, pair, host_seconds);
}

// Two million entries at random places, with every digit of a double.
void load_matrix_market(benchmark::State& state) {
  const gx::context_scope scope(gx::context::host());
  using sparse = gx::csr_matrix<double>;
  constexpr int n = 200'000, entries = 2'000'000;
  gx::rng rng(3);
  const auto places = [&] { return rng.integers<int>({entries}, 0, n).to_host(); };
  const sparse saved =
      sparse::from_triplets(n, n, places(), places(), rng.normal<double>({entries}).to_host());
  const auto path =
      std::filesystem::temp_directory_path() / ("gx_bench_" + std::to_string(getpid()) + ".mtx");
  gx::save(path, saved.t());
  check_close(doubles(gx::load<sparse>(path).values()), doubles(sparse(saved.t()).values()), 0);
  report(state, {.gx = [&](int) { gx::load<sparse>(path); }, .bytes = double(file_size(path))},
         host_seconds);
  remove(path);
}

}  // namespace

void add_host_benchmarks() {
  benchmark::AddCustomContext("host_rivals", "Eigen " + std::to_string(EIGEN_WORLD_VERSION) + "." +
                                                 std::to_string(EIGEN_MAJOR_VERSION));
  add("host/dense_layer", dense_layer);
  add("host/elementwise", elementwise);
  add("host/load_mtx", load_matrix_market);
  add_everyday_benchmarks(true, host_seconds);
}

}  // namespace bench
