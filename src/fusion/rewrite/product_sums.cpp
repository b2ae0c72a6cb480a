// Rules about sums of products, and about products that are divided by a sum.
#include <algorithm>

#include "cost/estimate.hpp"
#include "fusion/rewrite/rules.hpp"

namespace gx::detail::fusion {
namespace {

bool is_stored(const rewriting& state, ir::value id) {
  const ir::node& item = state[id];
  return item.does.is<ir::input>() || (item.does.is<ir::view, ir::concat>() &&
                                       std::ranges::all_of(item.operands, [&](ir::value each) {
                                         return is_stored(state, each);
                                       }));
}

// A formula of small floats might have a scale, which a product of its own would not round.
bool can_join(const rewriting& state, ir::value id, const ir::node& sum) {
  const ir::node& item = state[id];
  const auto* const multiplying = item.does.get<ir::product>();
  if (multiplying == nullptr || !state.has_one_user(id) || item.extents != sum.extents ||
      item.type != sum.type || !is_floating(item.type) || size_of(multiplying->operand_type) < 2)
    return false;
  return std::ranges::all_of(item.operands, [&](ir::value each) {
    return state[each].extents.rank >= 2 && state[each].extents.size() > 0 &&
           (size_of(multiplying->operand_type) > 2 || is_stored(state, each));
  });
}

std::optional<ir::value> joined(rewriting& state, ir::value first, ir::value second,
                                bool subtracts) {
  ir::node product = state[first];
  const ir::node other = state[second];
  if (product.does != other.does) return std::nullopt;
  const dtype type = product.does.get<ir::product>()->operand_type;
  std::array<ir::node, 2> operands;
  double copied = 0;
  for (const int side : {0, 1}) {
    shape extents = state[product.operands[side]].extents,
          more = state[other.operands[side]].extents;
    const int depth = extents.rank - 1 - side;
    if (extents.rank != more.rank) return std::nullopt;
    extents[depth] = more[depth] += extents[depth];
    if (extents != more) return std::nullopt;
    operands[side] = {ir::concat{depth},
                      compute_type(type),
                      extents,
                      {product.operands[side], other.operands[side]}};
    copied += 2.0 * double(extents.size()) * size_of(type);
  }
  const auto time_to_move = [&](double bytes) {
    return time_for(cost::pass_over(bytes, 0, state.target), state.target);
  };
  // Apart, the first product is written and read again. Joined, there are four copies.
  if (time_to_move(2.0 * double(product.extents.size()) * size_of(product.type)) <
      4 * time_to_move(copied / 4))
    return std::nullopt;
  if (subtracts) {
    const ir::value negated = operands[0].operands[1];
    operands[0].operands[1] =
        state.built.add({ir::elementwise{operation::negate, compute_type(type)},
                         compute_type(type),
                         state[negated].extents,
                         {negated}});
  }
  product.operands = {state.built.add(operands[0]), state.built.add(operands[1])};
  return state.built.add(product);
}

bool comes_from_product(const rewriting& state, ir::value id, int depth = 0) {
  constexpr int max_depth = 8;
  const ir::node& item = state[id];
  return item.does.is<ir::product>() ||
         (item.does.is<ir::elementwise, ir::call>() && depth < max_depth &&
          std::ranges::any_of(item.operands, [&](ir::value each) {
            return state[each].extents == item.extents &&
                   comes_from_product(state, each, depth + 1);
          }));
}

}  // namespace

std::optional<ir::value> normalise_before_product(rewriting& state, const ir::node& item) {
  constexpr index_t min_weights = 1 << 12;
  if (!applies(item, operation::divide) || !state[item.operands[0]].does.is<ir::product>() ||
      !state.has_one_user(item.operands[0]))
    return std::nullopt;
  ir::node product = state[item.operands[0]];
  const ir::value weights = product.operands[0];
  const shape extents = state[weights].extents;
  const ir::node& divisor = state[item.operands[1]];
  shape rows = extents;
  rows[rows.rank - 1] = 1;
  const ir::any_operation row_sums = ir::reduce{reduction::sum, 1U << (rows.rank - 1), item.type};
  if (divisor.does != row_sums || divisor.operands[0] != weights || divisor.extents != rows ||
      product.extents != item.extents || product.type != item.type ||
      product.extents.rank != rows.rank || state[product.operands[1]].extents.rank < 2 ||
      extents.size() < min_weights || !comes_from_product(state, weights))
    return std::nullopt;
  product.operands[0] =
      state.built.add({item.does, item.type, extents, {weights, item.operands[1]}});
  return state.built.add(product);
}

std::optional<ir::value> join_summed_products(rewriting& state, const ir::node& item) {
  const bool subtracts = applies(item, operation::subtract);
  if (!state.target.is_gpu() || !(subtracts || applies(item, operation::add)) ||
      !can_join(state, item.operands[1], item))
    return std::nullopt;
  if (can_join(state, item.operands[0], item))
    return joined(state, item.operands[0], item.operands[1], subtracts);
  // As in A * B + bias + C * D.
  ir::node earlier = state[item.operands[0]];
  if (!applies(earlier, operation::add) || !state.has_one_user(item.operands[0]) ||
      earlier.type != item.type || !can_join(state, earlier.operands[0], item))
    return std::nullopt;
  const std::optional<ir::value> both =
      joined(state, earlier.operands[0], item.operands[1], subtracts);
  if (!both) return std::nullopt;
  earlier.operands[0] = *both;
  return state.built.add(earlier);
}

}  // namespace gx::detail::fusion
