// A GPU as a backend: src/ops chooses the kernels, and src/jit compiles and launches them.
#include <gx/core/error.hpp>

#include <fmt/format.h>

#include <cstring>

#include "core/process/side_by_side.hpp"
#include "jit/libraries/library_plan.hpp"
#include "jit/libraries/profiler.hpp"
#include "ops/control/loop_control.hpp"
#include "ops/lower.hpp"
#include "runtime/backends/backend.hpp"
#include "runtime/recording/user_functions.hpp"

namespace gx::detail {
namespace {

// Steps that share their kernels read one matrix between them.
void join(step_outline& first, const step_outline& second) {
  first.formula += "; with " + second.formula;
  if (second.least.nanoseconds > first.least.nanoseconds) first.least = second.least;
}

std::string key_of(const ops::kernel_source& kernel, const cost::machine& target) {
  return target.compile_target() + kernel.body;
}

jit::kernel_handle kernel_for(jit::gpu& device, const ops::kernel_source& kernel,
                              const cost::machine& target) {
  return device.kernel(key_of(kernel, target), [&] {
    return jit::compile_request{kernel.name, ops::assemble({&kernel, 1}), target.compile_target()};
  });
}

std::shared_ptr<jit::library_plan> plan_of(jit::gpu& device, const ops::library_call& call) {
  return call.work.visit([&](const auto& sizes) { return jit::plan_in_library(device, sizes); });
}

void compile_missing(jit::gpu& device, const ops::gpu_plan& lowered, const cost::machine& target) {
  std::vector<const ops::kernel_source*> missing;
  for (const ops::lowered_step& step : lowered.steps) {
    for (const ops::command& next : step.commands) {
      const auto is_same = [&](const ops::kernel_source* other) {
        return other->body == next.kernel.body;
      };
      if (!next.library && !device.has_kernel(key_of(next.kernel, target)) &&
          std::ranges::none_of(missing, is_same))
        missing.push_back(&next.kernel);
    }
  }
  run_side_by_side(missing.size(),
                   [&](std::size_t number) { kernel_for(device, *missing[number], target); });
}

class gpu_executable final : public executable {
 public:
  gpu_executable(jit::gpu& device, ops::gpu_plan lowered, const cost::machine& target,
                 const std::vector<step_outline>& steps)
      : executable(std::move(lowered.memory)),
        device_(device),
        name_("gx: " + (steps.empty() ? "nothing" : steps.back().formula)) {
    compile_missing(device, lowered, target);
    for (std::size_t number = 0; number < lowered.steps.size(); ++number) {
      ops::lowered_step& step = lowered.steps[number];
      estimated_nanoseconds += std::int64_t(step.time.nanoseconds);
      step.time.nanoseconds > 0 ? outline.push_back(steps[number])
                                : join(outline.back(), steps[number]);
      for (ops::command& next : step.commands) {
        loaded_launch loaded{.shape = next.shape,
                             .arguments = std::move(next.arguments),
                             .companions = next.companions};
        if (next.library) {
          loaded.library = plan_of(device, *next.library);
        } else {
          loaded.kernel = kernel_for(device, next.kernel, target);
        }
        outline.back().kernels.push_back(std::move(next.summary));
        launches_.push_back(std::move(loaded));
        if (next.table) tables_.push_back(std::move(*next.table));
      }
    }
    keeps_tables = !tables_.empty();
  }

  void run(std::span<void* const> buffers, std::span<const host_value> scalars,
           stream& queue) const override {
    const jit::profiler_range range(name_);
    for (auto next = launches_.begin(); next != launches_.end();) {
      const loaded_launch& first = *next++;
      if (first.companions > 0) device_.order(device_.second_stream(), queue);
      launch(first, buffers, scalars, queue);
      for (int i = 0; i < first.companions; ++i)
        launch(*next++, buffers, scalars, device_.second_stream());
      if (first.companions > 0) device_.order(queue, device_.second_stream());
    }
  }

  std::vector<double> run_timed(std::span<void* const> buffers, std::span<const host_value> scalars,
                                stream& queue) const override {
    std::vector<double> times;
    times.reserve(launches_.size());
    for (const loaded_launch& next : launches_)
      times.push_back(
          device_.nanoseconds_of(queue, [&] { launch(next, buffers, scalars, queue); }));
    return times;
  }

  void send_tables(std::span<void* const> buffers, std::span<const host_value> scalars,
                   stream& queue) const override {
    for (const ops::argument_table& table : tables_) {
      device_.upload(buffers[table.buffer], table.filled(buffers, scalars, &device_).data(),
                     table.bytes(), queue);
    }
  }

 private:
  struct loaded_launch {
    jit::kernel_handle kernel = nullptr;
    std::shared_ptr<jit::library_plan> library;  // in its place
    jit::launch_shape shape;
    ops::argument_block arguments;
    int companions = 0;
  };

