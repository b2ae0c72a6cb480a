// Finding NVRTC and cuSOLVER. The layouts are those of the real packages.
#include <gx/detail/diagnostics.hpp>
#include <gx/detail/foreign.hpp>
#include <gx/gx.hpp>

#include <dlfcn.h>
#include <gtest/gtest.h>
#include <link.h>

#include <fstream>

#include "driver/fake_driver.hpp"
#include "driver/fake_toolkit.hpp"

namespace gx::testing {
namespace {

void expect_nvrtc_from(const std::filesystem::path& folder, int major) {
  const std::string report = detail::describe_system().text;
  const std::string number = std::to_string(major);
  const std::string line = number + ".77, " + (folder / ("libnvrtc.so." + number)).string();
  EXPECT_NE(report.find(line), std::string::npos) << report;
  vector<float> x{1};
  x = x + 1;  // This needs the builtins.
  EXPECT_GT(stats().compiles, 0);
}

std::filesystem::path path_of(void* library) {
  const link_map* loaded = nullptr;
  return library != nullptr && dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&loaded)) == 0
             ? loaded->l_name
             : "";
}

struct toolkit_layout {
  const char* name;
  const char* home;
  const char* libraries;
  int major;
};

// NOLINTNEXTLINE(readability-identifier-naming): for GoogleTest
void PrintTo(const toolkit_layout& layout, std::ostream* stream) { *stream << layout.name; }

class FakeLayouts : public ::testing::TestWithParam<toolkit_layout> {};

// Any real NVRTC on the loader's path or in /usr/local/cuda must lose, even to an older one.
TEST_P(FakeLayouts, AreFoundThroughCudaHome) {
  const auto& [name, home, libraries, major] = GetParam();
  fake_driver::set_major_version(13);
  const fake_toolkit toolkit;
  toolkit.add_nvrtc(libraries, major);
  toolkit.name_in("CUDA_HOME", home);
  expect_nvrtc_from(toolkit.root / libraries, major);
}

constexpr toolkit_layout layouts[]{
    {"Apt", "cuda-12.4", "cuda-12.4/lib64", 12},
    {"Conda", "env", "env/lib", 12},
    {"CondaTarget", "env/targets/x86_64-linux", "env/targets/x86_64-linux/lib", 13},
    {"Pip12Environment", "env", "env/lib/python3.12/site-packages/nvidia/cuda_nvrtc/lib", 12},
    {"Pip13Environment", "env/", "env/lib/python3.12/site-packages/nvidia/cu13/lib", 13},
    {"PipOnDebian", "local", "local/lib/python3.11/dist-packages/nvidia/cuda_nvrtc/lib", 12},
    {"PipTarget", "packages", "packages/nvidia/cuda_nvrtc/lib", 12},
    {"PipNvidia", "nvidia/", "nvidia/cuda_nvrtc/lib", 12},
    {"Pip12OtherPackage", "nvidia/cuda_runtime", "nvidia/cuda_nvrtc/lib", 12},
    {"Pip13Package", "nvidia/cu13", "nvidia/cu13/lib", 13}};
INSTANTIATE_TEST_SUITE_P(All, FakeLayouts, ::testing::ValuesIn(layouts));

TEST(FakeToolkits, CudaHomeWinsOverALibraryThatTheLoaderHas) {
  const fake_toolkit toolkit;
  toolkit.add_nvrtc("loaded", 12);
  toolkit.add_nvrtc("home/lib", 12);
  ASSERT_NE(dlopen((toolkit.root / "loaded/libnvrtc.so.12").c_str(), RTLD_LAZY), nullptr);
  toolkit.name_in("CUDA_HOME", "home");
  expect_nvrtc_from(toolkit.root / "home/lib", 12);
}

TEST(FakeToolkits, ADamagedOneIsPassedOver) {
  const fake_toolkit toolkit;
  create_directories(toolkit.root / "home/lib");
  std::ofstream(toolkit.root / "home/lib/libnvrtc.so.12") << "cut short";
  toolkit.add_nvrtc("path/lib", 12);
  toolkit.name_in("CUDA_HOME", "home");
  toolkit.name_in("CUDA_PATH", "path");
  expect_nvrtc_from(toolkit.root / "path/lib", 12);
}

TEST(FakeToolkits, OneThatIsNewerThanTheDriverIsPassedOver) {
  fake_driver::set_major_version(12);
  const fake_toolkit toolkit;
  toolkit.add_nvrtc("nvidia/cu13/lib", 13);
  toolkit.add_nvrtc("nvidia/cuda_nvrtc/lib", 12);
  toolkit.name_in("CUDA_HOME", "nvidia");
  expect_nvrtc_from(toolkit.root / "nvidia/cuda_nvrtc/lib", 12);
}

class FakeEnvironments : public ::testing::TestWithParam<std::string> {};

TEST_P(FakeEnvironments, ServeWhenNothingElseDoes) {
  const bool is_built_for_12 = fake_driver::major_version() == 12;
  fake_driver::set_major_version(12);
  if (is_built_for_12 || dlopen("libnvrtc.so.12", RTLD_LAZY) != nullptr ||
      std::filesystem::exists("/usr/local/cuda/lib64/libnvrtc.so.12"))
    GTEST_SKIP() << "this machine's own CUDA 12 comes first";
  const fake_toolkit toolkit;
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX", "HOME"}) unsetenv(variable);
  const std::string libraries = ".local/lib/python3.12/site-packages/nvidia/cuda_nvrtc/lib";
  toolkit.add_nvrtc(libraries, 12);
  setenv(GetParam().c_str(),
         (GetParam() == "HOME" ? toolkit.root : toolkit.root / ".local").c_str(), 1);
  expect_nvrtc_from(toolkit.root / libraries, 12);
}

INSTANTIATE_TEST_SUITE_P(All, FakeEnvironments,
                         ::testing::Values("VIRTUAL_ENV", "CONDA_PREFIX", "HOME"));

TEST(FakeToolkits, CusolverComesWithItsOwnDependencies) {
  const fake_toolkit toolkit;
  toolkit.add("nvidia/cusolver/lib", "libcusolver.so.11");
  toolkit.add("nvidia/cublas/lib", "libcublas.so.12");
  toolkit.add("nvidia/cublas/lib", "libcublasLt.so.12");
  toolkit.name_in("CUDA_HOME", "nvidia");
  EXPECT_EQ(path_of(detail::open_cusolver()),
            toolkit.root / "nvidia/cusolver/lib/libcusolver.so.11");
  EXPECT_EQ(path_of(dlopen("libcublasLt.so.12", RTLD_LAZY | RTLD_NOLOAD)),
            toolkit.root / "nvidia/cublas/lib/libcublasLt.so.12");
}

}  // namespace
}  // namespace gx::testing
