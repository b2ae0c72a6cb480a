#include "runtime/capture/small_statements.hpp"

#include "fusion/combined/sequence.hpp"
#include "runtime/capture/capture.hpp"
#include "runtime/execution/programs.hpp"
#include "runtime/memory/overlap.hpp"

namespace gx::detail {
namespace {

// Whether the first writes anything that the second uses.
bool writes_into(const saved_statement& writer, const saved_statement& user) {
  return std::ranges::any_of(writer.targets, [&](const window& written) {
    const auto meets = [&](const window& used) {
      return used.owner == written.owner && overlap_of(used, written) != ir::overlap::none;
    };
    return std::ranges::any_of(user.targets, meets) ||
           std::ranges::any_of(user.operands, meets, &recording::operand::elements);
  });
}

// Puts each statement just after those that it needs, so that independent ones meet. Returns for
// each how long the chain of those is.
std::vector<int> order_by_depth(std::span<saved_statement> statements,
                                std::span<plan_cache::key> keys) {
  std::vector<int> depths(statements.size());
  for (std::size_t next = 0; next < statements.size(); ++next) {
    for (std::size_t i = 0; i < next; ++i) {
      if (writes_into(statements[i], statements[next]) ||
          writes_into(statements[next], statements[i]))
        depths[next] = depths[i] + 1;
    }
    for (std::size_t i = next; i > 0 && depths[i - 1] > depths[i]; --i) {
      std::swap(statements[i - 1], statements[i]);
      std::swap(keys[i - 1], keys[i]);
      std::swap(depths[i - 1], depths[i]);
    }
  }
  return depths;
}

struct joined_arguments {
  std::vector<recording::operand> operands;
  std::vector<const window*> targets;
  std::vector<host_value> scalars;

  explicit joined_arguments(std::span<const saved_statement> statements) {
    for (const saved_statement& each : statements) {
      operands.insert(operands.end(), each.operands.begin(), each.operands.end());
      for (const window& target : each.targets) targets.push_back(&target);
      scalars.insert(scalars.end(), each.scalars.begin(), each.scalars.end());
    }
  }

  plan_arguments all() const { return {operands, targets, scalars, nullptr, true}; }
};

}  // namespace

bool small_statements::can_take(const statement& next, std::span<const destination> destinations) {
  const auto is_own = [](const window& elements) { return elements.owner && !is_split(elements); };
  return std::ranges::all_of(next.operands(), is_own, &recording::operand::elements) &&
         std::ranges::all_of(destinations,
                             [&](const auto& each) { return is_own(*each.elements); }) &&
         std::ranges::count(next.scalars(), fault_address.identity, &host_value::identity) == 0;
}

void small_statements::add(saved_statement next) {
  constexpr std::size_t max_statements = 16;
  ir::make_key(next.dag, keys_.emplace_back());
  waiting_.push_back(std::move(next));
  if (waiting_.size() <= max_statements) return;
  // Whole rounds of a loop need only one kernel between them.
  std::size_t again = max_statements;
  while (again > 1 && keys_[again] != keys_[0]) --again;
  run_first(again > 1 ? again : max_statements);
}

void small_statements::run_first(std::size_t count) {
  if (count < 2 || !run_as_one(std::span(waiting_).first(count))) {
    for (std::size_t i = 0; i < count; ++i)
      run_dag(device_, waiting_[i].dag, keys_[i], joined_arguments({&waiting_[i], 1}).all());
  }
  waiting_.erase(waiting_.begin(), waiting_.begin() + index_t(count));
  keys_.erase(keys_.begin(), keys_.begin() + index_t(count));
}

bool small_statements::run_as_one(std::span<saved_statement> statements) {
  constexpr std::int64_t sequence_mark = -3;
  plan_cache::key key{sequence_mark};
  std::vector<fusion::sequence_member> members;
  const std::vector<int> depths = order_by_depth(statements, keys_);
  for (std::size_t i = 0; i < statements.size(); ++i) {
    const bool waits = i > 0 && depths[i] > depths[i - 1];
    members.push_back({{}, int(statements[i].scalars.size()), waits});
    key.insert(key.end(), {waits, std::ssize(statements[i].scalars), std::ssize(keys_[i])});
    key.insert(key.end(), keys_[i].begin(), keys_[i].end());
  }
  const auto make = [&]() -> std::optional<fusion::plan> {
    for (std::size_t i = 0; i < members.size(); ++i) {
      members[i].own = plan_for(device_, statements[i].dag);
      if (!is_small(members[i].own)) return std::nullopt;
    }
    return sequence_of(members);
  };
  if (!run_planned(device_, key, joined_arguments(statements).all(), make)) return false;
  if (captured_work* const capture = captured_work::in_progress())
    capture->keep_statements(statements);
  return true;
}

}  // namespace gx::detail
