#include <gx/core/error.hpp>
#include <gx/prepare.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "core/process/side_by_side.hpp"
#include "runtime/capture/capture.hpp"
#include "runtime/capture/statement_queue.hpp"
#include "runtime/distributed/shared_statement.hpp"
#include "runtime/execution/prepared.hpp"

namespace gx {
namespace detail {
namespace {

// Uninitialised memory with the same strides and alignment.
window scratch_like(const placement& where, const window& model) {
  const auto [first, last] = span_of({model.where.extents, model.where.strides});
  const index_t size = size_of(model.type);
  const index_t bytes = model.where.extents.size() == 0 ? 0 : (last - first + 1) * size;
  window scratch =
      allocate_on(where, dtype::uint8, packed_layout({1, {bytes + fusion::max_alignment}}));
  scratch.base +=
      (reinterpret_cast<std::uintptr_t>(model.data()) + first * size) % fusion::max_alignment;
  return {
      scratch.owner, scratch.base, model.type, {model.where.extents, model.where.strides, -first}};
}

// The least of several rounds' times. The candidates take turns, because a GPU's clock drifts.
std::vector<double> time_in_turn(std::size_t candidates,
                                 const std::function<void(std::size_t)>& run,
                                 const std::function<void()>& wait) {
  constexpr int rounds = 4;
  constexpr double round_seconds = 2e-3;
  std::vector<double> seconds(candidates, std::numeric_limits<double>::infinity());
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t number = 0; number < candidates; ++number) {
      const int calls = 1 + int(round_seconds / seconds[number]);
      wait();
      const auto start = std::chrono::steady_clock::now();
      for (int call = 0; call < calls; ++call) run(number);
      wait();
      const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
      seconds[number] = std::min(seconds[number], elapsed.count() / calls);
    }
  }
  return seconds;
}

}  // namespace

prepared_state::prepared_state(backend& device, ir::dag source, const plan_arguments& arguments)
    : device_(device),
      dag_(std::move(source)),
      is_shared_(group_for(dag_, arguments) != nullptr),
      plan_(is_shared_ ? fusion::plan{} : plan_for(device, dag_)),
      operands_(arguments.operands.begin(), arguments.operands.end()),
      scalars_(arguments.scalars.begin(), arguments.scalars.end()),
      fault_cell_(arguments.fault_cell) {
  ir::make_key(dag_, key_);
  targets_.reserve(arguments.targets.size());
  for (const window* target : arguments.targets)
    target_pointers_.push_back(&targets_.emplace_back(*target));
  for (const recording::operand& operand : operands_) holds_.add(operand.elements.owner);
  for (const window& target : targets_) holds_.add(target.owner);
  if (!is_shared_) program_for(device_, dag_, key_);  // so that run() need not compile
}

plan_arguments prepared_state::arguments() const {
  holds_.check("prepared plan", "gx::prepare");
  return {operands_, target_pointers_, scalars_, fault_cell_};
}

void prepared_state::run() const { run_dag(device_, dag_, key_, arguments()); }

void prepared_state::run(algorithm_state& chosen, const window* workspace) const {
  if (chosen.owner.lock().get() != this) {
    throw argument_error(fmt::format(
        "run: the algorithm \"{}\" belongs to another plan; take one from this plan's algorithms()",
        chosen.name));
  }
  if (is_shared_) return run();
  if (workspace != nullptr) check_workspace(chosen, *workspace);
  execute(device_, program_of(chosen), arguments(), workspace);
}

void prepared_state::check_workspace(const algorithm_state& chosen, const window& workspace) const {
  const auto bytes = std::size_t(workspace.where.extents[0]);
  if (bytes < chosen.workspace_bytes) {
    throw argument_error(
        fmt::format("run: the workspace has {} bytes, and the algorithm \"{}\" needs {}; give it "
                    "more, or choose "
                    "from algorithms({})",
                    bytes, chosen.name, chosen.workspace_bytes, bytes));
  }
  if (chosen.workspace_bytes == 0) return;
  backend* device = &device_;
  include_device(device, workspace);
  if (workspace.where.strides[0] != 1) {
    throw argument_error(fmt::format("run: the workspace has the stride {}; it must be contiguous",
                                     workspace.where.strides[0]));
  }
  const auto check_apart = [&](const window& array) {
    if (!may_overlap(array, workspace)) return;
    throw argument_error(
        "run: the workspace overlaps an operand or a destination; give it memory of its own");
  };
  for (const recording::operand& operand : operands_) check_apart(operand.elements);
  for (const window& target : targets_) check_apart(target);
}

