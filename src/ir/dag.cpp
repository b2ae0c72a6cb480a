#include "ir/dag.hpp"

#include <gx/core/error.hpp>

#include <algorithm>

namespace gx::detail::ir {

const node blank_node{};
constinit const array_facts blank_facts{};
constinit const store blank_store{};

void dag::check_room() const {
  if (nodes.size() == max_nodes) {
    throw argument_error("an expression has more than " + std::to_string(max_nodes) +
                         " operations and operands; compute parts of it with gx::eval");
  }
}

value dag::add(const node& item) {
  check_room();
  nodes.push_back(item);
  return value(nodes.size()) - 1;
}

value dag::add_view(const index_map& map, value source) {
  maps.push_back(map);
  return add({view{int(maps.size()) - 1}, nodes[source].type, map.extents, {source}});
}

value dag::add_call(const std::shared_ptr<const user_function>& function, const shape& extents,
                    const operand_list& operands) {
  const auto found = std::find(functions.begin(), functions.end(), function);
  const call calling{int(found - functions.begin())};
  if (found == functions.end()) functions.push_back(function);
  return add({calling, function->result_type, extents, operands});
}

value dag::add_from(const dag& other, const node& item) {
  if (const auto* viewing = item.does.get<view>())
    return add_view(other.maps[viewing->map], item.operands[0]);
  if (const auto* calling = item.does.get<call>())
    return add_call(other.functions[calling->function], item.extents, item.operands);
  return add(item);
}

void dag::clear() {
  nodes.clear();
  maps.clear();
  functions.clear();
  inputs.clear();
  stores.clear();
  overlaps.clear();
  remarks.reset();
}

}  // namespace gx::detail::ir
