// Lloyd's k-means. The matrix of distances is never stored: the argmin is the product's epilogue.
//
//   kmeans           on generated clusters
//   kmeans FOLDER    on the rows of FOLDER/X.npy
#include <gx/gx.hpp>

#include <iostream>

namespace {

constexpr gx::index_t clusters = 10;

gx::matrix<float> generated_points() {
  gx::rng rng(1);
  const auto centres = rng.normal<float>({1, clusters, 16}, 0, 3);
  return reshape(centres + rng.normal<float>({500, clusters, 16}), {-1, 16});
}

}  // namespace

int main(int argc, char** argv) try {
  const gx::matrix<float> X =
      argc > 1 ? gx::load<gx::matrix<float>>(std::string(argv[1]) + "/X.npy") : generated_points();
  gx::matrix<float> centres = X(gx::range(0, clusters), gx::all);
  gx::vector<gx::index_t> nearest;
  gx::vector<float> shortest;

  double inertia = std::numeric_limits<double>::infinity();
  for (int iteration = 1; iteration <= 100; ++iteration) {
    // A point's own length does not change which centre is nearest.
    const auto distances = sum(centres % centres, gx::axis(1)) - 2 * (X * centres.t());
    gx::tie(nearest, shortest) =
        gx::results(argmin(distances, gx::axis(1)), min(distances, gx::axis(1)));
    const double next = sum(X % X) + sum(shortest);
    std::cout << "iteration " << iteration << ": inertia " << next << '\n';
    if (next > inertia * (1 + 1e-5))
      throw std::runtime_error("the inertia rose, which k-means never lets it");
    if (next > inertia * (1 - 1e-5)) return 0;
    inertia = next;

    const auto members = gx::cast<float>(as_col(gx::arange<gx::index_t>(clusters)) == nearest);
    const auto counts = sum(members, gx::axis(1), gx::keepdims);
    centres = where(counts > 0, members * X / counts, centres);
  }
  throw std::runtime_error("it did not converge");
} catch (const std::exception& failure) {
  std::cerr << "kmeans: " << failure.what() << '\n';
  return 1;
}
