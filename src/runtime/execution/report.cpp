#include "runtime/execution/report.hpp"

#include <gx/core/error.hpp>
#include <gx/explain.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <ostream>

#include "fusion/plan/describe.hpp"
#include "host/step_runner.hpp"
#include "runtime/capture/capture.hpp"
#include "runtime/distributed/shared_statement.hpp"
#include "runtime/execution/programs.hpp"
#include "runtime/execution/statement.hpp"
#include "runtime/recording/user_functions.hpp"

namespace gx {
namespace detail {

std::vector<ops::kernel_source> report_state::kernels() const {
  std::vector<ops::kernel_source> all;
  for (const ops::lowered_step& step : lowered.steps) {
    for (const ops::command& next : step.commands) {
      if (!next.library) all.push_back(next.kernel);
    }
  }
  return all;
}

std::string report_state::text() const {
  if (!note.empty()) return note;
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
      lines += "\n     kernel: " + next.summary;
      if (!next.library)
        lines += fmt::format("; {} x {} threads", next.shape.blocks, next.shape.threads);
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

namespace {

using report_list = std::vector<std::shared_ptr<const report_state>>;

report_state report_for(const ir::dag& dag, const backend* device, const target* architecture) {
  if (architecture != nullptr) {
    const cost::machine named = cost::named_machine("target", architecture->name());
    const fusion::plan plan =
        make_plan(dag, planning_options(named, backend_options::from_environment().fuse));
    return make_report(plan, named.name(), named);
  }
  plan_cache::key key;
  ir::make_key(dag, key);
  return make_report(plan_for(*device, dag), device->name(), device->machine(),
                     {tuned_algorithm(*device, key)});
}

report_state report_for(const fusion::plan& plan, const backend* device,
                        const target* architecture) {
  if (architecture == nullptr) return make_report(plan, device->name(), device->machine());
  const cost::machine named = cost::named_machine("target", architecture->name());
  return make_report(plan, named.name(), named);
}

void add_reports(report_list& reports, const shared_statement& work, const backend* device,
                 const target* architecture) {
  for (report_state& next :
       work.explain([&](const ir::dag& own) { return report_for(own, device, architecture); }))
    reports.push_back(std::make_shared<report_state>(std::move(next)));
}

}  // namespace

plan_report explain(std::span<const typed_formula> sources, const target* architecture) {
  statement work(sources);
  const ir::dag& dag = work.dag_for_new_tensors(sources);
  placement where = architecture == nullptr || work.device() != nullptr
                        ? placement_for(work.device())
                        : placement{};
  where.group = group_for(dag, {work.operands()});
  if (where.group == nullptr)
    return plan_report(
        {std::make_shared<report_state>(report_for(dag, where.device, architecture))});
  std::vector<window> results;
  std::vector<const window*> targets;
  for (const ir::store& effect : dag.stores)
    results.push_back({.type = effect.array.type, .where = effect.array.where});
  for (const window& result : results) targets.push_back(&result);
  report_list reports;
  add_reports(reports, shared_statement(where, dag, {}, {work.operands(), targets, work.scalars()}),
              where.device, architecture);
  return plan_report(std::move(reports));
}

plan_report explain(const captured_step& step, const target* architecture) {
  const std::shared_ptr<captured_work>& work = access::work_of(step);
  if (!work) throw argument_error("a captured step was explained after it was moved from");
  report_list reports;
  for (const auto& [program, source] : work->sources()) {
    if (const auto* const shared = dynamic_cast<const shared_statement*>(program)) {
      add_reports(reports, *shared, work->device(), architecture);
    } else if (source != nullptr || program->source) {
      reports.push_back(std::make_shared<report_state>(
          source != nullptr ? report_for(*source, work->device(), architecture)
                            : report_for(*program->source, work->device(), architecture)));
    } else {
      throw argument_error(fmt::format(
          "explain: statement {} is a prepared plan or a grouped product, which it cannot "
          "describe; gx::profile shows their kernels",
          reports.size() + 1));
    }
  }
  return plan_report(std::move(reports));
}

}  // namespace detail

target::target(std::string_view architecture)
    : name_(detail::cost::named_machine("target", architecture).name()) {}

std::size_t plan_report::steps() const {
  std::size_t count = 0;
  for (const auto& state : plans_) count += state->plan.steps.size();
  return count;
}

std::size_t plan_report::temporary_bytes() const {
  std::size_t bytes = 0;
  for (const auto& state : plans_) bytes += state->lowered.memory.arena_bytes;
  return bytes;
}

std::string plan_report::source() const {
  std::vector<detail::ops::kernel_source> kernels;
  for (const auto& state : plans_) std::ranges::move(state->kernels(), std::back_inserter(kernels));
  return detail::ops::assemble(kernels);
}

std::string plan_report::dot() const {
  std::string graphs;
  for (const auto& state : plans_) {
    if (state->note.empty()) graphs += detail::fusion::to_dot(state->plan);
  }
  return graphs;
}

void plan_report::compile() const {
  for (const auto& state : plans_) {
    try {
      for (const detail::ops::kernel_source& kernel : state->kernels()) {
        detail::jit::load_or_compile(
            {kernel.name, detail::ops::assemble({&kernel, 1}), state->target.compile_target()});
      }
    } catch (const compile_error&) {
      detail::blame_user_functions(state->plan, state->target);
      throw;
    }
  }
}

std::ostream& operator<<(std::ostream& stream, const plan_report& report) {
  for (const auto& state : report.plans_) stream << state->text() << '\n';
  return stream;
}

}  // namespace gx
