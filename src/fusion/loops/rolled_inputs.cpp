#include "fusion/loops/rolled_inputs.hpp"

#include <map>

namespace gx::detail::fusion {
namespace {

class roll_mover {
 public:
  explicit roll_mover(const ir::dag& source) : source_(source) {}

  // `places` are for the axes of `extents`, to which the value broadcasts.
  std::optional<ir::value> rolled(ir::value id, const shape& extents, const per_axis& places) {
    const shape& own = source_[id].extents;
    per_axis own_places{};
    for (int axis = 0; axis < own.rank; ++axis)
      own_places[axis] = places[axis + extents.rank - own.rank] % own[axis];
    const auto [known, is_new] = copies_.try_emplace({id, own_places});
    if (is_new) known->second = copy(source_[id], own_places);
    return known->second;
  }

  without_rolls result;

 private:
  std::optional<ir::value> copy(ir::node item, per_axis places) {
    constexpr std::size_t max_nodes = 1024;
    if (copies_.size() > max_nodes) return std::nullopt;
    if (const auto* const rolling = item.does.get<ir::roll>()) {
      places[rolling->axis] += source_[item.operands[1]].does.get<ir::constant>()->number;
      return rolled(item.operands[0], item.extents, places);
    }
    if (auto* const leaf = item.does.get<ir::input>()) return add_input(item, leaf->array, places);
    const bool broadcasts = item.does.is<ir::elementwise>();
    if (places != per_axis{} && !broadcasts) return std::nullopt;
    for (ir::value& operand : item.operands) {
      const std::optional<ir::value> moved =
          rolled(operand, broadcasts ? item.extents : source_[operand].extents, places);
      if (!moved) return std::nullopt;
      operand = *moved;
    }
    return result.dag.add_from(source_, item);
  }

  ir::value add_input(const ir::node& item, int original, const per_axis& places) {
    const auto [known, is_new] = inputs_.try_emplace({original, places}, int(inputs_.size()));
    const int number = known->second;
    if (is_new) {
      const ir::array_facts& facts = source_.inputs[original];
      result.dag.inputs.push_back({facts.type, facts.where, 0, number, number});
      result.inputs.push_back({original, places});
    }
    return result.dag.add({ir::input{number}, item.type, item.extents});
  }

  const ir::dag& source_;
  std::map<std::pair<ir::value, per_axis>, std::optional<ir::value>> copies_;
  std::map<std::pair<int, per_axis>, int> inputs_;
};

}  // namespace

std::optional<without_rolls> move_rolls_to_inputs(const ir::dag& source) {
  roll_mover mover(source);
  ir::dag& built = mover.result.dag;
  for (ir::store effect : source.stores) {
    const std::optional<ir::value> value =
        mover.rolled(effect.source, source[effect.source].extents, {});
    if (!value) return std::nullopt;
    effect.source = *value;
    built.stores.push_back(effect);
  }
  built.overlaps.assign(built.inputs.size() * built.stores.size(), ir::overlap::none);
  return std::move(mover.result);
}

}  // namespace gx::detail::fusion
