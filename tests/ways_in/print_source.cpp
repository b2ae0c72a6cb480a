// Prints the kernels of a plan, as someone would who wants to compile them with nvcc.
#include <gx/gx.hpp>

#include <iostream>

int main() {
  const gx::matrix<float> points(4096, 32);
  const gx::vector<gx::index_t> nearest(4096);
  const auto plan = gx::results(gx::argmax(points * points.t(), gx::axis(1)),
                                gx::cumsum(gx::take(points.col(0), nearest)));
  std::cout << gx::explain(plan, gx::target("sm_90")).source();
}
