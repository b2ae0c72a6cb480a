// Decaying turbulence in a periodic square, by a pseudo-spectral method. Writes the vorticity as a
// picture.
// usage: turbulence [PICTURE.ppm]
#include <gx/gx.hpp>

#include <fstream>
#include <iostream>

using gx::fft::rfft2, gx::fft::irfft2;
using namespace std::complex_literals;
using field = gx::matrix<float>;
using spectrum = gx::matrix<std::complex<float>>;

constexpr gx::index_t side = 128;  // points across a square of 2 pi
constexpr float time_step = 0.01F;
constexpr float viscosity = 2e-6F;  // of fourth order, which spares the large eddies

// Four times as fine, by padding the spectrum. Red turns one way and blue the other.
void draw(const spectrum& vorticity, const std::string& path) {
  constexpr gx::index_t pixels = 4 * side, margin = (pixels - side) / 2;
  const auto centred = gx::fft::fftshift(vorticity, gx::axis(0));
  const auto padded = gx::fft::ifftshift(pad(centred, {{margin, margin}, {0, 0}}), gx::axis(0));
  const field fine = irfft2(padded, {pixels, pixels});
  const auto turn = fine / max(abs(fine));
  const auto colours =
      stack(1 + minimum(turn, 0), 1 - abs(turn), 1 - maximum(turn, 0), gx::axis(2));
  const auto bytes = gx::cast<std::uint8_t>(255 * colours).to_host();
  std::ofstream file(path, std::ios::binary);
  file << "P6 " << pixels << ' ' << pixels << " 255\n" << std::string(bytes.begin(), bytes.end());
  if (!file.flush()) throw std::runtime_error("cannot write " + path);
}

int main(int argc, char** argv) try {
  const auto kx = gx::fft::rfftfreq<float>(side, 1.0 / side);
  const auto ky = as_col(gx::fft::fftfreq<float>(side, 1.0 / side));
  const field k2 = square(kx) + square(ky);
  const field inverse_k2 = where(k2 > 0, 1 / k2, 0);
  const auto is_resolved = k2 < side * side / 9;  // Products of these have no aliases among them.
  const field decay = exp(-viscosity * time_step * square(k2));

  const auto slope_x = [&](const auto& f) { return irfft2(1if * mul(kx, f)); };
  const auto slope_y = [&](const auto& f) { return irfft2(1if * mul(ky, f)); };
  const auto advection = [&](const spectrum& w) {
    const auto stream = mul(inverse_k2, w);
    const auto carried = mul(slope_x(stream), slope_y(w)) - mul(slope_y(stream), slope_x(w));
    return where(is_resolved, rfft2(carried), 0);
  };

  spectrum vorticity = mul(rfft2(gx::rng(1).normal<float>({side, side})), mul(k2, exp(-k2 / 50)));
  vorticity *= 3 / stddev(irfft2(vorticity)).item();
  const auto energy = [&] {
    const auto stream = mul(inverse_k2, vorticity);
    return mean(square(slope_x(stream)) + square(slope_y(stream))).item() / 2;
  };
  const float first_energy = energy(), first_enstrophy = mean(square(irfft2(vorticity))).item();

  // Heun's method, with the viscosity integrated exactly.
  const auto step = gx::capture([&] {
    const spectrum rate = advection(vorticity);
    const spectrum guess = mul(decay, vorticity + time_step * rate);
    vorticity = mul(decay, vorticity + time_step / 2 * rate) + time_step / 2 * advection(guess);
  });
  for (int i = 0; i < 500; ++i) step();

  draw(vorticity, argc > 1 ? argv[1] : "turbulence.ppm");
  const float energy_left = energy() / first_energy;
  const float enstrophy_left = mean(square(irfft2(vorticity))).item() / first_enstrophy;
  std::cout << "energy left: " << energy_left << "\nenstrophy left: " << enstrophy_left << '\n';
  // In two dimensions, enstrophy goes to the small scales and is lost there, and energy does not.
  return enstrophy_left < energy_left && energy_left < 1 ? 0 : 1;
} catch (const std::exception& failure) {
  std::cerr << "turbulence: " << failure.what() << '\n';
  return 1;
}
