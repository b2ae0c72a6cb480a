#include "host/actions.hpp"

#include <map>

namespace gx::detail::host {
namespace {

using fusion::instruction;
using fusion::instruction_kind;

constexpr variation everywhere{true, true};

bool is_filled_once(const action& item) {
  return item.kind == action_kind::scalar || item.kind == action_kind::constant;
}

class translator {
 public:
  explicit translator(const fusion::step& work) : work_(work), own_(work.program.size(), -1) {}

  int action_for(int value, variation wanted) {
    const int own = action_for(value);
    if (actions[own].varies == wanted || is_filled_once(actions[own])) return own;
    const auto [found, is_new] =
        spread_.try_emplace({own, wanted.along_rows, wanted.along_columns}, actions.size());
    if (is_new) actions.push_back({action_kind::spread, actions[own].type, wanted, 0, {own}});
    return found->second;
  }

  int action_for(int value) {
    if (own_[value] >= 0) return own_[value];
    const instruction& item = work_.program[value];
    if (is_guard(item)) return own_[value] = action_for(item.operands[1]);
    action next = translated(item);
    actions.push_back(std::move(next));
    return own_[value] = int(actions.size()) - 1;
  }

  std::vector<action> actions;

 private:
  static bool applies(const instruction& item, operation code) {
    return item.kind == instruction_kind::apply && item.code == code;
  }

  bool is_address(int value) const {
    const instruction& item = work_.program[value];
    return item.kind == instruction_kind::load && work_.loads[item.source].is_address;
  }

  // A choice by whether an address is 0, which it never is here: no block reaches outside the step.
  bool is_guard(const instruction& item) const {
    if (!applies(item, operation::where)) return false;
    const instruction& condition = work_.program[item.operands[0]];
    return applies(condition, operation::cast) && is_moved_address(condition.operands[0]);
  }

  // A gather from a gather moves the address, and guards it again.
  bool is_moved_address(int value) const {
    const instruction& item = work_.program[value];
    return is_address(value) ||
           (is_guard(item) && item.operands[2] == work_.program[item.operands[0]].operands[0]);
  }

  action translated(const instruction& item) {
    if (item.kind == instruction_kind::scalar)
      return {action_kind::scalar, item.type, {}, item.source};
    if (item.kind == instruction_kind::product)
      return {action_kind::product, item.type, everywhere};
    if (item.kind == instruction_kind::load) {
      const fusion::access& elements = work_.loads[item.source];
      if (elements.buffer == fusion::counter_buffer && elements.strides == per_axis{})
        return {action_kind::constant, item.type, {}, item.source};
      return {action_kind::load,
              item.type,
              {elements.strides[work_.row_axis()] != 0, elements.strides[work_.column_axis()] != 0},
              item.source};
    }
    if (item.code == operation::fetch && is_address(item.operands[0])) {
      const int distances = action_for(item.operands[1]);
      return {action_kind::gather,
              item.type,
              everywhere,
              work_.program[item.operands[0]].source,
              {distances}};
    }
    action next{.kind = action_kind::apply, .type = item.type, .called = item.function.get()};
    for (const int operand : item.operands) {
      const int own = action_for(operand);
      next.varies.along_rows |= actions[own].varies.along_rows;
      next.varies.along_columns |= actions[own].varies.along_columns;
    }
    for (const int operand : item.operands)
      next.operands.push_back(action_for(operand, next.varies));
    const dtype operand = work_.program[item.operands.back()].type;
    next.function = item.function                   ? nullptr
                    : item.code == operation::cast  ? cast_loop(item.type, operand)
                    : item.code == operation::fetch ? fetch_loop(item.type)
                                                    : operation_loop(item.code, operand);
    return next;
  }

  const fusion::step& work_;
  std::vector<int> own_;
  std::map<std::tuple<int, bool, bool>, int> spread_;
};

void assign_slots(action_list& list) {
  const std::size_t count = list.actions.size();
  std::vector<std::size_t> last_use(count);
  for (std::size_t i = 0; i < count; ++i) {
    for (const int operand : list.actions[i].operands) last_use[operand] = i;
  }
  for (const std::vector<int>* kept : {&list.of_instruction, &list.of_factor}) {
    for (const int number : *kept) {
      if (number >= 0) last_use[number] = count;
    }
  }
  // Along an axis of extent 1, what is spread stays where it is.
  for (std::size_t i = 0; i < count; ++i) {
    if (list.actions[i].kind == action_kind::spread || is_filled_once(list.actions[i]))
      last_use[is_filled_once(list.actions[i]) ? i : list.actions[i].operands[0]] = count;
  }
  std::vector<int> free_slots;
  for (std::size_t i = 0; i < count; ++i) {
    action& item = list.actions[i];
    if (is_filled_once(item) || free_slots.empty()) free_slots.push_back(list.slot_count++);
    item.slot = free_slots.back();
    free_slots.pop_back();
    for (const int operand : item.operands) {
      if (last_use[operand] != i) continue;
      free_slots.push_back(list.actions[operand].slot);
      last_use[operand] = 0;
    }
  }
}

}  // namespace

action_list actions_of(const fusion::step& work, const std::vector<int>& wanted,
                       const std::vector<int>& factors) {
  if (work.program.empty()) return {};  // as in a solve
  translator made(work);
  action_list list{.of_instruction = std::vector<int>(work.program.size(), -1)};
  list.of_factor = list.of_instruction;
  for (const int value : factors) list.of_factor[value] = made.action_for(value);
  for (const int value : wanted) list.of_instruction[value] = made.action_for(value, everywhere);
  for (const fusion::store& result : work.stores)
    list.of_instruction[result.value] = made.action_for(result.value, everywhere);
  list.actions = std::move(made.actions);
  assign_slots(list);
  return list;
}

}  // namespace gx::detail::host
