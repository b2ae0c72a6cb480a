#include <algorithm>
#include <boost/container_hash/hash.hpp>
#include <unordered_map>

#include "fusion/rewrite/rules.hpp"

namespace gx::detail::fusion {
namespace {

// Only those that a store needs count, so a dead value has none.
std::vector<int> count_users(const ir::dag& source) {
  std::vector<int> users(source.nodes.size());
  for (const ir::store& effect : source.stores) ++users[effect.source];
  for (std::size_t id = users.size(); id-- > 0;) {
    if (users[id] == 0) continue;
    for (const ir::value operand : source.nodes[id].operands) ++users[operand];
  }
  return users;
}

// Returns the DAG, and whether the rule changed it.
std::pair<ir::dag, bool> copy_with(const ir::dag& source, const cost::machine& target,
                                   const rule& apply) {
  const std::vector<int> users = count_users(source);
  rewriting state{source, target};
  state.built.nodes.clear();
  std::vector<ir::value> renumbered(users.size());
  bool has_changed = false;
  for (std::size_t id = 0; id < users.size(); ++id) {
    if (users[id] == 0) continue;
    ir::node item = source.nodes[id];
    for (ir::value& operand : item.operands) operand = renumbered[operand];
    const std::optional<ir::value> offered = apply ? apply(state, item) : std::nullopt;
    has_changed |= offered.has_value();
    renumbered[id] = offered ? *offered : state.built.add(item);
    state.users.resize(state.built.nodes.size());
    state.users[renumbered[id]] += users[id];
  }
  for (ir::store& effect : state.built.stores) effect.source = renumbered[effect.source];
  return {std::move(state.built), has_changed};
}

struct hash {
  std::size_t operator()(const ir::node& item) const {
    std::size_t seed = boost::hash_range(item.operands.begin(), item.operands.end());
    for_each_word(item.does, [&](std::int64_t word) { boost::hash_combine(seed, word); });
    return seed + item.does.index();
  }
  std::size_t operator()(const index_map& map) const {
    std::size_t seed = boost::hash_value(map.extents.extents);
    for (const auto& axis : map.sources) boost::hash_combine(seed, axis.start);
    return seed;
  }
};

}  // namespace

ir::dag rewrite(const ir::dag& source, const cost::machine& target, const rule& apply) {
  auto [result, has_changed] = copy_with(source, target, apply);
  return has_changed ? copy_with(result, target, {}).first : std::move(result);
}

ir::dag merge_equal_nodes(const ir::dag& source, const cost::machine& target) {
  std::unordered_map<ir::node, ir::value, hash> nodes;
  std::unordered_map<index_map, int, hash> maps;
  const auto merge = [&](rewriting& state, ir::node item) {
    if (auto* viewing = item.does.get<ir::view>())
      viewing->map = maps.try_emplace(source.maps[viewing->map], viewing->map).first->second;
    const auto [found, is_new] = nodes.try_emplace(item, 0);
    if (is_new) found->second = state.built.add(item);
    return found->second;
  };
  return copy_with(source, target, merge).first;
}

}  // namespace gx::detail::fusion
