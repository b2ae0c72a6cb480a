#include "fusion/graph.hpp"

#include "fusion/hashing.hpp"

#include <algorithm>
#include <unordered_set>

namespace gx::detail::fusion {

layout normalized(layout where) {
  for (int axis = 0; axis < where.extents.rank; ++axis) {
    if (where.extents[axis] == 1) where.strides[axis] = 0;
  }
  return where;
}

std::size_t graph::hash::operator()(const node& item) const {
  return hash_of(item.kind, item.code, item.payload, item.operands, item.where.offset,
                 item.where.strides);
}

node_id graph::add(const node& wanted) {
  const auto [found, is_new] = ids_.try_emplace(wanted, size());
  if (is_new) nodes_.push_back(wanted);
  return found->second;
}

node_id graph::read(node_id array, layout where) {
  return add({.kind = node_kind::read,
              .type = nodes_[array].type,
              .operands = {array},
              .where = normalized(where)});
}

node_id graph::apply(operation code, dtype result, std::vector<node_id> operands) {
  return add(
      {.kind = node_kind::apply, .type = result, .code = code, .operands = std::move(operands)});
}

node_id graph::convert(node_id value, dtype type) {
  const node& source = nodes_[value];
  if (source.type == type) return value;
  // Widening a small float loses nothing, so what follows may as well start from the small float.
  if (source.kind == node_kind::apply && source.code == operation::cast) {
    const node_id original = source.operands[0];
    if (compute_type(nodes_[original].type) == source.type) return convert(original, type);
  }
  return apply(operation::cast, type, {value});
}

node_id graph::store(node_id value, const layout& where, std::string_view reason) {
  const node_id array = add(
      {.kind = node_kind::stored, .type = nodes_[value].type, .operands = {value}, .where = where});
  reasons_.try_emplace(array, reason);
  return read(array, where);
}

std::optional<node_id> graph::moved(node_id value, const layout_change& change) {
  std::unordered_map<node_id, node_id> copies;
  for (const node_id id : values_under(value)) {
    node copy = nodes_[id];
    if (copy.kind == node_kind::read) {
      const std::optional<layout> where = change(copy.where);
      if (!where) return std::nullopt;
      copy.where = normalized(*where);
    } else {
      for (node_id& operand : copy.operands) operand = copies.at(operand);
    }
    copies[id] = add(copy);
  }
  return copies.at(value);
}

std::vector<node_id> graph::values_under(node_id root,
                                         const std::function<bool(node_id)>& is_boundary) const {
  std::vector<node_id> found;
  std::unordered_set<node_id> seen;
  // The depth is bounded, because no value is larger than one kernel.
  const auto visit = [&](const auto& self, node_id id) -> void {
    if (!seen.insert(id).second) return;
    if (nodes_[id].kind == node_kind::apply && !(is_boundary && is_boundary(id))) {
      for (const node_id operand : nodes_[id].operands) self(self, operand);
    }
    found.push_back(id);
  };
  visit(visit, root);
  return found;
}

}  // namespace gx::detail::fusion
