// Prints the seconds that planning a graph of so many nodes takes, and then compiling it. run.py
// starts it with an empty cache.
#include <gx/gx.hpp>

#include <chrono>
#include <iostream>
#include <random>
#include <utility>

namespace {

// The operations are random, so that no two of the plan's kernels are the same.
gx::expr<float, 1> chain(int nodes, const std::array<gx::vector<float>, 4>& operands) {
  std::minstd_rand random(1);
  gx::expr<float, 1> value = operands[0];
  for (int count = 0; count < nodes; count += 2) {
    const gx::vector<float>& other = operands[random() % operands.size()];
    switch (random() % 4) {
      case 0: value = tanh(value + other); break;
      case 1: value = abs(value - other); break;
      case 2: value = -(value % other); break;
      default: value = relu(maximum(value, other));
    }
  }
  return value;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: gx_large_graph NODES\n";
    return 1;
  }
  const gx::context_scope scope(gx::context::host());
  using vector = gx::vector<float>;
  const std::array operands{vector(1024), vector(1024), vector(1024), vector(1024)};
  const gx::expr<float, 1> graph = chain(std::stoi(argv[1]), operands);
  auto start = std::chrono::steady_clock::now();
  const auto print_lap = [&] {
    const auto now = std::chrono::steady_clock::now();
    std::cout << std::chrono::duration<double>(now - std::exchange(start, now)).count() << '\n';
  };
  const gx::plan_report report = explain(graph, gx::target("sm_90"));
  print_lap();
  report.compile();
  print_lap();
}
