// The README's example.
#include <gx/gx.hpp>

#include <iostream>

int main() {
  gx::rng rng(42);
  gx::matrix<float> A = rng.normal<float>({512, 256}), B = rng.normal<float>({256, 128});
  gx::vector<float> bias = gx::ones<float>({128});

  gx::matrix<float> D = relu(A * B + bias);      // one fused kernel, compiled once, then cached
  std::cout << gx::explain(relu(A * B + bias));  // what runs, and why
  std::cout << D.block(0, 0, 2, 4) << '\n';
}
