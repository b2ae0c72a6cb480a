#include "runtime/backends/host_backend.hpp"

#include <gx/core/error.hpp>
#include <gx/detail/offload.hpp>

#include <fmt/format.h>
#include <omp.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>

#include <chrono>
#include <cstdlib>
#include <cstring>

#include "core/process/counters.hpp"
#include "host/step_runner.hpp"

namespace gx::detail {
namespace {

class host_executable final : public executable {
 public:
  explicit host_executable(const fusion::plan& source)
      : executable(source.memory), is_group_(source.is_group) {
    for (const fusion::step& work : source.steps) {
      runners_.emplace_back(work, int(memory.buffers.size()));
      if (work.product())
        multiply_adds_ = std::max(multiply_adds_, work.extents.size() * work.product()->depth);
    }
    outline = outline_of(source, cost::host_machine());
    for (step_outline& step : outline) step.kernels = {"loops on the host"};
  }

  void run(std::span<void* const> buffers, std::span<const host_value> scalars,
           stream& /*queue*/) const override {
    for (const host::step_runner& runner : runners_) run_step(runner, buffers, scalars);
    counters.launches.add(is_group_ ? 1 : std::ssize(runners_));
  }

  std::vector<double> run_timed(std::span<void* const> buffers, std::span<const host_value> scalars,
                                stream& /*queue*/) const override {
    std::vector<double> times(outline.size());
    for (std::size_t i = 0; i < runners_.size(); ++i) {
      const auto start = std::chrono::steady_clock::now();
      run_step(runners_[i], buffers, scalars);
      times[is_group_ ? 0 : i] +=
          std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start)
              .count();
    }
    counters.launches.add(std::ssize(times));
    return times;
  }

 private:
  void run_step(const host::step_runner& runner, std::span<void* const> buffers,
                std::span<const host_value> scalars) const {
    try {
      runner.run({buffers, scalars, offload_scope::current() != nullptr, multiply_adds_});
    } catch (const std::bad_alloc&) {
      throw out_of_memory(
          "the host has no memory for a step's workspace; release tensors or work in blocks");
    }
  }

  bool is_group_;
  index_t multiply_adds_ = 0;
  std::vector<host::step_runner> runners_;
};

// GNU OpenMP's threads do not survive fork(), and the child would wait for them for ever. Both
// processes start new ones when they next need them.
[[gnu::constructor]] void stop_threads_before_forks() {
  pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);
}

std::size_t memory_and_swap() {
  struct sysinfo machine {};
  sysinfo(&machine);
  return (machine.totalram + machine.totalswap) * machine.mem_unit;
}

}  // namespace

std::unique_ptr<executable> host_backend::prepare(fusion::plan source,
                                                  const ops::algorithm_choice& /*choice*/) {
  return std::make_unique<host_executable>(source);
}

void* host_backend::allocate(std::size_t bytes, stream& /*queue*/) {
  constexpr std::size_t cache_line = 64;
  constexpr std::size_t huge_page = std::size_t{2} << 20;
  static const std::size_t limit = memory_and_swap();
  // Huge pages spare a large tensor most of the faults of its first touch.
  const std::size_t alignment = bytes >= 2 * huge_page ? huge_page : cache_line;
  // A system that overcommits would grant more than it has, and kill the process later.
  void* memory = nullptr;
  if (bytes > limit || posix_memalign(&memory, alignment, bytes) != 0) {
    throw out_of_memory(
        fmt::format("cannot allocate {} bytes on the host, which has {} bytes in all; release "
                    "tensors or work in blocks",
                    bytes, limit));
  }
  if (alignment == huge_page) madvise(memory, bytes, MADV_HUGEPAGE);
  return memory;
}

void host_backend::release(void* memory, std::span<const stream_pointer> /*users*/) noexcept {
  std::free(memory);
}

bool host_backend::can_reach(const void* pointer) { return !jit::is_device_only(pointer); }

void host_backend::copy(void* to, const void* from, std::size_t bytes, stream& /*queue*/) {
  std::memmove(to, from, bytes);
}

std::unique_ptr<backend> make_host_backend(backend_options options) {
  return std::make_unique<host_backend>(std::move(options));
}

}  // namespace gx::detail
