#include "runtime/routines/offload.hpp"

#include <gx/core/error.hpp>
#include <gx/detail/offload.hpp>

#include <utility>

#include "core/process/fork_guard.hpp"
#include "host/algebra/system_blas.hpp"

namespace gx::detail {
namespace {

thread_local const offload_policy* current_policy = nullptr;

double multiply_adds_of(const ir::dag& source) {
  double total = 0;
  for (const ir::node& item : source.nodes) {
    const auto* const solving = item.does.get<ir::solve>();
    const bool solves = solving != nullptr;
    if (solves ? solving->bandwidth.has_value() : !item.does.is<ir::product>()) continue;
    const shape& left = source[item.operands[0]].extents;
    total += double(item.extents.size()) * double(left[left.rank - 1]) *
             (is_complex(item.type) ? 4 : 1) / (solves ? 2 : 1);
  }
  return total;
}

storage_order order_of(const layout& where) {
  const bool by_columns =
      where.extents.rank == 2 && std::abs(where.strides[0]) < std::abs(where.strides[1]);
  return by_columns ? col_major : row_major;
}

void copy_on_one_device(const destination& to, const window& from) {
  assign_all(std::array{to}, std::array{typed_formula{formula_of(from), from.type}});
}

// Without waiting. Elements that leave no gaps travel as they lie, and others are packed first.
window uploaded(const placement& to, window source) {
  if (source.where.extents.size() == 0)
    return {.type = source.type, .where = {source.where.extents}};
  if (const auto [first, last] = span_of(source.where);
      last - first >= source.where.extents.size()) {
    window packed = allocate_on(placement_for(&source.owner->device()), source.type,
                                packed_layout(source.where.extents, order_of(source.where)));
    copy_on_one_device({&packed, false}, source);
    source = packed;
  }
  const auto [first, last] = span_of(source.where);
  window copy = allocate_on(to, source.type, packed_layout({1, {last - first + 1}}));
  to.device->upload(copy.data(), source.base + first * size_of(source.type), copy.size_in_bytes(),
                    *to.queue);
  copy.where = {source.where.extents, source.where.strides, source.where.offset - first};
  return copy;
}

// Returns the results, in new memory on the host.
std::vector<window> compute_on(const context& gpu, const recording& recorded,
                               std::span<const value_id> values,
                               std::span<const destination> targets) {
  const placement& where = context_access::state_of(gpu).where;
  auto moved = std::make_shared<recording>(recording::purpose::keep);
  moved->dag = recorded.dag;
  moved->scalars = recorded.scalars;
  for (const recording::operand& operand : recorded.operands) {
    const window& own = operand.elements;
    std::size_t same = 0;
    while (recorded.operands[same].elements.base != own.base ||
           recorded.operands[same].elements.where != own.where)
      ++same;
    const window copy =
        same < moved->operands.size() ? moved->operands[same].elements : uploaded(where, own);
    moved->operands.push_back({copy, version_of(copy)});
  }

  struct part {
    std::shared_ptr<const recording> whole;
    value_id value;
  };
  std::vector<part> parts;
  std::vector<window> results;
  std::vector<destination> destinations(targets.begin(), targets.end());
  std::vector<typed_formula> sources;
  parts.reserve(values.size());
  results.reserve(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    const window& target = *targets[i].elements;
    destinations[i].elements = &results.emplace_back(allocate_on(
        where, target.type, packed_layout(target.where.extents, order_of(target.where))));
    // The whole is copied into the new statement once, at its start, so its numbering holds.
    const auto record = [](const void* erased, recording& out) {
      const auto& [whole, value] = *static_cast<const part*>(erased);
      record_shared(out, whole, false);
      return value;
    };
    sources.push_back({{&parts.emplace_back(part{moved, values[i]}), record}, target.type});
  }
  assign_all(destinations, sources);
  for (window& result : results) result = transfer(result, context::host());
  return results;
}

}  // namespace

offload_scope::offload_scope(const offload_policy* policy)
    : previous_(std::exchange(current_policy, policy)) {}
offload_scope::~offload_scope() { current_policy = previous_; }
const offload_policy* offload_scope::current() { return current_policy; }

void* system_routine(const char* name) { return host::system_routine(name); }

void run_without_forks(void* body, void (*call)(void*)) {
  const fork_guard no_fork;
  call(body);
}

bool try_offload(const recording& recorded, std::span<const value_id> values,
                 std::span<const destination> targets) {
  const offload_policy& policy = *current_policy;
  const offload_scope no_nesting(nullptr);
  double bytes = 0;
  for (const recording::operand& operand : recorded.operands)
    bytes += double(operand.elements.size_in_bytes());
  for (const destination& target : targets) bytes += 2 * double(target.elements->size_in_bytes());
  const std::optional<context> gpu = policy.choose(multiply_adds_of(recorded.dag), bytes);
  if (!gpu) return false;

  std::vector<window> results;
  try {
    results = compute_on(*gpu, recorded, values, targets);
  } catch (const error&) {
    if (policy.falls_back) return false;
    throw;
  }
  for (std::size_t i = 0; i < targets.size(); ++i) copy_on_one_device(targets[i], results[i]);
  return true;
}

}  // namespace gx::detail
