// With --emulate=sm_75, the tests run that architecture's generated kernels on the CPU.
#include "support/support.hpp"

#include <unistd.h>

#include <cmath>

#include "core/environment.hpp"
#include "emulator/backend.hpp"
#include "ops/gemm.hpp"
#include "runtime/context.hpp"

namespace gx::testing {
namespace {

std::string emulated_architecture;

const detail::backend& current_backend() { return *detail::placement_for(nullptr).device; }

context twin(const detail::backend_options& options) {
  static auto& twins = detail::immortal<std::vector<std::unique_ptr<detail::backend>>>();
  if (!emulated_architecture.empty()) {
    twins.push_back(make_emulated_backend(options));
  } else {
    twins.push_back(has_real_gpu() ? detail::make_gpu_backend(0, options)
                                   : detail::make_host_backend(options));
  }
  return detail::context_access::make(*twins.back());
}

std::filesystem::path scratch_root() {
  return std::filesystem::temp_directory_path() / ("gx-tests-" + std::to_string(getpid()));
}

}  // namespace

context unfused_context() {
  detail::backend_options options = current_backend().options();
  options.planning.fuse = false;
  return twin(options);
}

context context_preferring(const std::string& algorithm) {
  detail::backend_options options = current_backend().options();
  options.preferred_algorithm = algorithm;
  return twin(options);
}

std::vector<std::string> product_algorithms(detail::dtype type) {
  const detail::ops::architecture* const target = current_backend().architecture();
  if (target == nullptr) return {""};
  const detail::fusion::plan whole{{{.alignment = 16}}};
  const detail::fusion::step work{{2, {256, 256}},
                                  {{{0, type, 0, {256, 0}}, {0, type, 0, {0, 1}}, 1, 256, 256}}};
  std::vector<std::string> names;
  for (const auto& algorithm : detail::ops::gemm_algorithms(whole, work, *target))
    names.push_back(algorithm.name());
  return names;
}

bool has_real_gpu() { return emulated_architecture.empty() && current_context().is_gpu(); }

bool has_nvrtc() {
  try {
    return !detail::jit::compiler_version().empty();
  } catch (const compile_error&) {
    return false;
  }
}

std::filesystem::path data_folder(const std::string& name) {
  const std::filesystem::path root =
      detail::environment_variable("GX_TEST_DATA").value_or(GX_TEST_DATA);
  return std::filesystem::exists(root / name) ? root / name : "";
}

std::filesystem::path scratch_folder() {
  static int count = 0;
  std::filesystem::path folder = scratch_root() / std::to_string(count++);
  std::filesystem::create_directories(folder);
  return folder;
}

::testing::AssertionResult within(const std::vector<double>& actual,
                                  const std::vector<double>& expected,
                                  const std::vector<double>& bounds) {
  if (actual.size() != expected.size()) {
    return ::testing::AssertionFailure()
           << actual.size() << " values instead of " << expected.size();
  }
  for (std::size_t i = 0; i < actual.size(); ++i) {
    const bool matches =
        std::isfinite(expected[i])
            ? std::abs(actual[i] - expected[i]) <= bounds[i]
            : actual[i] == expected[i] || (std::isnan(actual[i]) && std::isnan(expected[i]));
    if (!matches) {
      return ::testing::AssertionFailure() << "value " << i << " is " << actual[i] << " instead of "
                                           << expected[i] << ", give or take " << bounds[i];
    }
  }
  return ::testing::AssertionSuccess();
}

::testing::AssertionResult near(const std::vector<double>& actual,
                                const std::vector<double>& expected, double relative,
                                double absolute) {
  std::vector<double> bounds;
  bounds.reserve(expected.size());
  for (const double value : expected) bounds.push_back(relative * std::abs(value) + absolute);
  return within(actual, expected, bounds);
}

}  // namespace gx::testing

int main(int argc, char** argv) {
  using namespace gx::testing;
  ::testing::InitGoogleTest(&argc, argv);
  std::optional<gx::context_scope> scope;
  constexpr std::string_view flag = "--emulate=";
  if (argc == 2 && std::string_view(argv[1]).starts_with(flag)) {
    emulated_architecture = argv[1] + flag.size();
    scope.emplace(twin({.older_architecture = emulated_architecture}));
  }
  const int status = RUN_ALL_TESTS();
  std::filesystem::remove_all(scratch_root());
  return status;
}
