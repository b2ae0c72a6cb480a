#include "runtime/execution/profile.hpp"

#include <gx/profile.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <iostream>
#include <numeric>

#include "runtime/capture/capture.hpp"
#include "runtime/capture/statement_queue.hpp"

namespace gx::detail {
namespace {

thread_local kernel_profile* current = nullptr;

class profile_scope {
 public:
  explicit profile_scope(kernel_profile& inner) : outer_(std::exchange(current, &inner)) {}
  ~profile_scope() { current = outer_; }
  profile_scope(const profile_scope&) = delete;
  profile_scope& operator=(const profile_scope&) = delete;

 private:
  kernel_profile* outer_;
};

}  // namespace

std::string rate_of(const fusion::roofline& least, double nanoseconds) {
  // A product with a vector is better judged by its bytes.
  if (least.operations > least.bytes)
    return fmt::format("{:.3g} TFLOP/s", least.operations / nanoseconds / 1000);
  return fmt::format("{:.{}f} GB/s", least.bytes / nanoseconds,
                     least.bytes < 10 * nanoseconds ? 2 : 0);
}

kernel_profile* kernel_profile::in_progress() { return current; }

kernel_profile kernel_profile::of(const std::function<void()>& work) {
  const without_queue at_once;
  kernel_profile measured;
  const profile_scope scope(measured);
  work();
  return measured;
}

fusion::roofline kernel_profile::least() const {
  fusion::roofline all;
  for (const auto& [key, each] : rows_) {
    all.bytes += double(each.calls) * each.step.least.bytes;
    all.operations += double(each.calls) * each.step.least.operations;
    all.nanoseconds += double(each.calls) * each.step.least.nanoseconds;
  }
  return all;
}

double kernel_profile::row::total() const {
  return std::accumulate(nanoseconds.begin(), nanoseconds.end(), 0.0);
}

void kernel_profile::run(const executable& program, std::span<void* const> buffers,
                         std::span<const host_value> scalars, stream& queue) {
  const std::vector<double> times = program.run_timed(buffers, scalars, queue);
  auto next = times.begin();
  for (const step_outline& step : program.outline) {
    row& own = rows_[{step.formula, step.kernels, step.least.bytes}];
    if (own.calls == 0) own = {step, 0, std::vector<double>(step.kernels.size())};
    ++own.calls;
    for (double& sum : own.nanoseconds) sum += *next++;
  }
}

std::string kernel_profile::text() const {
  std::vector<row> sorted;
  double total = 0;
  std::int64_t launches = 0;
  for (const auto& [key, each] : rows_) {
    sorted.push_back(each);
    total += each.total();
    launches += each.calls * std::ssize(each.nanoseconds);
  }
  std::stable_sort(sorted.begin(), sorted.end(),
                   [](const row& a, const row& b) { return a.total() > b.total(); });
  std::string lines = fmt::format("profile: {} kernel{} in {:.1f} us\n", launches,
                                  launches == 1 ? "" : "s", total / 1000);
  if (launches > 0) lines += "   time (us)  calls           rate  roofline  formula\n";
  for (const row& each : sorted) {
    const double once = std::max(each.total() / double(each.calls), 1.0);
    lines += fmt::format("{:12.1f} {:6} {:>14} {:8.0f}%  {}\n", each.total() / 1000, each.calls,
                         rate_of(each.step.least, once), 100 * each.step.least.nanoseconds / once,
                         each.step.formula);
    for (std::size_t i = 0; i < each.nanoseconds.size(); ++i)
      lines +=
          fmt::format("{:48}{:.1f} us: {}\n", "", each.nanoseconds[i] / 1000, each.step.kernels[i]);
  }
  return lines;
}

void profile(void* body, void (*call)(void*), std::ostream* out) {
  captured_work::refuse("a profile", "profile the call of the captured step instead");
  const kernel_profile measured = kernel_profile::of([&] { call(body); });
  (out != nullptr ? *out : std::cout) << measured.text() << std::flush;
}

}  // namespace gx::detail
