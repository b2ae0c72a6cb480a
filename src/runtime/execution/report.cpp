#include "runtime/execution/report.hpp"

#include <gx/core/error.hpp>
#include <gx/explain.hpp>

#include <fmt/format.h>

#include <ostream>

#include "fusion/plan/describe.hpp"
#include "host/step_runner.hpp"
#include "runtime/execution/programs.hpp"
#include "runtime/execution/statement.hpp"
#include "runtime/recording/user_functions.hpp"

namespace gx {
namespace detail {

std::vector<ops::kernel_source> report_state::kernels() const {
  std::vector<ops::kernel_source> all;
  for (const ops::lowered_step& step : lowered.steps) {
    for (const ops::command& next : step.commands) all.push_back(next.kernel);
  }
  return all;
}

std::string report_state::text() const {
  const std::size_t count = plan.steps.size();
  std::string lines = fmt::format("plan for {}: {} step{}, {} temporary bytes", device, count,
                                  count == 1 ? "" : "s", lowered.memory.arena_bytes);
  for (std::size_t i = 0; i < count; ++i) {
    lines += fmt::format("\n  {}. {}", i + 1, fusion::describe(plan, plan.steps[i]));
    if (!plan.steps[i].reason.empty())
      lines += fmt::format("\n     stored because {}", plan.steps[i].reason);
    const cost::estimate& time = lowered.steps[i].time;
    lines += "\n     estimate: " +
             (time.nanoseconds > 0 ? to_string(time) : "counted with the step before");
    constexpr std::size_t max_listed = 8;
    const std::span all = lowered.steps[i].commands;
    for (const ops::command& next : all.first(std::min(all.size(), max_listed))) {
      lines += fmt::format("\n     kernel: {}; {} x {} threads", next.summary, next.shape.blocks,
                           next.shape.threads);
    }
    if (all.size() > max_listed)
      lines += fmt::format("\n     and {} more kernels", all.size() - max_listed);
  }
  for (std::size_t kind = 0; kind < remark_texts.size(); ++kind) {
    if (plan.remarks[kind]) lines += fmt::format("\n  warning: {}", remark_texts[kind]);
  }
  return lines;
}

report_state make_report(const fusion::plan& plan, const std::string& device,
                         const cost::machine& target, const ops::algorithm_choice& choice) {
  if (target.is_gpu()) return {device, plan, target, ops::lower(plan, target, choice)};
  report_state report{device, plan, target, {plan.memory}};
  const fusion::step* previous = nullptr;
  for (const fusion::step& work : plan.steps)
    report.lowered.steps.push_back(
        {{}, host::time_of(work, plan.memory, target, std::exchange(previous, &work))});
  return report;
}

plan_report explain(std::span<const typed_formula> sources, const target* architecture) {
  statement work(sources);
  const ir::dag& dag = work.dag_for_new_tensors(sources);
  if (architecture == nullptr) {
    const backend& device = *placement_for(work.device()).device;
    plan_cache::key key;
    ir::make_key(dag, key);
    return plan_report(std::make_shared<report_state>(make_report(
        plan_for(device, dag), device.name(), device.machine(), {tuned_algorithm(device, key)})));
  }
  const cost::machine named = cost::named_machine("target", architecture->name());
  const fusion::plan plan =
      make_plan(dag, planning_options(named, backend_options::from_environment().fuse));
  return plan_report(std::make_shared<report_state>(make_report(plan, named.name(), named)));
}

}  // namespace detail

target::target(std::string_view architecture)
    : name_(detail::cost::named_machine("target", architecture).name()) {}

std::size_t plan_report::steps() const { return state_->plan.steps.size(); }
std::size_t plan_report::temporary_bytes() const { return state_->lowered.memory.arena_bytes; }
std::string plan_report::source() const { return detail::ops::assemble(state_->kernels()); }
std::string plan_report::dot() const { return detail::fusion::to_dot(state_->plan); }

void plan_report::compile() const {
  try {
    for (const detail::ops::kernel_source& kernel : state_->kernels()) {
      detail::jit::load_or_compile(
          {kernel.name, detail::ops::assemble({&kernel, 1}), state_->target.compile_target()});
    }
  } catch (const compile_error&) {
    detail::blame_user_functions(state_->plan, state_->target);
    throw;
  }
}

std::ostream& operator<<(std::ostream& stream, const plan_report& report) {
  return stream << report.state_->text() << '\n';
}

}  // namespace gx
