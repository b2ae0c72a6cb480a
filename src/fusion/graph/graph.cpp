#include "fusion/graph/graph.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <boost/container_hash/hash.hpp>

#include <algorithm>
#include <utility>

#include "cost/estimate.hpp"

namespace gx::detail::fusion {

std::size_t graph::hash::operator()(const node& item) const {
  std::size_t seed = item.does.index();
  const auto include = [&](const auto& part) { boost::hash_combine(seed, part); };
  ir::for_each_word(item.does, include);
  include(item.operands);
  include(item.where.offset);
  include(item.where.strides);
  return seed;
}

node_id graph::add(const node& wanted) {
  const auto [found, is_new] = ids_.try_emplace(wanted, size());
  if (is_new) nodes_.push_back(wanted);
  return found->second;
}

node_id graph::read(node_id array, layout where, int result) {
  const dtype type = result == 0 ? nodes_[array].type
                     : nodes_[array].is<eliminated_array>()
                         ? dtype::int32
                         : nodes_[nodes_[array].operands[result]].type;
  return add({read_value{result}, type, {array}, normalized(where)});
}

node_id graph::count(const layout& where) { return read(add({ir::iota{}, dtype::int64}), where); }

node_id graph::apply(operation code, dtype result, std::vector<node_id> operands) {
  if (code == operation::conj && (!is_complex(result) || unconjugated(operands[0]) != operands[0]))
    return unconjugated(operands[0]);
  return add({applied_value{code}, result, std::move(operands)});
}

node_id graph::convert(node_id value, dtype type) {
  const node& source = nodes_[value];
  if (source.type == type) return value;
  // Widening a small float loses nothing, so what follows may as well start from the small float.
  if (source.applies(operation::cast)) {
    const node_id original = source.operands[0];
    if (compute_type(nodes_[original].type) == source.type) return convert(original, type);
    // Nor does narrowing a byte to 16 bits.
    const node& wide = nodes_[original];
    if (wide.type == dtype::float32 && compute_type(source.type) == wide.type &&
        size_of(source.type) == 2 && wide.applies(operation::cast) &&
        size_of(nodes_[wide.operands[0]].type) == 1 && !is_floating(nodes_[wide.operands[0]].type))
      return convert(original, type);
  }
  // A float holds any short integer, and is a quicker way to a small float than a double.
  if (compute_type(type) == dtype::float32 && type != dtype::float32 &&
      kind_of(source.type) != number_kind::real && size_of(source.type) <= 2)
    value = apply(operation::cast, dtype::float32, {value});
  return apply(operation::cast, type, {value});
}

node_id graph::store(node_id value, const layout& where, std::string_view reason) {
  const node_id array = add({stored_array{}, nodes_[value].type, {value}, where});
  reasons_.try_emplace(array, reason);
  return read(array, where);
}

std::optional<node_id> graph::moved(node_id value, const layout_change& change) {
  std::unordered_map<node_id, node_id> copies;
  for (const node_id id : values_under({value})) {
    node copy = nodes_[id];
    if (copy.is<read_value>()) {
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
    if (copies[id] != id || nodes_[id].is<read_value>()) continue;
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
    if (!nodes_[id].is<read_value>()) {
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

formula_work graph::work_of(node_id value) const {
  constexpr double instructions_to_gather = 20;  // its arithmetic is in 64 bits
  formula_work total;
  for (const node_id id : values_under({value})) {
    const node& part = nodes_[id];
    if (part.is<ir::scalar>()) continue;
    const auto* const applying = part.does.get<applied_value>();
    total.instructions +=
        part.is<read_value>()
            ? 1
            : cost::instructions_for(applying ? applying->code : operation::call, part.type);
    if (part.applies(operation::fetch)) total.instructions += instructions_to_gather;
    if (is_in_memory(id)) {
      ++total.arrays;
      total.bytes += size_of(array_of(id).type);
    }
  }
  return total;
}

bool graph::fit_one_kernel(const std::vector<node_id>& roots) const {
  // Arrays and scalars must fit 4 KB of launch arguments, beside the skeleton's own. The other
  // limits bound the registers and the time to compile.
  constexpr std::ptrdiff_t max_argument_words = 478;
  constexpr std::ptrdiff_t max_arrays = 50;
  constexpr std::ptrdiff_t max_scalars = 64;
  constexpr std::ptrdiff_t max_reductions = 8;
  constexpr std::size_t max_values = 640;
  const std::vector<node_id> all = values_under(roots);
  const auto count = [&]<class Kind>(Kind /*kind*/) {
    return std::count_if(all.begin(), all.end(), [&](node_id id) { return nodes_[id].is<Kind>(); });
  };
  // A reduction must be able to take any operand that fits, with an index beside it.
  const std::ptrdiff_t reductions = count(reduced_value{});
  const std::ptrdiff_t spare = reductions > 0 ? 0 : 1;
  const std::ptrdiff_t arrays = count(read_value{}) + std::ssize(roots) + spare;
  const std::ptrdiff_t scalars = count(ir::scalar{});
  int rank = 0;
  for (const node_id id : all) rank = std::max(rank, nodes_[id].where.extents.rank);
  const int step_rank = std::min(rank + 2, max_rank);  // A family may split an axis, or add one.
  return all.size() + 8 * spare <= max_values && arrays <= max_arrays && scalars <= max_scalars &&
         arrays * (1 + step_rank) + 2 * scalars <= max_argument_words &&
         reductions <= max_reductions;
}

std::vector<bool> graph::live_nodes() const {
  std::vector<bool> live(nodes_.size());
  for (const node_id output : outputs) live[output] = true;
  for (node_id id = size() - 1; id >= 0; --id) {
    if (!live[id]) continue;
    for (const node_id operand : nodes_[id].operands) live[operand] = true;
  }
  return live;
}

std::string to_text(const graph& values) {
  const std::vector<bool> live = values.live_nodes();
  std::string text;
  for (node_id id = 0; id < values.size(); ++id) {
    const auto& [does, type, operands, where] = values[id];
    if (!live[id]) continue;
    text += fmt::format("%{}: {} = {}{}{}{}\n", id, name_of(type), ir::text_of(does),
                        operands.empty() ? "" : " %", fmt::join(operands, ", %"),
                        where == layout{} ? "" : " at " + ir::to_text(where));
  }
  return text + fmt::format("outputs %{}\n", fmt::join(values.outputs, ", %"));
}

layout graph::storage_layout(node_id array) const {
  const layout& where = nodes_[array].where;
  if (const auto* scattered = nodes_[array].does.get<scatter_array>())
    return packed_layout({1, {scattered->size}});
  if (const auto* eliminated = nodes_[array].does.get<eliminated_array>())
    return packed_layout({3, {where.extents[0], where.extents[1], eliminated->columns}});
  if (!nodes_[array].is<reduction_array>()) return where;
  shape kept;
  for (int axis = 0; axis < where.extents.rank; ++axis) {
    if (where.strides[axis] != 0) kept.append(where.extents[axis]);
  }
  return packed_layout(kept);
}

}  // namespace gx::detail::fusion