  void launch(const loaded_launch& next, std::span<void* const> buffers,
              std::span<const host_value> scalars, stream& queue) const {
    std::array<std::int64_t, ops::argument_block::max_bytes / 8> words;  // filled below
    next.arguments.fill(words.data(), buffers, scalars, &device_);
    if (!next.library) return device_.launch(next.kernel, next.shape, words.data(), queue);
    std::array<void*, 4> arrays{};
    std::memcpy(static_cast<void*>(arrays.data()), words.data(), next.arguments.bytes());
    next.library->run(arrays, queue);
  }

  jit::gpu& device_;
  std::string name_;
  std::vector<loaded_launch> launches_;
  std::vector<ops::argument_table> tables_;
};

class gpu_backend final : public backend {
 public:
  gpu_backend(int ordinal, backend_options chosen)
      : backend(std::move(chosen)),
        ordinal_(ordinal),
        device_(jit::gpu::open(ordinal)),
        // This throws without the compiler, and now is when the host can still stand in.
        target_(cost::machine_of(device_.facts(), options().older_architecture,
                                 jit::compiler_capabilities())) {
    target_.cublaslt = options().cublaslt;
  }

  std::string name() const override { return fmt::format("gpu:{} ({})", ordinal_, model()); }
  std::string model() const override {
    return fmt::format("{}, {}{}", device_.facts().name, target_.native ? "" : "as ",
                       target_.name());
  }
  const cost::machine& machine() const override { return target_; }

  ops::gpu_plan lower(const fusion::plan& source, const ops::algorithm_choice& choice) override {
    ops::gpu_plan lowered = ops::lower(source, target_, choice);
    if (add_library_workspaces(lowered)) return lowered;
    lowered = ops::lower(source, target_.without_cublaslt(), choice);
    add_library_workspaces(lowered);
    return lowered;
  }

  std::unique_ptr<executable> prepare(fusion::plan source,
                                      const ops::algorithm_choice& choice) override {
    try {
      return std::make_unique<gpu_executable>(device_, lower(source, choice), target_,
                                              outline_of(source, target_));
    } catch (const compile_error&) {
      blame_user_functions(source, target_);
      throw;
    }
  }

  int ordinal() const override { return ordinal_; }
  void run_foreign(stream& queue, const std::function<void()>& work) override {
    device_.run_foreign(queue, work);
  }

  index_faults& faults() override { return faults_; }

  stream_pointer open_stream(void* handle) override { return device_.open_stream(handle); }
  void order(stream& later, stream& earlier) override { device_.order(later, earlier); }
  void synchronize(stream& queue) override { device_.synchronize(queue); }
  void* allocate(std::size_t bytes, stream& queue) override {
    return device_.allocate(bytes, queue);
  }
  void* allocate_briefly(std::size_t bytes, stream& queue) override {
    return device_.allocate_briefly(bytes, queue);
  }
  void release(void* memory, std::span<const stream_pointer> users) noexcept override {
    device_.release(memory, users);
  }
  void release_now(void* memory, stream& queue) noexcept override {
    device_.release_now(memory, queue);
  }
  bool can_reach(const void* pointer) override { return device_.can_reach(pointer); }
  void copy(void* to, const void* from, std::size_t bytes, stream& queue) override {
    device_.copy(to, from, bytes, queue);
  }
  void upload(void* to, const void* from, std::size_t bytes, stream& queue) override {
    device_.upload(to, from, bytes, queue);
  }
  stream_work make_graph(stream_work work) override { return device_.make_graph(work); }
  stream_work make_loop(const stream_work& work, void* is_done, void* rounds_left) override {
    return device_.make_loop([&](stream& queue, std::uint64_t condition) {
      work(queue);
      const ops::gpu_plan control{.steps = {{{ops::loop_control(condition, target_)}, {1}}}};
      gpu_executable(device_, control, target_, {{"until"}})
          .run(std::array{is_done, rounds_left}, {}, queue);
    });
  }

 private:
  // False if cuBLASLt cannot do what the plan asks of it.
  bool add_library_workspaces(ops::gpu_plan& lowered) {
    bool has_grown = false;
    for (const ops::lowered_step& step : lowered.steps) {
      for (const ops::command& next : step.commands) {
        if (!next.library) continue;
        std::shared_ptr<jit::library_plan> planned;
        try {
          planned = plan_of(device_, *next.library);
        } catch (const device_error&) {
          if (!next.library->work.is<gemm_shape>() || target_.cublaslt == cost::library_use::always)
            throw;
        }
        if (!planned) return false;
        lowered.memory.buffers[next.library->workspace].bytes += planned->workspace_bytes();
        has_grown = true;
      }
    }
    if (has_grown) place_temporaries(lowered);
    return true;
  }

  int ordinal_;
  jit::gpu& device_;
  cost::machine target_;
  index_faults faults_{[this](std::size_t bytes) { return device_.allocate_mapped(bytes); }};
};

}  // namespace

std::unique_ptr<backend> make_gpu_backend(int ordinal, backend_options options) {
  return std::make_unique<gpu_backend>(ordinal, std::move(options));
}

}  // namespace gx::detail
