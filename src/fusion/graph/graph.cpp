#include "fusion/graph/graph.hpp"

#include "fusion/hashing.hpp"

#include <algorithm>
#include <utility>

namespace gx::detail::fusion {

layout normalized(layout where) {
  for (int axis = 0; axis < where.extents.rank; ++axis) {
    if (where.extents[axis] == 1) where.strides[axis] = 0;
  }
  return where;
}

layout squeezed(const layout& where) {
  layout result{.offset = where.offset};
  for (int axis = 0; axis < where.extents.rank; ++axis) {
    if (where.extents[axis] == 1) continue;
    result.strides[result.extents.rank] = where.strides[axis];
    result.extents.append(where.extents[axis]);
  }
  return result;
}

layout kept_layout(const shape& extents, axis_set reduced) {
  shape kept = extents;
  for (int axis = 0; axis < extents.rank; ++axis) {
    if (contains(reduced, axis)) kept[axis] = 1;
  }
  return {extents, normalized(packed_layout(kept)).strides};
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

node_id graph::count(const layout& where) {
  return read(add({node_kind::counter, dtype::int64}), where);
}

node_id graph::apply(operation code, dtype result, std::vector<node_id> operands) {
  if (code == operation::conj && (!is_complex(result) || unconjugated(operands[0]) != operands[0]))
    return unconjugated(operands[0]);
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
  for (const node_id id : values_under({value})) {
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

node_id graph::mapped(node_id value, const index_map& map) {
  return *moved(value, [&](const layout& where) { return detail::apply(map, where); });
}

node_id graph::replaced(node_id value, const std::function<node_id(node_id)>& change) {
  std::unordered_map<node_id, node_id> copies;
  for (const node_id id : values_under({value})) {
    copies[id] = change(id);
    if (copies[id] != id || nodes_[id].kind == node_kind::read) continue;
    node copy = nodes_[id];
    for (node_id& operand : copy.operands) operand = copies.at(operand);
    copies[id] = add(copy);
  }
  return copies.at(value);
}

std::vector<node_id> graph::values_under(const std::vector<node_id>& roots) const {
  std::vector<node_id> found;
  last_visit_.resize(nodes_.size());
  ++visits_;
  // The depth is bounded, because no value is larger than one kernel.
  const auto visit = [&](const auto& self, node_id id) -> void {
    if (std::exchange(last_visit_[id], visits_) == visits_) return;
    if (nodes_[id].kind != node_kind::read) {
      for (const node_id operand : nodes_[id].operands) self(self, operand);
    }
    found.push_back(id);
  };
  for (const node_id root : roots) visit(visit, root);
  return found;
}

bool graph::has_costly_read(node_id value) const {
  const std::vector<node_id> all = values_under({value});
  return std::any_of(all.begin(), all.end(), [&](node_id id) { return is_costly_read(id); });
}

bool graph::fit_one_kernel(const std::vector<node_id>& roots) const {
  // Arrays and scalars must fit 4 KB of launch arguments at any rank. The other limits bound the
  // registers and the time to compile.
  constexpr std::ptrdiff_t max_arrays = 50;
  constexpr std::ptrdiff_t max_scalars = 64;
  constexpr std::ptrdiff_t max_reductions = 8;
  constexpr std::size_t max_values = 640;
  const std::vector<node_id> all = values_under(roots);
  const auto count = [&](node_kind kind) {
    return std::count_if(all.begin(), all.end(),
                         [&](node_id id) { return nodes_[id].kind == kind; });
  };
  // A reduction must be able to take any operand that fits, with an index beside it.
  const std::ptrdiff_t spare = count(node_kind::reduce) > 0 ? 0 : 1;
  return all.size() + 8 * spare <= max_values &&
         count(node_kind::read) + std::ssize(roots) + spare <= max_arrays &&
         count(node_kind::scalar) <= max_scalars && count(node_kind::reduce) <= max_reductions;
}

layout graph::storage_layout(node_id array) const {
  const layout& where = nodes_[array].where;
  if (nodes_[array].kind != node_kind::reduction) return where;
  shape kept;
  for (int axis = 0; axis < where.extents.rank; ++axis) {
    if (where.strides[axis] != 0) kept.append(where.extents[axis]);
  }
  return packed_layout(kept);
}

}  // namespace gx::detail::fusion
