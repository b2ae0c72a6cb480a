#include "runtime/execution/programs.hpp"

#include <gx/core/error.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "core/process/environment.hpp"
#include "host/step_runner.hpp"
#include "jit/disk_cache.hpp"
#include "runtime/capture/capture.hpp"
#include "runtime/distributed/shared_statement.hpp"
#include "runtime/execution/report.hpp"

namespace gx::detail {
namespace {

// Holds the outcomes where the disk cannot.
struct tuning_memory {
  std::mutex mutex;
  std::map<std::string, std::string> algorithms;
};

tuning_memory& tunings() {
  static auto& all = immortal<tuning_memory>();
  return all;
}

std::string tuning_key(const backend& device, const plan_cache::key& key) {
  return fmt::format("tuning for {}, NVRTC {}, fusion {}: {}", device.model(),
                     jit::compiler_version(), device.options().fuse, fmt::join(key, " "));
}

std::shared_ptr<const executable> prepare_and_keep(backend& device, fusion::plan planned,
                                                   const plan_cache::key& key,
                                                   const ops::algorithm_choice& choice,
                                                   bool keeps_plan = false) {
  if (is_logged(log_topic::plan))
    log_line(make_report(planned, device.name(), device.machine(), choice).text());
  std::optional<fusion::plan> source = keeps_plan ? std::optional(planned) : std::nullopt;
  const std::shared_ptr<executable> prepared = device.prepare(std::move(planned), choice);
  prepared->source = std::move(source);
  device.plans().insert(key, prepared);
  return prepared;
}

std::shared_ptr<const executable> plan_and_keep(backend& device, const ir::dag& source,
                                                const plan_cache::key& key,
                                                ops::algorithm_choice choice) {
  fusion::plan planned = plan_for(device, source);
  if (std::any_of(planned.steps.begin(), planned.steps.end(),
                  [](const fusion::step& work) { return work.product() != nullptr; }))
    choice.preferred = tuned_algorithm(device, key);
  return prepare_and_keep(device, std::move(planned), key, choice);
}

// For trials, which are not logged.
fusion::options quiet_options(const backend& device) {
  fusion::options chosen = planning_options(device.machine(), device.options().fuse);
  chosen.observe = {};
  return chosen;
}

}  // namespace

fusion::options planning_options(const cost::machine& target, bool fuse) {
  fusion::options chosen{target, target.is_gpu() ? ops::time_of : host::time_of, fuse};
  if (is_logged(log_topic::ir)) {
    chosen.observe = [](std::string_view pass, const std::string& text) {
      log_line(fmt::format("after {}:\n{}", pass, text));
    };
  }
  return chosen;
}

fusion::plan plan_for(const backend& device, const ir::dag& source) {
  return make_plan(source, planning_options(device.machine(), device.options().fuse));
}

std::optional<fusion::plan> plan_for(const backend& device, const fusion::statement_loop& loop,
                                     index_t rounds) {
  return make_sweep_plan(loop, rounds, quiet_options(device));
}

fusion::plan trial_plan_for(const backend& device, const ir::dag& source) {
  return make_plan(source, quiet_options(device));
}

double estimated_nanoseconds(const backend& device, const ir::dag& source) {
  return estimated_nanoseconds(device, trial_plan_for(device, source));
}

double estimated_nanoseconds(const backend& device, const fusion::plan& planned) {
  const fusion::options chosen = quiet_options(device);
  double time = 0;
  const fusion::step* previous = nullptr;
  for (const fusion::step& work : planned.steps)
    time += chosen.time_of(work, planned.memory, chosen.target, std::exchange(previous, &work))
                .nanoseconds;
  return time;
}

std::shared_ptr<const executable> program_for(backend& device, const ir::dag& source,
                                              const plan_cache::key& key) {
  if (auto cached = device.plans().find(key)) return cached;
  return plan_and_keep(device, source, key, {});
}

void run_dag(backend& device, const ir::dag& source, const plan_cache::key& key,
             const plan_arguments& arguments) {
  if (rank_group* const group = group_for(source, arguments))
    return run_shared(device, *group, source, key, arguments);
  const auto run = [&](std::shared_ptr<const executable> program) {
    const executable& used = *program;
    execute(device, std::move(program), arguments);
    if (captured_work* const capture = captured_work::in_progress())
      capture->describe(used, source, arguments);
  };
  try {
    run(program_for(device, source, key));
  } catch (const out_of_memory&) {
    constexpr std::int64_t frugal_mark = -1;
    plan_cache::key frugal_key = key;
    frugal_key.push_back(frugal_mark);
    std::shared_ptr<const executable> frugal = device.plans().find(frugal_key);
    if (!frugal) frugal = plan_and_keep(device, source, frugal_key, {.max_workspace_bytes = 0});
    run(std::move(frugal));
  }
}

bool run_planned(backend& device, const plan_cache::key& key, const plan_arguments& arguments,
                 const std::function<std::optional<fusion::plan>()>& make) {
  std::shared_ptr<const executable> program = device.plans().find(key);
  if (!program) {
    std::optional<fusion::plan> planned = make();
    if (!planned) return false;
    program = prepare_and_keep(device, std::move(*planned), key, {}, true);
  }
  execute(device, program, arguments);
  return true;
}

std::string tuned_algorithm(const backend& device, const plan_cache::key& key) {
  if (device.model().empty()) return {};
  const std::string name = tuning_key(device, key);
  const std::lock_guard lock(tunings().mutex);
  const auto found = tunings().algorithms.find(name);
  if (found != tunings().algorithms.end()) return found->second;
  return jit::default_disk_cache().find(name).value_or("");
}

void remember_tuning(backend& device, const plan_cache::key& key, const std::string& algorithm,
                     std::shared_ptr<const executable> program) {
  device.plans().insert(key, std::move(program));
  if (device.model().empty()) return;
  const std::string name = tuning_key(device, key);
  const std::lock_guard lock(tunings().mutex);
  tunings().algorithms[name] = algorithm;
  jit::default_disk_cache().insert(name, algorithm);
}

}  // namespace gx::detail
