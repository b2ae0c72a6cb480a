#include "emulator/backend.hpp"

#include <gx/core/error.hpp>

#include <dlfcn.h>
#include <fmt/format.h>
#include <unistd.h>

#include <bit>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "core/fingerprint.hpp"
#include "core/process/counters.hpp"
#include "host/steps/fourier.hpp"
#include "ops/lower.hpp"
#include "runtime/backends/host_backend.hpp"

namespace gx::testing {
namespace {

using namespace detail;
using emulated_kernel = void (*)(const void* arguments, unsigned blocks);

// Libraries stay in the build folder, named after their source, for later runs to reuse.
emulated_kernel build(const ops::kernel_source& kernel) {
  std::ostringstream header;
  header << std::ifstream(GX_EMULATOR_HEADER).rdbuf();
  const std::string source = ops::assemble({&kernel, 1});
  std::filesystem::create_directories(GX_EMULATOR_FOLDER);
  const std::string library =
      fmt::format("{}/{:016x}.so", GX_EMULATOR_FOLDER, fingerprint(header.str() + source));
  if (!std::filesystem::exists(library)) {
    const std::string own = fmt::format("{}.{}", library, getpid());
    std::ofstream(own + ".cpp") << source;
    const std::string command =
        fmt::format("'{0}' {1} -include '{2}' -shared '{3}.cpp' -o '{3}'", GX_EMULATOR_COMPILER,
                    GX_EMULATOR_FLAGS, GX_EMULATOR_HEADER, own);
    // NOLINTNEXTLINE(bugprone-command-processor): the build chose every part of it
    if (std::system(command.c_str()) != 0) throw compile_error("this failed: " + command);
    std::filesystem::rename(own, library);
    std::filesystem::remove(own + ".cpp");
  }
  void* const loaded = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (loaded == nullptr) throw compile_error(dlerror());
  return reinterpret_cast<emulated_kernel>(dlsym(loaded, kernel.name.c_str()));
}

void stand_in_for_library(const fourier_shape& sizes, std::span<void* const> arrays) {
  if (!sizes.is_interleaved) return host::run_fourier(sizes, arrays[0], arrays[1]);
  const index_t size = sizes.is_double ? 16 : 8, length = sizes.last_length();
  std::vector<char> line(size * length), transformed(line.size());
  for (index_t batch = 0; batch < sizes.batches; ++batch) {
    const auto element = [&](int array, index_t i) {
      return static_cast<char*>(arrays[array]) + (i * sizes.batches + batch) * size;
    };
    for (index_t i = 0; i < length; ++i) std::copy_n(element(0, i), size, &line[i * size]);
    host::run_fourier({sizes.kind, sizes.is_double, 1, sizes.lengths, 1}, line.data(),
                      transformed.data());
    for (index_t i = 0; i < length; ++i) std::copy_n(&transformed[i * size], size, element(1, i));
  }
}

void stand_in_for_library(const gemm_shape& sizes, std::span<void* const> arrays) {
  const auto elements = [&](int number, const library_matrix& matrix) {
    if (std::uintptr_t(arrays[number]) % matrix.alignment != 0) throw error("misaligned");
    fusion::access found{number, matrix.type, 0, {matrix.batch_stride, 1, 1}};
    found.strides[matrix.is_transposed ? 2 : 1] = matrix.leading_dimension;
    return found;
  };
  fusion::product_term term{{elements(0, sizes.left)}, {elements(1, sizes.right)}, sizes.depth};
  term.left.depth_stride = std::exchange(term.left.elements.strides[2], 0);
  term.right.depth_stride = std::exchange(term.right.elements.strides[1], 0);
  fusion::step work{.extents = {3, {sizes.batches, sizes.rows, sizes.columns}}, .kind = term};
  const int sums =
      work.append({fusion::instruction_kind::product, ir::accumulator_type(term.type())});
  work.stores = {{elements(2, sizes.result), work.convert(sums, sizes.result.type)}};
  host_backend host(backend_options{});
  stream none;
  host.prepare({{std::vector<fusion::buffer>(3)}, {work}}, {})->run(arrays, {}, none);
  counters.launches.add();
}

class emulated_executable final : public executable {
 public:
  explicit emulated_executable(ops::gpu_plan lowered) : executable(std::move(lowered.memory)) {
    for (const ops::lowered_step& step : lowered.steps) {
      for (const ops::command& next : step.commands)
        launches_.emplace_back(next.library ? nullptr : build(next.kernel), next);
    }
  }

