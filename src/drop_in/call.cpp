#include "drop_in/call.hpp"

#include <gx/detail/offload.hpp>

#include <fmt/format.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "blas/pointers/pointer_call.hpp"
#include "core/process/environment.hpp"

// NOLINTBEGIN(readability-identifier-naming)

// By this, gx knows never to take this library for the system's BLAS.
GX_EXPORTED void gx_blas_marker() {}

// The reference CBLAS sets this for its error handler, and programs' own handlers read it.
extern "C" {
[[gnu::visibility("default")]] int RowMajorStrg = 0;
}

namespace {
thread_local const char* latest_message = nullptr;
}

// A program's own definitions of these two take their place.
GX_EXPORTED void xerbla_(const char* name, const int* position, std::size_t length) {
  const std::string_view padded(name, strnlen(name, length));
  gx::detail::log_line(fmt::format("on entry to {}, parameter {} had an illegal value",
                                   padded.substr(0, padded.find(' ')), *position));
}

GX_EXPORTED void cblas_xerbla(int position, const char* name, const char* /*format*/, ...) {
  gx::detail::log_line(
      latest_message != nullptr
          ? fmt::format("in {}: {}", name, latest_message)
          : fmt::format("parameter {} of {} had an illegal value", position, name));
}

// NOLINTEND(readability-identifier-naming)

namespace gx::detail::drop_in {
namespace {

int usable_cores() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

// Below this, the gain would not repay starting the GPU and compiling.
constexpr double min_multiply_adds = 1 << 27;

// One core does about three multiply-adds while a byte of pageable memory goes to the GPU.
bool repays_transfers(double multiply_adds, double bytes, int cores) {
  return multiply_adds >= min_multiply_adds && multiply_adds >= 3.0 * cores * bytes;
}

std::optional<context> default_gpu() {
  const context chosen = default_context();
  return chosen.is_gpu() ? std::optional(chosen) : std::nullopt;
}

bool forces_gpu() { return environment_variable("GX_DEVICE").value_or("").starts_with("gpu"); }

bool forwards() {
  const std::string setting = environment_variable("GX_BLAS_FORWARD").value_or("on");
  if (setting != "on" && setting != "off")
    throw_bad_variable("GX_BLAS_FORWARD", setting, "on or off");
  return setting == "on" && !forces_gpu();
}

offload_policy chosen_policy() {
  const bool is_forced = forces_gpu();
  const auto choose = [is_forced, cores = usable_cores()](double multiply_adds, double bytes) {
    return is_forced || repays_transfers(multiply_adds, bytes, cores) ? default_gpu()
                                                                      : std::nullopt;
  };
  return {choose, !is_forced};
}

struct settings {
  context host = context::host();
  offload_policy policy = chosen_policy();
};

// Threads race to make them. A static would have a lock, which a forked child could find held.
const settings& lasting_settings() {
  static constinit std::atomic<const settings*> first = nullptr;
  if (const settings* const known = first) return *known;
  auto own = std::make_unique<const settings>();
  const settings* earlier = nullptr;
  return first.compare_exchange_strong(earlier, own.get()) ? *own.release() : *earlier;
}

// The reference CBLAS turns a row-major call into the transposed column-major one, and reports
// positions in that. Handlers swap them back.
int transposed_position(std::string_view routine, int position) {
  struct swap {
    std::string_view routine;
    int first, second;
  };
  static constexpr std::array<swap, 17> swaps{{{"gemm", 4, 5},
                                               {"gemm", 9, 11},
                                               {"symm", 4, 5},
                                               {"hemm", 4, 5},
                                               {"trmm", 6, 7},
                                               {"trsm", 6, 7},
                                               {"gemv", 3, 4},
                                               {"gbmv", 3, 4},
                                               {"gbmv", 5, 6},
                                               {"ger", 2, 3},
                                               {"ger", 6, 8},
                                               {"geru", 2, 3},
                                               {"geru", 6, 8},
                                               {"gerc", 2, 3},
                                               {"gerc", 6, 8},
                                               {"her2", 6, 8},
                                               {"hpr2", 6, 8}}};
  for (const auto& [name, first, second] : swaps) {
    if (name == routine && (position == first || position == second))
      return first + second - position;
  }
  return position;
}

void report(std::string name, interface caller, const blas::bad_parameter& failure) {
  if (caller == interface::fortran) {
    constexpr std::size_t padded_length = 6;
    const int position = failure.position - 1;  // There is no order.
    std::transform(name.begin(), name.end(), name.begin(),
                   [](char c) { return c >= 'a' ? char(c - 'a' + 'A') : c; });
    name.resize(padded_length, ' ');
    return xerbla_(name.c_str(), &position, padded_length);
  }
  RowMajorStrg = int(caller == interface::row_major_c);
  latest_message = failure.what();
  cblas_xerbla(
      RowMajorStrg != 0 ? transposed_position(name.substr(1), failure.position) : failure.position,
      ("cblas_" + name).c_str(), "");
  latest_message = nullptr;
  RowMajorStrg = 0;
}

[[noreturn]] void fail(const char* name, const std::exception& failure) {
  log_line(fmt::format("{} failed: {}", name, failure.what()));
  std::abort();
}

}  // namespace

void run(const char* name, interface caller, void* body, void (*call)(void*)) noexcept {
  try {
    const auto& [host, policy] = lasting_settings();
    const context_scope on_host(host);
    const offload_scope offloading(&policy);
    call(body);
  } catch (const blas::bad_parameter& failure) {
    report(name, caller, failure);
  } catch (const std::exception& failure) {
    fail(name, failure);
  }
}

bool has_valid_arguments(void* body, void (*call)(void*)) noexcept {
  try {
    const offload_policy checking{.only_checks = true};
    const offload_scope scope(&checking);
    call(body);
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

void* routine_for_the_host(const char* name) noexcept {
  try {
    void* const found = forwards() ? system_routine(name) : nullptr;
    if (found != nullptr && is_logged(log_topic::plan))
      log_line(fmt::format("plan for host: {} of the system's BLAS", name));
    return found;
  } catch (const std::exception& failure) {
    fail(name, failure);
  }
}

bool may_use_gpu(double multiply_adds) noexcept {
  try {
    return multiply_adds >= min_multiply_adds && default_gpu().has_value();
  } catch (const std::exception& failure) {
    fail("starting the GPU", failure);
  }
}

}  // namespace gx::detail::drop_in
