// A small job, run in the ways that run.sh needs. It prints only when asked for its counters.
#include <gx/gx.hpp>

#include <sys/wait.h>
#include <unistd.h>

#include <iostream>
#include <thread>

namespace {

// Large enough for the host to use its threads.
bool works() {
  const gx::vector<double> x = gx::arange<double>(1 << 20);
  return sum(2 * x + 1).item() == 0x1p40;
}

// Without a GPU, this is what uses NVRTC and the cache.
void compile() {
  if (!gx::current_context().is_gpu())
    gx::explain(sum(gx::arange<double>(99)), gx::target("sm_80")).compile();
}

template <class Work>
bool in_child(Work work) {
  const pid_t child = fork();
  if (child == 0) std::exit(work() ? 0 : 1);
  int status = 1;
  waitpid(child, &status, 0);
  return status == 0;
}

bool works_or_says_why_not() {
  try {
    return works() && !gx::current_context().is_gpu();
  } catch (const gx::device_error& failure) {
    const gx::context_scope scope(gx::context::host());
    return std::string_view(failure.what()).find("fork") != std::string_view::npos && works();
  }
}

// It is made before gx starts, and so is destroyed after whatever gx and CUDA leave to the exit.
gx::matrix<float> lasting;  // NOLINT(bugprone-throwing-static-initialization)

}  // namespace

extern "C" int run_case(const char* which) {
  const std::string_view name = which;
  bool is_right = false;
  if (name == "cache") {
    compile();
    is_right = works();
    std::cout << "compiles " << gx::stats().compiles << '\n';
  } else if (name == "thread") {
    std::thread([&] {
      lasting = gx::ones<float>({3, 3});
      is_right = works();
    }).join();
  } else if (name == "fork") {
    is_right = in_child(works) && works() && in_child(works_or_says_why_not) && works();
  }
  return is_right ? 0 : 1;
}
