// What NumPy's small cases in tests/oracle do not show: lengths, plans, aliasing and errors.
#include <numbers>

#include "support/support.hpp"

namespace gx::testing {
namespace {

using wide = std::complex<double>;

TEST(Fourier, OfAnyLengthFindsAWave) {
  for (const index_t length : {2, 30, 49, 4096, 100'003}) {
    const index_t cycles = length / 3;
    const auto phase =
        mod(cycles * arange<index_t>(length), length) * (2 * std::numbers::pi / double(length));
    const matrix<wide> waves = broadcast_to(exp(wide(0, 1) * phase), {3, length});
    const auto found = fft::fft(waves, fft::scaling::forward);
    EXPECT_LT(max(abs(found - (arange<index_t>(length) == cycles))).item(), 4e-15) << length;
    EXPECT_LT(max(abs(fft::irfft(fft::rfft(real(waves)), length) - real(waves))).item(), 2e-14)
        << length;
  }
}

TEST(Fourier, OfMoreAxesThanOneStepTakes) {
  const tensor<double, 5> a = rng(1).normal<double>({2, 3, 4, 3, 5});
  const auto by_parts = fft::fft2(fft::rfftn(a, axes(2, 3, 4)), axes(0, 1));
  EXPECT_TRUE(allclose(fft::rfftn(a), by_parts, 1e-13, 1e-13));
  EXPECT_TRUE(allclose(fft::irfftn(fft::rfftn(a), a.shape()), a, 1e-13, 1e-13));
}

TEST(Fourier, OfViewsThatAreMisalignedOrOverlap) {
  vector<float> x{9, 1, 2, 3, 4};
  const auto tail = x(range(1, end));
  vector<std::complex<float>> z = fft::rfft(tail);
  EXPECT_TRUE(holds(concat(real(z), imag(z)), {10, -2, -2, 0, 2, 0}));
  x(range(1, end)) = fft::irfft(z * 2);
  EXPECT_TRUE(holds(x, {9, 2, 4, 6, 8}));
  EXPECT_TRUE(holds(fft::irfft(z), {1, 2, 3, 4}));
  EXPECT_TRUE(holds(real(z), {10, -2, -2}));
  z = vector<float>{1, 2, 3, 4};
  z = fft::fft(z);
  EXPECT_TRUE(holds(imag(z), {0, 2, 0, -2}));
}

TEST(Fourier, OfViewsAlongTheirFirstAxisCopiesNothing) {
  tensor<wide, 3> a = rng(1).normal<double>({12, 5, 8}) * wide(1, 2);
  EXPECT_EQ(explain(fft::fft(a, axis(0)), target("sm_90")).steps(), 1);
  const tensor<wide, 3> lines = permute(a, 1, 2, 0), expected = permute(fft::fft(lines), 2, 0, 1);
  EXPECT_TRUE(allclose(fft::fft(a, axis(0)), expected, 1e-13, 1e-13));
  EXPECT_TRUE(allclose(fft::ifft(expected * 2, axis(0)), a * 2, 1e-13, 1e-13));
  a = fft::fft(a, axis(0));
  EXPECT_TRUE(allclose(a, expected, 1e-13, 1e-13));
}

TEST(Fourier, FusesTheWorkBetweenTransforms) {
  const matrix<std::complex<float>> x(16, 64), h(16, 64);
  EXPECT_EQ(explain(fft::fft2(x)).steps(), 1);
  EXPECT_EQ(explain(fft::fft2(x)).temporary_bytes() / 1024, 0);
  EXPECT_EQ(explain(fft::ifft(mul(fft::fft(x), h))).steps(), 3);
}

TEST(Fourier, IsCaptured) {
  vector<double> x{1, 2, 3, 4};
  const vector<double> shift{0, 1, 0, 0};
  const auto step = capture([&] { x = fft::irfft(mul(fft::rfft(x), fft::rfft(shift))); });
  step();
  step();
  EXPECT_TRUE(near(values(x), {3, 4, 1, 2}, 1e-14));
}

TEST(Fourier, NamesWhatIsWrong) {
  const matrix<float> a(3, 4);
  EXPECT_TRUE(throws<argument_error>([&] { fft::fft(a, axis(2)); }, {"fft", "2"}));
  EXPECT_TRUE(throws<argument_error>([&] { fft::fftn(a, axes(1, -1)); }, {"fftn", "twice"}));
  EXPECT_TRUE(throws<argument_error>([&] { fft::fftn(a, {2, 2}, axis(0)); }, {"2 lengths for 1"}));
  EXPECT_TRUE(throws<shape_error>([&] { fft::irfft(a, -2); }, {"irfft", "-2 points"}));
  EXPECT_TRUE(throws<shape_error>([&] { fft::fft(a, index_t{1} << 62); }, {"fft"}));
}

}  // namespace
}  // namespace gx::testing
