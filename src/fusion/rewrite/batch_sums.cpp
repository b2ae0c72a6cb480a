#include "fusion/rewrite/rules.hpp"

namespace gx::detail::fusion {
namespace {

// Of a value that is an input, or a view of one.
std::optional<layout> layout_of(const rewriting& state, ir::value id) {
  const ir::node& item = state[id];
  if (const auto* const leaf = item.does.get<ir::input>())
    return state.built.inputs[leaf->array].where;
  const auto* const viewing = item.does.get<ir::view>();
  const std::optional<layout> source =
      viewing != nullptr ? layout_of(state, item.operands[0]) : std::nullopt;
  return source ? std::optional(apply(state.built.maps[viewing->map], *source)) : std::nullopt;
}

// An operand with the summed batch axes moved beside its depth, and then made one axis with it.
struct deepened {
  index_map order;
  shape extents;

  deepened(const shape& given, axis_set summed, int side) {
    const int depth = given.rank - 1 - side, outer = given.rank - 2 + side;
    std::vector<index_t> kept, deep;
    for (int axis = 0; axis < given.rank - 2; ++axis)
      (contains(summed, axis) ? deep : kept).push_back(axis);
    deep.push_back(depth);
    for (const index_t axis : kept) extents.append(given[int(axis)]);
    const index_t length = given.size() / (extents.size() * given[outer]);
    extents.append(side == 0 ? given[outer] : length);
    extents.append(side == 0 ? length : given[outer]);
    deep.insert(side == 0 ? deep.begin() : deep.end(), outer);
    kept.insert(kept.end(), deep.begin(), deep.end());
    order = permute_map(given, kept);
  }
};

}  // namespace

std::optional<ir::value> deepen_summed_product(rewriting& state, const ir::node& item) {
  const auto* const summing = item.does.get<ir::reduce>();
  if (summing == nullptr || summing->kind != reduction::sum ||
      !state.has_one_user(item.operands[0]))
    return std::nullopt;
  ir::node product = state[item.operands[0]];
  const shape whole = product.extents;
  if (!product.does.is<ir::product>() || product.type != item.type || whole.rank < 3 ||
      summing->axes >> (whole.rank - 2) != 0)
    return std::nullopt;

  std::vector<deepened> operands;
  index_t copied = 0;
  for (const ir::value operand : product.operands) {
    const shape& own = state[operand].extents;
    if (own.rank != whole.rank || own.size() == 0) return std::nullopt;
    for (int axis = 0; axis < own.rank; ++axis) {
      if (contains(summing->axes, axis) && own[axis] != whole[axis]) return std::nullopt;
    }
    const deepened& next = operands.emplace_back(own, summing->axes, int(operands.size()));
    const std::optional<layout> where = layout_of(state, operand);
    if (where && !reshaped_layout(apply(next.order, *where), next.extents)) copied += own.size();
  }
  // Both the copies and the products would be written once and read once.
  if (copied >= whole.size()) return std::nullopt;

  for (const int side : {0, 1}) {
    const ir::value moved = state.built.add_view(operands[side].order, product.operands[side]);
    product.operands[side] =
        state.built.add({ir::reshape{}, state[moved].type, operands[side].extents, {moved}});
  }
  product.extents = product_shape(operands[0].extents, operands[1].extents);
  return state.built.add({ir::reshape{}, item.type, item.extents, {state.built.add(product)}});
}

}  // namespace gx::detail::fusion
