// Square products, bare and with relu(. + bias), beside cuBLAS.
#include <gx/gx.hpp>

#include "cuda_rivals.hpp"

namespace bench {
namespace {

// Small problems take turns among this much data, so that the L2 cache does not hold it.
constexpr double rotated_bytes = 128e6;

template <class T>
void square_product(benchmark::State& state, cudaDataType type, int n, bool with_epilogue) {
  struct data_set {
    gx::matrix<T> a, b, d;
  };
  gx::rng rng(n);
  const gx::vector<T> bias = rng.normal<T>({n});
  std::vector<data_set> sets(std::size_t(rotated_bytes / (3.0 * n * n * sizeof(T))) + 1);
  std::vector<product_pointers> pointers;
  for (auto& [a, b, d] : sets) {
    a = rng.normal<T>({n, n});
    b = rng.normal<T>({n, n});
    d = gx::zeros<T>({n, n});
    pointers.push_back({a.data(), b.data(), with_epilogue ? bias.data() : nullptr, d.data()});
  }
  const auto ours = [&](int i) {
    auto& [a, b, d] = sets[i % sets.size()];
    if (with_epilogue) {
      d = relu(a * b + bias);
    } else {
      d = a * b;
    }
  };
  comparison pair{ours, best_cublas_product(type, n, pointers), "cuBLAS", 2.0 * n * n * n};

  const auto result_of = [&](const call& work) {
    gx::matrix<T>& d = sets[0].d;
    d.fill(std::numeric_limits<T>::quiet_NaN());
    work(0);
    return gx::cast<double>(d(gx::range(0, n, 61), gx::all)).to_host();
  };
  check_close(result_of(pair.gx), result_of(pair.rival),
              std::numeric_limits<T>::epsilon() * (sizeof(T) < 4 ? 1 : 128));
  // In double, cuBLASLt's epilogue halves its speed, so the rival is timed without one.
  if (with_epilogue && type == CUDA_R_64F) {
    for (product_pointers& set : pointers) set.bias = nullptr;
    pair.rival = best_cublas_product(type, n, pointers);
    pair.rival_name = "cuBLAS, product alone";
  }
  report(state, pair, gpu_seconds);
}

template <class T>
void add_sizes(const std::string& name, cudaDataType type) {
  for (const bool with_epilogue : {false, true}) {
    for (int n = 512; n <= 8192; n *= 2) {
      add((with_epilogue ? "dense_layer/" : "product/") + name + "/" + std::to_string(n),
          [=](benchmark::State& state) { square_product<T>(state, type, n, with_epilogue); });
    }
  }
}

}  // namespace

void add_product_benchmarks() {
  benchmark::AddCustomContext("cublas", cublas_version());
  add_sizes<gx::bfloat16>("bfloat16", CUDA_R_16BF);
  add_sizes<gx::float16>("float16", CUDA_R_16F);
  add_sizes<double>("double", CUDA_R_64F);
  add_sizes<float>("float", CUDA_R_32F);
}

}  // namespace bench