  void run(std::span<void* const> buffers, std::span<const host_value> scalars,
           stream& /*queue*/) const override {
    for (const auto& [kernel, next] : launches_) {
      std::vector<std::int64_t> words(next.arguments.bytes() / 8);
      next.arguments.fill(words.data(), buffers, scalars, nullptr);
      if (next.library) {
        std::vector<void*> arrays;
        for (const std::int64_t word : words) arrays.push_back(std::bit_cast<void*>(word));
        next.library->work.visit([&](const auto& sizes) { stand_in_for_library(sizes, arrays); });
        continue;
      }
      if (const auto& table = next.table)
        std::memcpy(buffers[table->buffer], table->filled(buffers, scalars, nullptr).data(),
                    table->bytes());
      kernel(words.data(), next.shape.blocks);
      counters.launches.add();
    }
  }

  std::vector<double> run_timed(std::span<void* const> buffers, std::span<const host_value> scalars,
                                stream& queue) const override {
    run(buffers, scalars, queue);
    return {};
  }

 private:
  std::vector<std::pair<emulated_kernel, ops::command>> launches_;
};

class stand_in_backend : public host_backend {
 public:
  explicit stand_in_backend(backend_options chosen)
      : host_backend(std::move(chosen)),
        target_(cost::named_machine("tests", options().older_architecture)) {
    target_.cublaslt = options().cublaslt;
  }

  std::string name() const override { return "a stand-in for " + target_.name(); }
  const cost::machine& machine() const override { return target_; }

 protected:
  cost::machine target_;
};

class emulated_backend final : public stand_in_backend {
 public:
  explicit emulated_backend(backend_options chosen) : stand_in_backend(std::move(chosen)) {
    target_.native = false;
  }

  std::unique_ptr<executable> prepare(fusion::plan source,
                                      const ops::algorithm_choice& choice) override {
    ops::algorithm_choice own = choice;
    if (const char* const name = std::getenv("GX_TEST_PREFER")) own.preferred = name;
    return std::make_unique<emulated_executable>(ops::lower(source, target_, own));
  }
};

class compiling_backend final : public stand_in_backend {
 public:
  using stand_in_backend::stand_in_backend;

  std::string model() const override { return name(); }

  std::unique_ptr<executable> prepare(fusion::plan source,
                                      const ops::algorithm_choice& choice) override {
    for (const ops::lowered_step& step : ops::lower(source, target_, choice).steps) {
      for (const ops::command& next : step.commands) {
        if (next.library) continue;
        jit::load_or_compile(
            {next.kernel.name, ops::assemble({&next.kernel, 1}), target_.compile_target()});
      }
    }
    // Only lowering places the temporaries of several statements that share a plan.
    std::vector<std::vector<fusion::buffer_use>> uses(source.steps.size());
    std::ranges::transform(source.steps, uses.begin(), fusion::uses_of);
    place_temporaries(source.memory, uses);
    return host_backend::prepare(std::move(source), choice);
  }
};

}  // namespace

std::unique_ptr<backend> make_emulated_backend(backend_options options) {
  return std::make_unique<emulated_backend>(std::move(options));
}

std::unique_ptr<backend> make_compiling_backend(backend_options options) {
  return std::make_unique<compiling_backend>(std::move(options));
}

}  // namespace gx::testing
