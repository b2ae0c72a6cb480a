// Sparse products and an iteration of conjugate gradients, beside cuSPARSE and cuBLAS.
#include <gx/gx.hpp>

#include <cuda_runtime_api.h>
#include <cusparse.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <random>

#include "cuda_rivals.hpp"

namespace bench {
namespace {

using vector = gx::vector<double>;
using sparse = gx::bsr_matrix<double>;  // with blocks of 1 for CSR

constexpr double zero = 0, one = 1;

struct pattern {
  std::vector<int> offsets{0}, columns;

  int rows() const { return int(offsets.size()) - 1; }
};

// Each point of a cube, and its six neighbours.
pattern stencil(int side) {
  pattern made;
  for (int point = 0; point < side * side * side; ++point) {
    for (const int step : {-side * side, -side, -1, 0, 1, side, side * side}) {
      const int moved = step == 0 ? 0 : point / std::abs(step) % side + (step < 0 ? -1 : 1);
      if (moved >= 0 && moved < side) made.columns.push_back(point + step);
    }
    made.offsets.push_back(int(made.columns.size()));
  }
  return made;
}

// The share of rows longer than l is (4 / l)^1.5, and the columns are random and sorted.
pattern power_law(int rows) {
  std::mt19937 random(rows);
  pattern made;
  for (int row = 0; row < rows; ++row) {
    const auto length =
        int(std::min(4 / std::pow((random() + 1.0) * 0x1p-32, 1 / 1.5), 1.0 * rows));
    const int gap = rows / length;
    for (int i = 0; i < length; ++i) made.columns.push_back(i * gap + int(random() % gap));
    made.offsets.push_back(int(made.columns.size()));
  }
  return made;
}

sparse with_random_values(const pattern& where, int block) {
  const int size = where.rows() * block;
  vector values = gx::rng(1).normal<double>({where.columns.size() * block * block});
  return sparse::wrap(size, size, block, gx::vector<int>(where.offsets),
                      gx::vector<int>(where.columns), values);
}

struct handles {
  cusparseHandle_t sparse = nullptr;
  cublasHandle_t blas = nullptr;  // whose scalars are on the device

  handles() {
    check(cusparseCreate(&sparse));
    check(cublasCreate(&blas));
    check(cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_DEVICE));
  }
};

const handles& libraries() {
  static const handles all;
  return all;
}

call fastest(const std::vector<call>& candidates) {
  const auto time = [](const call& work) {
    work(0);
    return gpu_seconds(work, 5);
  };
  return *std::min_element(candidates.begin(), candidates.end(),
                           [&](const call& a, const call& b) { return time(a) < time(b); });
}

// y = a x: the fastest of cuSPARSE's algorithms, each after its preprocessing.
call best_cusparse_product(sparse& a, vector& x, vector& y) {
  const int block = int(a.block_size());
  const int lines = int(a.rows()) / block;
  const int entries = int(a.columns().size());
  auto* const offsets = const_cast<int*>(a.row_offsets().data());
  auto* const columns = const_cast<int*>(a.columns().data());
  double* const values = a.values().data();
  std::vector<call> candidates;
  cusparseDnVecDescr_t from = nullptr, to = nullptr;
  check(cusparseCreateDnVec(&from, x.size(), x.data(), CUDA_R_64F));
  check(cusparseCreateDnVec(&to, y.size(), y.data(), CUDA_R_64F));
  for (const auto algorithm : {CUSPARSE_SPMV_ALG_DEFAULT, CUSPARSE_SPMV_CSR_ALG2}) {
    constexpr auto index = CUSPARSE_INDEX_32I;
    cusparseSpMatDescr_t matrix = nullptr;
    check(block == 1 ? cusparseCreateCsr(&matrix, lines, lines, entries, offsets, columns, values,
                                         index, index, CUSPARSE_INDEX_BASE_ZERO, CUDA_R_64F)
                     : cusparseCreateBsr(&matrix, lines, lines, entries, block, block, offsets,
                                         columns, values, index, index, CUSPARSE_INDEX_BASE_ZERO,
                                         CUDA_R_64F, CUSPARSE_ORDER_ROW));
    const auto with = [=](auto function, auto* last) {
      return function(libraries().sparse, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, matrix, from,
                      &zero, to, CUDA_R_64F, algorithm, last);
    };
    std::size_t bytes = 0;
    if (with(cusparseSpMV_bufferSize, &bytes) != CUSPARSE_STATUS_SUCCESS) continue;
    const auto buffer = std::make_shared<gx::vector<std::uint8_t>>(bytes + 1);
    with(cusparseSpMV_preprocess, buffer->data());  // which not every algorithm has
    if (with(cusparseSpMV, buffer->data()) == CUSPARSE_STATUS_SUCCESS)
      candidates.emplace_back([=](int) { check(with(cusparseSpMV, buffer->data())); });
  }
  if (block > 1) {
    cusparseMatDescr_t general = nullptr;
    check(cusparseCreateMatDescr(&general));
    candidates.emplace_back([=, from = x.data(), to = y.data()](int) {
      check(cusparseDbsrmv(libraries().sparse, CUSPARSE_DIRECTION_ROW,
                           CUSPARSE_OPERATION_NON_TRANSPOSE, lines, lines, entries, &one, general,
                           values, offsets, columns, block, from, &zero, to));
    });
  }
  return fastest(candidates);
}

std::vector<double> sample(const vector& all) {
  return doubles(all(gx::range(0, gx::end, 1 + all.size() / 9973)));
}

void product(benchmark::State& state, const pattern& where, int block) {
  sparse a = with_random_values(where, block);
  vector x = gx::rng(2).normal<double>({a.cols()}), y = a * x, theirs(a.rows());
  const call rival = best_cusparse_product(a, x, theirs);
  rival(0);
  check_close(sample(y), sample(theirs), 1e-13);
  const double bytes = 8.0 * double(a.nnz() + 2 * a.rows()) +
                       4.0 * double(where.columns.size() + where.offsets.size());
  report(state, {[&](int) { y = a * x; }, rival, "cuSPARSE", 0, bytes}, gpu_seconds);
}

// As in examples/conjugate_gradient.cpp.
struct solver {
  solver(const sparse& a, const vector& b)
      : inverse(1 / a.diagonal()),
        x(b.size()),
        q(b.size()),
        z(b.size()),
        r(b),
        p(r % inverse),
        rz(dot(r, p)) {}

