// Times seeded random formulas against their rooflines, and prints a line for each: the seed, the
// roofline's time over gx's, the microseconds, the formula and its kernels. cliffs.py sums them up.
//
// usage: gx_cliffs FIRST_SEED COUNT MEGABYTES [compile]
//
// With `compile` it only fills the cache of kernels, which several processes can do at once.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <sstream>

#include "random_formulas.hpp"

namespace {

double seconds_of(const std::function<void()>& work) {
  constexpr int calls = 4;
  work();
  std::array<double, 3> times{};
  for (double& time : times) {
    gx::synchronize();
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < calls; ++i) work();
    gx::synchronize();
    time = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / calls;
  }
  std::sort(times.begin(), times.end());
  return times[1];
}

double bytes_per_second(double bytes) {
  const gx::vector<float> from = gx::arange<float>(gx::index_t(bytes / sizeof(float)));
  gx::vector<float> to(from.size());
  return 2 * bytes / seconds_of([&] { to = from; });
}

// For each operation, in a chain that stays in registers.
struct operation_times {
  double plain, exponential, tangent;
};

template <class T>
operation_times times_of_operations(double bytes) {
  const gx::vector<T> x = sin(gx::arange<T>(gx::index_t(bytes / 8)));
  gx::vector<T> y(x.size());
  const auto each_of = [&](int length, auto next) {
    gx::expr<T, 1> chain = x;
    for (int i = 0; i < length; ++i) chain = next(chain);
    return seconds_of([&] { y = chain; }) / length / double(x.size());
  };
  constexpr T tiny = 0.01;  // so that every link sees the same range of arguments
  return {each_of(400, [&](const auto& last) { return fma(last, x, x); }),
          each_of(24, [&](const auto& last) { return exp(fma(last, tiny, x)); }),
          each_of(24, [&](const auto& last) { return tanh(fma(last, tiny, x)); })};
}

std::string kernels_of(const gx::plan_report& plan) {
  std::stringstream text;
  text << plan;
  const std::string label = "kernel: ";
  std::string kernels;
  for (std::string line; std::getline(text, line);) {
    if (const std::size_t at = line.find(label); at != std::string::npos)
      kernels += (kernels.empty() ? "" : " + ") +
                 line.substr(at + label.size(), line.rfind(';') - at - label.size());
  }
  return kernels;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 4)
    throw std::invalid_argument("usage: gx_cliffs FIRST_SEED COUNT MEGABYTES [compile]");
  const unsigned first = std::stoul(argv[1]);
  const unsigned last = first + std::stoul(argv[2]);
  const double bytes = 1e6 * std::stod(argv[3]);
  if (argc > 4) {
    for (unsigned seed = first; seed < last; ++seed)
      bench::draw_formula(seed, bytes).explain().compile();
    return 0;
  }
  const double copy_rate = bytes_per_second(2 * bytes);
  const std::array times{times_of_operations<float>(bytes), times_of_operations<double>(bytes)};
  std::printf("%s, which copies %.0f GB/s\n", gx::current_context().name().c_str(),
              1e-9 * copy_rate);
  for (unsigned seed = first; seed < last; ++seed) {
    const bench::random_formula drawn = bench::draw_formula(seed, bytes);
    const auto [plain, exponential, tangent] = times[int(drawn.is_double)];
    const double least = std::max(
        drawn.bytes / copy_rate,
        drawn.operations * plain + drawn.exponentials * exponential + drawn.tangents * tangent);
    const double time = seconds_of(drawn.run);
    std::printf("%u\t%.3f\t%.0f\t%s\t%s\n", seed, least / time, 1e6 * time,
                drawn.description.c_str(), kernels_of(drawn.explain()).c_str());
    std::fflush(stdout);
  }
} catch (const std::exception& failure) {
  std::fprintf(stderr, "%s\n", failure.what());
  return 1;
}
