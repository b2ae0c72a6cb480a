// Prints the seconds that the first assignment of a process takes, compiling included. run.py
// starts it with an empty cache.
#include <gx/gx.hpp>

#include <chrono>
#include <iostream>

namespace {

// The operands come from the host, so that no kernel is compiled before the clock starts.
template <class T>
double seconds(bool with_product) {
  constexpr gx::index_t n = 4096;
  const std::vector<T> host(n * n, T(1.0 / n));
  const gx::matrix<T> a(n, n, host), b(n, n, host);
  const gx::vector<T> bias(std::vector<T>(n, T(1)));
  gx::matrix<T> d(n, n, gx::uninitialized);
  const auto start = std::chrono::steady_clock::now();
  if (with_product) {
    d = relu(a * b + bias);
  } else {
    d = 2 * a + mul(b, bias);
  }
  gx::synchronize();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view which = argc == 2 ? argv[1] : "";
  if (which == "elementwise" || which == "float") {
    std::cout << seconds<float>(which == "float") << '\n';
  } else if (which == "bfloat16") {
    std::cout << seconds<gx::bfloat16>(true) << '\n';
  } else {
    std::cerr << "usage: gx_first_use elementwise|float|bfloat16\n";
    return 1;
  }
}
