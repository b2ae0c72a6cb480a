#include "ops/chain/chain_operands.hpp"

#include "fusion/plan/axes.hpp"
#include "fusion/plan/layouts.hpp"

namespace gx::detail::ops {
namespace {

constexpr index_t chunk = 8;  // elements

// Of bfloat16, that hold every number of the type.
int pieces_in(dtype type) {
  return type == dtype::bfloat16 || size_of(type) == 1 ? 1 : size_of(type) == 2 ? 2 : 3;
}

chain_operand operand_of(fusion::access elements, shape extents, precision allowed,
                         std::array<index_t, 2> matrix, std::array<index_t, 2> strides) {
  for (int axis = 0; axis < extents.rank - 2; ++axis) {
    if (elements.strides[axis] == 0) extents[axis] = 1;
  }
  for (const int i : {0, 1}) {
    extents[extents.rank - 2 + i] = matrix[i];
    elements.strides[extents.rank - 2 + i] = strides[i];
  }
  // Two pieces are more precise than tf32.
  return {elements, extents, size_of(elements.type) == 2 ? 1 : allowed == precision::tf32 ? 2 : 3};
}

}  // namespace

std::vector<fusion::step> chain_operand::make_readable(fusion::buffer_table& memory) {
  if (!is_float() && length() % chunk == 0 && stack().is_addressable(memory)) return {};
  const dtype type = multiplied_type();
  fusion::step copying{.extents = extents};
  int rest = copying.load(elements);
  const bool is_ragged = length() % chunk != 0;
  extents[extents.rank - 1] = round_up(length(), chunk);
  piece_stride = lines() * length();
  // Each matrix is followed by its further pieces.
  layout where = fusion::normalized(packed_layout(extents));
  for (int axis = 0; axis < extents.rank - 2; ++axis) where.strides[axis] *= pieces;
  const shape whole{1, {pieces * extents.size()}};
  elements = {memory.add_temporary(type, packed_layout(whole)), type, 0, where.strides};
  for (int piece = 0; piece < pieces; ++piece) {
    const int rounded = copying.convert(rest, type);
    copying.stores.push_back(
        {{elements.buffer, type, piece * piece_stride, where.strides}, rounded});
    if (piece + 1 < pieces)
      rest = copying.apply(operation::subtract, dtype::float32,
                           {rest, copying.convert(rounded, dtype::float32)});
  }
  order_axes(copying);
  if (!is_ragged) return {copying};
  return {fusion::clearing_step(whole, {elements.buffer, type, 0, {1}}), copying};
}

chain_operands::chain_operands(const fusion::step& work) {
  const int rows = work.row_axis(), columns = work.column_axis();
  const index_t count = work.scores()->columns();
  if (const auto* const term = work.kind.get<fusion::chained_term>()) {
    values = operand_of(term->right, work.extents, term->allowed, {count, work.columns()},
                        {term->right.strides[rows], term->right.strides[columns]});
    weight_pieces = values->pieces;
    // The further pieces of a narrower number would be zeros.
    values->pieces = std::min(weight_pieces, pieces_in(term->widened_from));
  }
  const fusion::product_term* const scores = work.scores()->product();
  if (scores == nullptr) return;
  const auto of = [&](const fusion::factor& each, index_t lines, int axis) {
    return operand_of(each.elements, work.extents, scores->allowed, {lines, scores->depth},
                      {each.elements.strides[axis], each.depth_stride});
  };
  queries = of(scores->left, work.rows(), rows);
  keys = of(scores->right, count, columns);
}

std::vector<fusion::step> chain_operands::make_readable(fusion::buffer_table& memory) {
  std::vector<fusion::step> steps;
  for (std::optional<chain_operand>* each : {&queries, &keys, &values}) {
    if (!*each) continue;
    for (fusion::step& next : (*each)->make_readable(memory)) steps.push_back(std::move(next));
  }
  return steps;
}

}  // namespace gx::detail::ops