  vector inverse, x, q, z, r, p;
  gx::scalar<double> alpha, beta, rz, rr, minus_alpha, found;
};

call fused_iteration(const sparse& a, solver& s) {
  return [step = gx::capture([&] {
            gx::tie(s.q, s.alpha) = gx::results(a * s.p, s.rz / dot(s.p, a * s.p));
            const auto r = s.r - s.alpha * s.q;
            const auto rz = dot(r, r % s.inverse);
            gx::tie(s.x, s.r, s.beta, s.rz, s.rr) =
                gx::results(s.x + s.alpha * s.p, r, rz / s.rz, rz, dot(r, r));
            s.p = s.r % s.inverse + s.beta * s.p;
          })](int) { step(); };
}

// cuBLAS cannot divide two scalars on the device, so gx does that for it, in one small kernel each.
call library_iteration(sparse& a, solver& s) {
  const auto unit = std::make_shared<gx::scalar<double>>(1.0);
  return [&s, unit, n = int(a.rows()), multiply = best_cusparse_product(a, s.p, s.q)](int) {
    auto* const blas = libraries().blas;
    multiply(0);
    check(cublasDdot(blas, n, s.p.data(), 1, s.q.data(), 1, s.found.data()));
    gx::tie(s.alpha, s.minus_alpha) = gx::results(s.rz / s.found, -(s.rz / s.found));
    check(cublasDaxpy(blas, n, s.alpha.data(), s.p.data(), 1, s.x.data(), 1));
    check(cublasDaxpy(blas, n, s.minus_alpha.data(), s.q.data(), 1, s.r.data(), 1));
    check(cublasDdgmm(blas, CUBLAS_SIDE_LEFT, n, 1, s.r.data(), n, s.inverse.data(), 1, s.z.data(),
                      n));
    check(cublasDdot(blas, n, s.r.data(), 1, s.z.data(), 1, s.found.data()));
    check(cublasDdot(blas, n, s.r.data(), 1, s.r.data(), 1, s.rr.data()));
    gx::tie(s.beta, s.rz) = gx::results(s.found / s.rz, s.found);
    check(cublasDgeam(blas, CUBLAS_OP_N, CUBLAS_OP_N, n, 1, s.beta.data(), s.p.data(), n,
                      unit->data(), s.z.data(), n, s.p.data(), n));
  };
}

// Runs the work once, and then records it. The default stream cannot be captured.
call as_graph(const call& work) {
  const auto use = [](cudaStream_t stream) {
    check(cublasSetStream(libraries().blas, stream));
    check(cusparseSetStream(libraries().sparse, stream));
  };
  cudaStream_t stream = nullptr;
  check(cudaStreamCreate(&stream));
  const gx::context_scope scope(gx::context::gpu(0, stream));
  use(stream);
  work(0);
  cudaGraph_t graph = nullptr;
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
  work(0);
  check(cudaStreamEndCapture(stream, &graph));
  use(nullptr);
  cudaGraphExec_t ready = nullptr;
  check(cudaGraphInstantiate(&ready, graph, 0));
  return [ready](int) { check(cudaGraphLaunch(ready, nullptr)); };
}

void iteration(benchmark::State& state, sparse a) {
  const vector b = gx::rng(3).normal<double>({a.rows()});
  solver ours(a, b), theirs(a, b);
  const call fused = fused_iteration(a, ours);
  const call separate = library_iteration(a, theirs);
  const call graph = as_graph(separate);
  for (int i = 0; i < 5; ++i) fused(i);
  for (int i = 1; i < 5; ++i) graph(i);
  check_close(sample(ours.x), sample(theirs.x), 1e-9);
  report(state, {fused, fastest({graph, separate}), "cuSPARSE and cuBLAS"}, gpu_seconds);
}

// The rival takes as many iterations, and is spared finding out when to stop.
void solution(benchmark::State& state, sparse a) {
  const vector b = a * gx::ones<double>({a.rows()}), diagonal = a.diagonal();
  vector x(a.rows());
  gx::sparse::solver_report outcome;
  const auto solve = [&](int) {
    x = 0;
    outcome =
        gx::sparse::cg(a, b, x, {.tolerance = 1e-10}, [&](const auto& r) { return r / diagonal; });
  };
  solve(0);
  check_close(sample(x), std::vector<double>(sample(x).size(), 1), 1e-3);
  solver theirs(a, b);
  const call separate = library_iteration(a, theirs);
  const call once = fastest({as_graph(separate), separate});
  const auto rival = [&, start = solver(a, b)](int) {
    gx::tie(theirs.r, theirs.p, theirs.rz) = gx::results(start.r, start.p, start.rz);
    for (gx::index_t i = 0; i < outcome.iterations; ++i) once(0);
  };
  report(state, {.gx = solve, .rival = rival, .rival_name = "cuSPARSE and cuBLAS"}, gpu_seconds);
}

sparse laplacian(int side) {
  const pattern where = stencil(side);
  std::vector<double> values(where.columns.size());
  for (int row = 0; row < where.rows(); ++row) {
    for (int entry = where.offsets[row]; entry < where.offsets[row + 1]; ++entry)
      values[entry] = where.columns[entry] == row ? 6 : -1;
  }
  return {where.rows(), where.rows(), 1, where.offsets, where.columns, values};
}

}  // namespace

void add_sparse_benchmarks() {
  add("sparse/csr", [](auto& state) { product(state, stencil(200), 1); });
  add("sparse/csr_power_law", [](auto& state) { product(state, power_law(4'000'000), 1); });
  for (const int block : {2, 3, 4, 5, 8, 16}) {
    // About as many values as the CSR matrix has.
    const int side = int(200 / std::cbrt(block * block));
    add("sparse/bsr_" + std::to_string(block),
        [=](auto& state) { product(state, stencil(side), block); });
  }
  add("sparse/cg", [](auto& state) { iteration(state, laplacian(200)); });
  add("sparse/solve", [](auto& state) { solution(state, laplacian(200)); });
  if (const char* const file = std::getenv("GX_BENCH_MATRIX")) {
    add("sparse/cg_" + std::filesystem::path(file).stem().string(),
        [=](auto& state) { iteration(state, gx::load<sparse>(file, 1)); });
    add("sparse/solve_" + std::filesystem::path(file).stem().string(),
        [=](auto& state) { solution(state, gx::load<sparse>(file, 1)); });
  }
}

}  // namespace bench
