// The BLAS beside cuBLAS with its default settings. Matrices are column-major, as cuBLAS wants.
#include <gx/gx.hpp>

#include "cuda_rivals.hpp"

namespace bench {
namespace {

namespace blas = gx::blas;

// cuBLAS's function of that name for float or for double.
#define CUBLAS(name, ...) check(select<T>(cublasS##name, cublasD##name)(cublas(), __VA_ARGS__))

template <class T>
auto select(auto for_float, auto for_double) {
  if constexpr (std::is_same_v<T, float>) {
    return for_float;
  } else {
    return for_double;
  }
}

constexpr cublasFillMode_t lower = CUBLAS_FILL_MODE_LOWER;
constexpr cublasOperation_t plain = CUBLAS_OP_N;
constexpr cublasDiagType_t non_unit = CUBLAS_DIAG_NON_UNIT;

// Both sides start from the same `result`, and must leave the same in it. The work is such that
// repeating it keeps the values of an ordinary size.
template <class T, int Rank>
void compare(benchmark::State& state, gx::tensor<T, Rank>& result, comparison pair) {
  const gx::tensor<T, Rank> start = result;
  const auto outcome = [&](const call& work) {
    result = start;
    work(0);
    return doubles(reshape(result, {-1})(gx::range(0, gx::end, 1 + result.size() / 9973)));
  };
  check_close(outcome(pair.gx), outcome(pair.rival), 256 * std::numeric_limits<T>::epsilon());
  pair.rival_name = "cuBLAS";
  report(state, pair, gpu_seconds);
}

template <class T>
void level1(benchmark::State& state, const std::string& name) {
  constexpr int n = 1 << 26;
  gx::rng rng(1);
  gx::vector<T> x = rng.uniform<T>({n}), y = rng.uniform<T>({n});
  const T half = 0.5, minus_one = -1;
  const auto updating = [&](call ours, call theirs, int arrays) {
    compare(state, y, {std::move(ours), std::move(theirs), "", 0, double(arrays) * n * sizeof(T)});
  };
  if (name == "axpy")
    updating([&](int) { blas::axpy(half, x, y); },
             [&](int) { CUBLAS(axpy, n, &half, x.data(), 1, y.data(), 1); }, 3);
  if (name == "scal")
    updating([&](int) { blas::scal(minus_one, y); },
             [&](int) { CUBLAS(scal, n, &minus_one, y.data(), 1); }, 2);
  if (name == "copy")
    updating([&](int) { blas::copy(x, y); },
             [&](int) { CUBLAS(copy, n, x.data(), 1, y.data(), 1); }, 2);
  if (name == "swap") {
    // The check restores only y, so each side has an x of its own.
    gx::vector<T> twin = x;
    updating([&](int) { blas::swap(x, y); },
             [&](int) { CUBLAS(swap, n, twin.data(), 1, y.data(), 1); }, 4);
  }

  // On both sides, these results stay on the device.
  gx::scalar<T> ours, theirs;
  gx::scalar<gx::index_t> our_place;
  gx::scalar<int> their_place;
  const auto reducing = [&](const call& gx, const call& rival, int arrays) {
    check(cublasSetPointerMode(cublas(), CUBLAS_POINTER_MODE_DEVICE));
    gx(0);
    rival(0);
    check_close({ours, double(our_place)}, {theirs, std::max(double(their_place) - 1, 0.0)},
                name == "iamax" ? 0 : 256 * std::numeric_limits<T>::epsilon());
    report(state, {gx, rival, "cuBLAS", 0, double(arrays) * n * sizeof(T)}, gpu_seconds);
    check(cublasSetPointerMode(cublas(), CUBLAS_POINTER_MODE_HOST));
  };
  if (name == "dot")
    reducing([&](int) { ours = blas::dot(x, y); },
             [&](int) { CUBLAS(dot, n, x.data(), 1, y.data(), 1, theirs.data()); }, 2);
  if (name == "nrm2")
    reducing([&](int) { ours = blas::nrm2(x); },
             [&](int) { CUBLAS(nrm2, n, x.data(), 1, theirs.data()); }, 1);
  if (name == "asum")
    reducing([&](int) { ours = blas::asum(x); },
             [&](int) { CUBLAS(asum, n, x.data(), 1, theirs.data()); }, 1);
  if (name == "iamax") {
    reducing([&](int) { our_place = blas::iamax(x); },
             [&](int) {
               check(select<T>(cublasIsamax, cublasIdamax)(cublas(), n, x.data(), 1,
                                                           their_place.data()));
             },
             1);
  }
}

// Close to the identity, so that it can multiply or divide again and again.
template <class T>
gx::matrix<T> mild_matrix(gx::rng& rng, int n) {
  gx::matrix<T> a(n, n, gx::col_major);
  a = gx::eye<T>(n) + rng.normal<T>({n, n}, 0, 0.1 / n);
  return a;
}

template <class T>
void level2(benchmark::State& state, const std::string& name) {
  constexpr int n = 16384;
  gx::rng rng(2);
  gx::matrix<T> a = mild_matrix<T>(rng, n);
  const gx::vector<T> x = rng.normal<T>({n});
  gx::vector<T> y = rng.normal<T>({n});
  const T one = 1, half = 0.5;
  const auto run = [&](auto& result, call ours, call theirs, double matrices) {
    compare(state, result,
            {std::move(ours), std::move(theirs), "", 0, matrices * n * n * sizeof(T)});
  };
  if (name == "gemv_n" || name == "gemv_t") {
    const bool transposes = name == "gemv_t";
    run(
        y, [&](int) { blas::gemv(one, transposes ? a.t() : gx::matrix_view<T>(a), x, half, y); },
        [&](int) {
          CUBLAS(gemv, transposes ? CUBLAS_OP_T : plain, n, n, &one, a.data(), n, x.data(), 1,
                 &half, y.data(), 1);
        },
        1);
  }
  if (name == "ger")
    run(
        a, [&](int) { blas::ger(one, x, y, a); },
        [&](int) { CUBLAS(ger, n, n, &one, x.data(), 1, y.data(), 1, a.data(), n); }, 2);
  if (name == "syr")
    run(
        a, [&](int) { blas::syr(gx::lower, one, x, a); },
        [&](int) { CUBLAS(syr, lower, n, &one, x.data(), 1, a.data(), n); }, 1);
  if (name.starts_with("symv")) {
    const bool is_lower = name != "symv_upper";
    cublasHandle_t handle = name == "symv_workspace" ? cublas_with_workspace() : cublas();
    run(
        y, [&](int) { blas::symv(is_lower ? gx::lower : gx::upper, one, a, x, half, y); },
        [&](int) {
          check(select<T>(cublasSsymv, cublasDsymv)(
              handle, is_lower ? lower : CUBLAS_FILL_MODE_UPPER, n, &one, a.data(), n, x.data(), 1,
              &half, y.data(), 1));
        },
        0.5);
  }
  if (name == "trmv") {
    run(
        y, [&](int) { blas::trmv(gx::lower, gx::non_unit_diagonal, a, y); },
        [&](int) { CUBLAS(trmv, lower, plain, non_unit, n, a.data(), n, y.data(), 1); }, 0.5);
  }
  if (name == "trsv") {
    run(
        y, [&](int) { blas::trsv(gx::lower, gx::non_unit_diagonal, a, y); },
        [&](int) { CUBLAS(trsv, lower, plain, non_unit, n, a.data(), n, y.data(), 1); }, 0.5);
  }
}

template <class T>
void level3(benchmark::State& state, const std::string& name) {
  constexpr int n = 4096;
  gx::rng rng(3);
  const gx::matrix<T> a = mild_matrix<T>(rng, n);
  gx::matrix<T> b(n, n, gx::col_major), c(n, n, gx::col_major), other(n, n, gx::col_major);
  for (gx::matrix<T>* each : {&b, &c, &other}) *each = rng.normal<T>({n, n});
  const T one = 1, half = 0.5;
  constexpr cublasSideMode_t left = CUBLAS_SIDE_LEFT;
  const auto run = [&](call ours, call theirs, double cubes) {
    compare(state, c, {std::move(ours), std::move(theirs), "", cubes * n * n * n});
  };
  if (name == "symm") {
    run([&](int) { blas::symm(gx::left, gx::lower, one, other, b, half, c); },
        [&](int) {
          CUBLAS(symm, left, lower, n, n, &one, other.data(), n, b.data(), n, &half, c.data(), n);
        },
        2);
  }
  if (name == "syrk") {
    run([&](int) { blas::syrk(gx::lower, one, b, half, c); },
        [&](int) { CUBLAS(syrk, lower, plain, n, n, &one, b.data(), n, &half, c.data(), n); }, 1);
  }
  if (name == "syr2k") {
    run([&](int) { blas::syr2k(gx::lower, one, b, other, half, c); },
        [&](int) {
          CUBLAS(syr2k, lower, plain, n, n, &one, b.data(), n, other.data(), n, &half, c.data(), n);
        },
        2);
  }
  if (name == "trmm") {
    // cuBLAS writes to another matrix, which spares it a copy. Only the check needs the result in
    // C.
    bool is_checked = false;
    run([&](int) { blas::trmm(gx::left, gx::lower, gx::non_unit_diagonal, one, a, c); },
        [&](int) {
          CUBLAS(trmm, left, lower, plain, non_unit, n, n, &one, a.data(), n, c.data(), n,
                 other.data(), n);
          if (!std::exchange(is_checked, true)) c = other;
        },
        1);
  }
  if (name == "trsm") {
    run([&](int) { blas::trsm(gx::left, gx::lower, gx::non_unit_diagonal, one, a, c); },
        [&](int) {
          CUBLAS(trsm, left, lower, plain, non_unit, n, n, &one, a.data(), n, c.data(), n);
        },
        1);
  }
}

template <class T>
void add_routines(const std::string& type) {
  const std::string prefix = "blas/" + type + "/";
  const auto add_level = [&](auto level, std::initializer_list<const char*> names) {
    for (const std::string name : names)
      add(prefix + name, [=](benchmark::State& state) { level(state, name); });
  };
  add_level(level1<T>, {"axpy", "scal", "copy", "swap", "dot", "nrm2", "asum", "iamax"});
  add_level(level2<T>, {"gemv_n", "gemv_t", "ger", "syr", "symv_lower", "symv_upper",
                        "symv_workspace", "trmv", "trsv"});
  add_level(level3<T>, {"symm", "syrk", "syr2k", "trmm", "trsm"});
}

}  // namespace

void add_blas_benchmarks() {
  add_routines<double>("double");
  add_routines<float>("float");
}

}  // namespace bench
