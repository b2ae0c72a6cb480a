// Products that need less work than they spell out, or that other kernels do better.
#include <numeric>

#include "fusion/rewrite/rules.hpp"

#include "cost/estimate.hpp"

namespace gx::detail::fusion {
namespace {

// Null for a product of bools, which is not the sum of its terms.
const ir::product* as_product(const ir::node& item) {
  return item.type == dtype::boolean ? nullptr : item.does.get<ir::product>();
}

ir::value converted(rewriting& state, ir::value source, dtype type) {
  if (state[source].type == type) return source;
  return state.built.add(
      {ir::elementwise{operation::cast, type}, type, state[source].extents, {source}});
}

// Rounded as the product would round it.
ir::value as_factor(rewriting& state, const ir::node& product, ir::value source) {
  return converted(state, converted(state, source, as_product(product)->operand_type),
                   product.type);
}

ir::value multiplied(rewriting& state, const ir::node& product, const shape& extents,
                     ir::operand_list factors) {
  for (ir::value& factor : factors) factor = as_factor(state, product, factor);
  return state.built.add(
      {ir::elementwise{operation::mul, product.type}, product.type, extents, factors});
}

// The elements of a product of matrices that a map picks, each as a sum over a new last axis.
ir::value sums_for(rewriting& state, const ir::node& product, const index_map& picked) {
  const int depth_axis = picked.extents.rank;
  const shape left = state[product.operands[0]].extents;
  shape domain = picked.extents;
  domain.append(left[left.rank - 1]);
  ir::operand_list factors;
  for (const int side : {0, 1}) {
    const shape own = state[product.operands[side]].extents;
    index_map map{domain};
    for (int axis = 0; axis < own.rank; ++axis) {
      if (own[axis] > 1) map.sources[axis] = picked.sources[product.extents.rank - own.rank + axis];
    }
    map.sources[own.rank - 1 - side] = {depth_axis, 0, 1};
    factors.push_back(state.built.add_view(map, product.operands[side]));
  }
  const ir::value terms = multiplied(state, product, domain, factors);
  return state.built.add({ir::reduce{reduction::sum, 1U << depth_axis, product.type},
                          product.type,
                          picked.extents,
                          {terms}});
}

bool is_of_matrices(const rewriting& state, const ir::node& product) {
  return as_product(product) != nullptr && state[product.operands[0]].extents.rank >= 2 &&
         state[product.operands[1]].extents.rank >= 2;
}

// Whether it compares each row's number with each column's, in a square.
bool marks_the_diagonal(const rewriting& state, const ir::node& mask) {
  if (!applies(mask, operation::equal) || mask.extents.rank != 2) return false;
  const shape side{1, {mask.extents[0]}};
  const auto counts = [&](int place) {
    const ir::node& operand = state[mask.operands[place]];
    const auto* const viewing = operand.does.get<ir::view>();
    return viewing != nullptr && state.built.maps[viewing->map] == expand_map(side, 1 - place) &&
           state[operand.operands[0]].does.is<ir::iota>() &&
           state[operand.operands[0]].extents == side;
  };
  return counts(0) && counts(1);
}

}  // namespace

std::optional<ir::value> scale_by_diagonal(rewriting& state, const ir::node& item) {
  if (as_product(item) == nullptr) return std::nullopt;
  for (const int side : {0, 1}) {
    const ir::node square = state[item.operands[side]];
    const ir::value other = item.operands[1 - side];
    if (square.operands.empty() || !marks_the_diagonal(state, state[square.operands[0]])) continue;
    if (applies(square, operation::cast)) return as_factor(state, item, other);
    // Off the diagonal the mask itself is the zero.
    if (!applies(square, operation::where) || square.operands[2] != square.operands[0] ||
        state[square.operands[1]].extents != shape{1, {square.extents[0]}} ||
        square.extents.rank != 2)
      continue;
    ir::value scales = converted(state, square.operands[1], square.type);
    if (side == 0 && state[other].extents.rank > 1)
      scales = state.built.add_view(expand_map(state[scales].extents, 1), scales);
    return multiplied(state, item, item.extents, {scales, other});
  }
  return std::nullopt;
}

std::optional<ir::value> sum_diagonal_of_product(rewriting& state, const ir::node& item) {
  const auto* const viewing = item.does.get<ir::view>();
  if (viewing == nullptr || !state.has_one_user(item.operands[0])) return std::nullopt;
  const ir::node product = state[item.operands[0]];
  if (!is_of_matrices(state, product) || item.extents.rank == max_rank) return std::nullopt;
  const index_map map = state.built.maps[viewing->map];
  const auto& row = map.sources[product.extents.rank - 2];
  const auto& column = map.sources[product.extents.rank - 1];
  if (row.step == 0 || column.step == 0 || row.follows != column.follows || map.sliding_axis >= 0)
    return std::nullopt;
  return sums_for(state, product, map);
}

std::optional<ir::value> sum_shallow_product(rewriting& state, const ir::node& item) {
  constexpr index_t min_results = 1 << 18;  // fewer take no longer than a launch either way
  if (!is_of_matrices(state, item) || item.extents.rank != 2 || !is_floating(item.type) ||
      item.extents.size() < min_results)
    return std::nullopt;
  const index_t depth = state[item.operands[1]].extents[0];
  const index_t narrow = std::min(item.extents[0], item.extents[1]);
  if (depth < 2 || narrow < 2 || std::max(depth, narrow) > always_unrolled) return std::nullopt;
  return sums_for(state, item, broadcast_map(item.extents, item.extents));
}

std::optional<ir::value> fold_batch_of_vectors(rewriting& state, const ir::node& item) {
  if (!is_of_matrices(state, item) || item.extents.rank == 2) return std::nullopt;
  for (const int side : {0, 1}) {
    const int unit_axis = item.extents.rank - 2 + side;
    const ir::value matrix = item.operands[1 - side];
    const shape batch = state[item.operands[side]].extents;
    if (state[matrix].extents.rank != 2 || batch[unit_axis] != 1) continue;
    index_map as_rows;
    for (int axis = 0; axis < batch.rank; ++axis) {
      if (axis == unit_axis) continue;
      as_rows.sources[axis] = {as_rows.extents.rank, 0, 1};
      as_rows.extents.append(batch[axis]);
    }
    ir::node folded = item;
    folded.operands = {
        state.built.add_view(as_rows, item.operands[side]),
        side == 0 ? matrix : state.built.add_view(transpose_map(state[matrix].extents), matrix)};
    folded.extents = product_shape(as_rows.extents, state[folded.operands[1]].extents);
    return state.built.add_view(expand_map(folded.extents, unit_axis), state.built.add(folded));
  }
  return std::nullopt;
}

std::optional<ir::value> fold_sharers_of_matrices(rewriting& state, const ir::node& item) {
  constexpr index_t min_sharers = 4, min_elements = 1 << 12;  // of each matrix
  const int rank = item.extents.rank;
  if (!is_of_matrices(state, item) || rank == 2) return std::nullopt;
  for (const int side : {0, 1}) {
    const shape vectors = state[item.operands[side]].extents,
                shared = state[item.operands[1 - side]].extents;
    const int unit_axis = rank - 2 + side;
    if (vectors.rank != rank || shared.rank != rank || vectors[unit_axis] != 1 ||
        shared[rank - 2] * shared[rank - 1] < min_elements)
      continue;
    int axis = rank - 3;
    while (axis >= 0 && (shared[axis] != 1 || vectors[axis] < min_sharers)) --axis;
    if (axis < 0) continue;
    std::vector<index_t> order(rank);
    std::iota(order.begin(), order.end(), 0);
    std::swap(order[axis], order[unit_axis]);
    ir::node folded = item;
    folded.operands[side] = state.built.add_view(permute_map(vectors, order), item.operands[side]);
    std::swap(folded.extents[axis], folded.extents[unit_axis]);
    return state.built.add_view(permute_map(folded.extents, order), state.built.add(folded));
  }
  return std::nullopt;
}

std::optional<ir::value> multiply_parts_apart(rewriting& state, const ir::node& item) {
  // On a host, the threads of the steps in between would fight those of the BLAS.
  if (!state.target.is_gpu() || !is_of_matrices(state, item) || !is_complex(item.type))
    return std::nullopt;
  const int side = int(is_complex(state[item.operands[1]].type));
  if (is_complex(state[item.operands[1 - side]].type)) return std::nullopt;
  const dtype part_type = real_type(item.type);
  const shape whole = state[item.operands[side]].extents;
  const index_t columns = item.extents[item.extents.rank - 1];
  const auto time_in = [&](dtype type) {
    const cost::demand multiplying =
        cost::product_of(double(item.extents.size()) / double(columns), double(columns),
                         double(whole[whole.rank - 1 - side]), type, state.target);
    return time_for(multiplying, state.target);
  };
  const cost::demand parting =
      cost::pass_over(2.0 * double(whole.size()) * size_of(item.type), 0, state.target);
  if (item.extents.size() == 0 ||
      time_in(item.type) < 2 * time_in(part_type) + time_for(parting, state.target))
    return std::nullopt;

  ir::operand_list parts;
  for (const operation code : {operation::real, operation::imag}) {
    ir::node half{ir::product{part_type, as_product(item)->allowed}, part_type, item.extents,
                  item.operands};
    half.operands[side] = state.built.add(
        {ir::elementwise{code, item.type}, part_type, whole, {item.operands[side]}});
    parts.push_back(state.built.add(half));
  }
  return state.built.add(
      {ir::elementwise{operation::with_imag, item.type}, item.type, item.extents, parts});
}

}  // namespace gx::detail::fusion
