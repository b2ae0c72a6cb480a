// What gx asks of cuFFT, on a fake driver.
#include <gx/gx.hpp>

#include <dlfcn.h>
#include <gtest/gtest.h>

#include <sstream>

#include "driver/fake_driver.hpp"
#include "driver/fake_toolkit.hpp"

namespace gx::testing {
namespace {

class FakeCufft : public ::testing::Test {
 protected:
  void SetUp() override {
    toolkit_.add("lib", "libcufft.so.11");
    toolkit_.name_in("CUDA_HOME", "");
    calls_ = dlsym(dlopen((toolkit_.root / "lib/libcufft.so.11").c_str(), RTLD_LAZY), "fake_calls");
    if (calls_ == nullptr) GTEST_SKIP() << "this toolkit has no headers for cuFFT";
  }

  std::string calls() const { return reinterpret_cast<const char* (*)()>(calls_)(); }

 private:
  fake_toolkit toolkit_;
  void* calls_ = nullptr;
};

TEST_F(FakeCufft, GetsOnePlanAndTheTensorsThemselves) {
  const context_scope scope(context::gpu(0, fake_driver::new_stream()));
  const tensor<float, 3> source(5, 6, 8);
  tensor<std::complex<float>, 3> result(5, 6, 5);
  result = fft::rfft2(source);
  capture([&] { result = fft::rfft2(source); })();
  std::ostringstream run;
  run << "on a stream\nforward " << source.data() << ' ' << result.data() << '\n';
  EXPECT_EQ(calls(), "plan 5 of 6x8 R2C\n" + run.str() + run.str());
  EXPECT_GT(prepare(result, fft::rfft2(source)).algorithms()[0].workspace_bytes(), 1U << 20);
  EXPECT_EQ(fake_driver::misuses(), 0);
}

TEST_F(FakeCufft, GetsEachTypeAndDirection) {
  const context_scope scope(context::gpu(0));
  const vector<double> wide(9);
  const vector<float> narrow(4);
  eval(results(fft::irfft(fft::rfft(wide), 9), fft::irfft(fft::ifft(narrow)), fft::fft(wide)));
  for (const char* wanted :
       {"1 of 9 D2Z", "1 of 9 Z2D", "1 of 4 C2C", "1 of 6 C2R", "1 of 9 Z2Z", "inverse"})
    EXPECT_NE(calls().find(wanted), std::string::npos) << wanted << " in\n" << calls();
}

TEST_F(FakeCufft, ThatLacksMemoryLeavesNoPlan) {
  const context_scope scope(context::gpu(0));
  EXPECT_THROW(eval(fft::fft(vector<float>(13))), out_of_memory);
  EXPECT_TRUE(calls().starts_with("destroy\n")) << calls();
}

}  // namespace
}  // namespace gx::testing
