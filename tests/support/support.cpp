// With --emulate=sm_75, the tests run that architecture's generated kernels on the CPU. With
// --compile=sm_90, NVRTC compiles the kernels, and the host computes the results.
#include "support/support.hpp"

#include <gx/distribution.hpp>

#include <unistd.h>

#include <cmath>

#include "core/process/environment.hpp"
#include "emulator/backend.hpp"
#include "runtime/context.hpp"

namespace gx::testing {
namespace {

std::unique_ptr<detail::backend> (*make_stand_in)(detail::backend_options) = nullptr;

const detail::backend& current_backend() { return *detail::placement_for(nullptr).device; }

context twin(const detail::backend_options& options) {
  static auto& twins = detail::immortal<std::vector<std::unique_ptr<detail::backend>>>();
  if (make_stand_in != nullptr) {
    twins.push_back(make_stand_in(options));
  } else {
    twins.push_back(has_real_gpu() ? detail::make_gpu_backend(0, options)
                                   : detail::make_host_backend(options));
  }
  const context made = detail::context_access::make(*twins.back());
  const bool has_ranks = detail::environment_variable("GX_DEVICE").value_or("").starts_with("mpi");
  return has_ranks ? detail::distributed_context(nullptr, &made) : made;
}

std::filesystem::path scratch_root() {
  return std::filesystem::temp_directory_path() / ("gx-tests-" + std::to_string(getpid()));
}

}  // namespace

context unfused_context() {
  detail::backend_options options = current_backend().options();
  options.fuse = false;
  return twin(options);
}

context fresh_context() { return twin(current_backend().options()); }

void with_every_algorithm(const prepared_plan& plan, const std::function<void()>& check,
                          const std::function<void()>& before) {
  for (const algorithm& each : plan.algorithms()) {
    SCOPED_TRACE(each.name());
    vector<std::uint8_t> workspace = full<std::uint8_t>({each.workspace_bytes() + 2}, 0xff);
    if (before) before();
    plan.run(each, workspace(range(1, end - 1)));
    check();
    EXPECT_EQ(workspace(0).item() & workspace(end - 1).item(), 0xff);
  }
}

bool runs_kernels() { return current_backend().machine().is_gpu(); }

bool has_real_gpu() { return make_stand_in == nullptr && current_context().is_gpu(); }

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
  const std::string flag = argc == 2 ? argv[1] : "";
  if (flag.starts_with("--emulate=")) make_stand_in = make_emulated_backend;
  if (flag.starts_with("--compile=")) make_stand_in = make_compiling_backend;
  if (make_stand_in != nullptr)
    scope.emplace(twin({.older_architecture = flag.substr(flag.find('=') + 1)}));
  const int status = RUN_ALL_TESTS();
  std::filesystem::remove_all(scratch_root());
  return status;
}