std::shared_ptr<const executable> prepared_state::program_of(algorithm_state& chosen) const {
  const std::lock_guard lock(chosen.mutex);
  if (!chosen.program) chosen.program = device_.prepare(plan_, chosen.choice);
  return chosen.program;
}

std::vector<prepared_state::algorithm_pointer> prepared_state::algorithms(
    std::size_t max_workspace_bytes) const {
  std::vector<algorithm_pointer> found;
  if (is_shared_) {
    found.emplace_back(new algorithm_state{weak_from_this(), {}, "distributed"});
    return found;
  }
  const cost::machine& target = device_.machine();
  std::vector<std::string> names;
  if (target.is_gpu()) names = ops::algorithm_names(plan_, target);
  if (names.empty()) names.emplace_back(target.is_gpu() ? "default" : "host");
  const auto tuned = std::find(names.begin(), names.end(), tuned_algorithm(device_, key_));
  if (tuned != names.end()) std::rotate(names.begin(), tuned, tuned + 1);

  for (const std::string& name : names) {
    // If need be, the smaller products do without any workspace.
    for (const ops::algorithm_choice& choice : {ops::algorithm_choice{name}, {name, 0}}) {
      std::size_t bytes = target.is_gpu() ? device_.lower(plan_, choice).memory.arena_bytes
                                          : plan_.memory.arena_bytes;
      if (bytes > 0) bytes += workspace_slack;
      if (bytes > max_workspace_bytes) continue;
      found.emplace_back(new algorithm_state{weak_from_this(), choice, name, bytes});
      break;
    }
  }
  return found;
}

prepared_state::algorithm_pointer prepared_state::tune() const {
  constexpr std::size_t max_candidates = 12;
  captured_work::refuse("tuning", "tune the plan first");
  const without_queue at_once;
  std::vector<algorithm_pointer> candidates = algorithms(std::numeric_limits<std::size_t>::max());
  candidates.resize(std::min(candidates.size(), max_candidates));
  if (candidates.size() == 1) return candidates[0];
  run_side_by_side(candidates.size(), [&](std::size_t number) { program_of(*candidates[number]); });

  const placement where = placement_for(&device_);
  std::vector<window> scratch;
  std::vector<const window*> targets;
  scratch.reserve(targets_.size());
  for (const window& target : targets_)
    targets.push_back(&scratch.emplace_back(scratch_like(where, target)));
  const auto try_out = [&](const algorithm_pointer& candidate) {
    execute(device_, candidate->program, {operands_, targets, scalars_, fault_cell_});
  };
  algorithm_pointer favourite = candidates[0];
  std::erase_if(candidates, [&](const algorithm_pointer& candidate) {
    try {
      try_out(candidate);
      return false;
    } catch (const out_of_memory&) {
      return true;
    }
  });
  if (candidates.empty()) return favourite;

  const std::vector<double> seconds = time_in_turn(
      candidates.size(), [&](std::size_t number) { try_out(candidates[number]); },
      [&] { device_.synchronize(*where.queue); });
  algorithm_pointer best =
      candidates[std::min_element(seconds.begin(), seconds.end()) - seconds.begin()];
  remember_tuning(device_, key_, best->name, best->program);
  return best;
}

}  // namespace detail

detail::algorithm_state& algorithm::state() const {
  if (!state_) throw argument_error("an algorithm was used after it was moved from");
  return *state_;
}

const std::string& algorithm::name() const { return state().name; }
std::size_t algorithm::workspace_bytes() const { return state().workspace_bytes; }

detail::prepared_state& prepared_plan::state() const {
  if (!state_) throw argument_error("a prepared plan was used after it was moved from");
  return *state_;
}

void prepared_plan::run() const { state().run(); }
void prepared_plan::run(const algorithm& chosen) const { state().run(chosen.state(), nullptr); }

void prepared_plan::run(const algorithm& chosen, const vector_view<std::uint8_t>& workspace) const {
  state().run(chosen.state(), &detail::access::window_of(workspace));
}

std::vector<algorithm> prepared_plan::algorithms(std::size_t max_workspace_bytes) const {
  std::vector<algorithm> found;
  for (auto& each : state().algorithms(max_workspace_bytes))
    found.push_back(algorithm(std::move(each)));
  return found;
}

algorithm prepared_plan::tune() const { return algorithm(state().tune()); }

}  // namespace gx
