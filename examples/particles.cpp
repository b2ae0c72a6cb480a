// Soft discs that settle in a box, with cell lists made by sorting. Writes them as a picture.
// usage: particles [PICTURE.pgm]
#include <gx/gx.hpp>

#include <fstream>
#include <iostream>

using gx::axis, gx::index_t;

constexpr index_t count = 800, cells = 48;  // Discs and cells are 1 wide.
constexpr index_t capacity = 12;            // of three cells in a row
constexpr float stiffness = 2000, gravity = 4, drag = 2, time_step = 0.008F;

auto cell_of(const gx::matrix<float>& positions) {
  const auto place = gx::cast<index_t>(clamp(positions, 0, cells - 1));
  return place.col(1) * cells + place.col(0);
}

// For discs that are sorted by cell, so that those in three cells of a row are neighbours in
// memory.
gx::expr<float, 2> repulsion(const gx::matrix<float>& positions, gx::scalar<index_t>& fullest) {
  const gx::vector<index_t> own = cell_of(positions);
  const auto middle = as_col(own) + cells * gx::arange(-1, 2);
  const auto [first, stop] =
      eval(results(searchsorted(own, middle - 1), searchsorted(own, middle + 1, gx::right)));
  fullest = maximum(fullest, max(stop - first));

  const auto other = expand_dims(first, axis(-1)) + gx::arange<index_t>(capacity);
  const auto apart =
      reshape(positions, {count, 1, 1, 2}) - take(positions, minimum(other, count - 1), axis(0));
  const auto distance = sqrt(sum(square(apart), axis(-1)));
  const auto touches = other < expand_dims(stop, axis(-1)) && distance > 0 && distance < 1;
  const auto push = where(touches, stiffness * (1 / distance - 1), 0);
  return sum(mul(expand_dims(push, axis(-1)), apart), gx::axes(1, 2));
}

void draw(const gx::matrix<float>& positions, const std::string& path) {
  constexpr index_t zoom = 11, side = zoom * cells;
  const auto pixel = gx::cast<index_t>(clamp(zoom * positions, 0, side - 1));
  const auto centres = bincount(pixel.col(1) * side + pixel.col(0), side * side);
  const auto [x, y] = meshgrid(gx::arange(-5, 6), gx::arange(-5, 6));
  const auto discs = convolve(reshape(centres, {side, side}),
                              maximum(30 - square(x) - square(y), 0), gx::convolve_mode::same);
  const auto shades = gx::cast<std::uint8_t>(flip(255 - 7.0 * discs, axis(0))).to_host();
  std::ofstream file(path, std::ios::binary);
  file << "P5 " << side << ' ' << side << " 255\n" << std::string(shades.begin(), shades.end());
  if (!file.flush()) throw std::runtime_error("cannot write " + path);
}

int main(int argc, char** argv) try {
  const auto number = gx::arange<float>(count);
  gx::matrix<float> positions = 1.1 * stack(mod(number, 20), floor(number / 20), axis(1)) + 0.6;
  gx::matrix<float> velocities = gx::rng(1).normal<float>({count, 2});
  gx::scalar<index_t> fullest;
  const gx::vector<float> weight{0, -gravity};

  const auto step = gx::capture([&] {
    const gx::vector<index_t> order = argsort(cell_of(positions));
    gx::tie(positions, velocities) =
        results(take(positions, order, axis(0)), take(velocities, order, axis(0)));
    const auto walls = stiffness * (clamp(positions, 0.5, cells - 0.5) - positions);
    velocities += time_step * (repulsion(positions, fullest) + walls + weight - drag * velocities);
    positions += time_step * velocities;
  });
  for (int i = 0; i < 1000; ++i) step();

  draw(positions, argc > 1 ? argv[1] : "particles.pgm");
  std::cout << "median height: " << median(positions.col(1)) << "\nmost candidates: " << fullest
            << '\n';
  return fullest <= capacity && all_of(positions > 0 && positions < cells) ? 0 : 1;
} catch (const std::exception& failure) {
  std::cerr << "particles: " << failure.what() << '\n';
  return 1;
}
