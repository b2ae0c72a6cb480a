#include "ops/contraction/gemm.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "fusion/plan/axes.hpp"

namespace gx::detail::ops {

bool gemm_operand::depth_is_inner() const {
  const index_t outer = std::abs(elements.strides[outer_axis()]);
  const index_t depth = std::abs(elements.strides[depth_axis()]);
  return outer == 0 || (depth != 0 && depth <= outer);
}

gemm_operand operand_of(const fusion::step& work, side which) {
  const fusion::product_term& product = *work.product();
  const fusion::factor& source = which == side::left ? product.left : product.right;
  const int outer = which == side::left ? work.row_axis() : work.column_axis();
  gemm_operand operand{source.elements, work.extents, source.formula.get(), source.is_conjugated};
  for (int axis = 0; axis < work.row_axis(); ++axis) {
    if (source.elements.strides[axis] == 0) operand.extents[axis] = 1;
  }
  operand.extents[operand.outer_axis()] = work.extents[outer];
  operand.extents[operand.depth_axis()] = product.depth;
  operand.elements.strides[operand.outer_axis()] = source.elements.strides[outer];
  operand.elements.strides[operand.depth_axis()] = source.depth_stride;
  if (source.formula) {
    const per_axis strides = fusion::dominant_strides(*source.formula);
    std::copy_n(strides.begin(), 2, &operand.elements.strides[operand.outer_axis()]);
  }
  return operand;
}

// Lines start at multiples of 128 bytes, unless they are shorter than that.
layout operand_copy::layout_for(const shape& extents) const {
  const int inner = inner_axis(extents);
  const int line = line_axis(extents);
  const int multiple = (extents[inner] * size_of(type) > 128 ? 128 : 16) / size_of(type);
  layout where{extents};
  where.strides[inner] = 1;
  where.strides[line] = round_up(extents[inner], multiple);
  index_t stride = where.strides[line] * extents[line] * pieces;
  for (int axis = extents.rank - 3; axis >= 0; stride *= extents[axis--])
    where.strides[axis] = extents[axis] > 1 ? stride : 0;
  return where;
}

index_t operand_copy::piece_stride(const shape& extents) const {
  const int line = line_axis(extents);
  return layout_for(extents).strides[line] * extents[line];
}

index_t operand_copy::elements(const shape& extents) const {
  const index_t matrices = extents.size() / extents[extents.rank - 1] / extents[extents.rank - 2];
  return matrices * pieces * piece_stride(extents);
}

index_t operand_copy::zeros(const shape& extents) const {
  const index_t length = extents[inner_axis(extents)];
  return has_whole_packs ? round_up(length, 16 / size_of(type)) - length : 0;
}

std::string gemm_algorithm::name() const {
  constexpr std::array loops{"wgmma", "split float", "mma", "fp64 tensor cores", "SIMT", "tiny"};
  std::string text =
      fmt::format("{} {}x{}x{}", loops[int(loop)], tile.rows, tile.columns, tile.depth);
  if (tile.cluster_size() > 1)
    text += fmt::format(", cluster {}x{}", tile.cluster_rows, tile.cluster_columns);
  if (slices > 1) text += fmt::format(", split-K into {} slices", slices);
  if (tail) text += ", then " + tail->name();
  return text;
}

int gemm_algorithm::steps(index_t depth) const {
  return loop == main_loop::split_float
             ? int(std::min<index_t>(divide_up(depth, split_step_depth), 4))
             : 4;
}

index_t gemm_algorithm::copied_bytes(const fusion::step& work) const {
  index_t bytes = 0;
  for (const side which : both_sides) {
    if (const std::optional<operand_copy>& copy = copies[int(which)])
      bytes += copy->bytes(operand_of(work, which).extents);
  }
  return bytes;
}

index_t gemm_algorithm::slice_bytes(const fusion::step& work) const {
  return slices * work.extents.size() * size_of(ir::accumulator_type(work.product()->type()));
}

bool gemm_problem::all_members(const std::function<bool(const fusion::step&)>& holds) const {
  return std::all_of(members.begin(), members.end(), holds);
}

int gemm_problem::store_width(int wanted) const {
  return all_members([&](const fusion::step& work) { return work.columns() % wanted == 0; })
             ? wanted
             : 1;
}

bool gemm_problem::trades_sums() const {
  constexpr index_t min_results = 1 << 17, min_columns = 32;
  const fusion::step& work = first();
  const fusion::access& written = work.stores[0].to;
  const int size = size_of(written.type), in_a_run = 8 * size;
  if (work.reducing() || work.extents.size() < min_results || work.columns() < min_columns ||
      written.strides[work.column_axis()] != 1 || size > 8)
    return false;
  const bool has_pairs = store_width(2) == 2 && is_packable(memory, written, work.column_axis(), 2);
  return !has_pairs || in_a_run < cost::sector_bytes ||
         (in_a_run == cost::sector_bytes &&
          written.strides[work.row_axis()] * size % cost::sector_bytes != 0);
}

index_t gemm_job::set_arguments(
    command& result, const std::function<argument_block(const fusion::step&)>& arguments_of,
    const std::function<index_t(const fusion::step&)>& tiles_of) const {
  if (!is_group) {
    result.arguments = arguments_of(first());
    return checked_block_count(tiles_of(first()));
  }
  argument_table& table = result.table.emplace(argument_table{table_buffer, {}, {0}});
  for (const fusion::step& work : members) {
    table.members.push_back(arguments_of(work));
    table.first_tiles.push_back(table.first_tiles.back() + tiles_of(work));
  }
  result.arguments.add_operand({table_buffer, dtype::uint8}, 0);
  result.arguments.add_operand({table_buffer, dtype::uint8, index_t(table.member_bytes())}, 0);
  result.arguments.add(std::ssize(members));
  return checked_block_count(table.first_tiles.back());
}

std::string gemm_job::depth_config() const {
  const auto& [left, right] = std::tie(product().left, product().right);
  const gemm_tile& tile = algorithm.tile;
  if (!left.is_triangular() && !right.is_triangular())
    return "  static constexpr int triangular_side = 0;\n  static constexpr bool is_lower = "
           "false;\n";
  return fmt::format(
      "  static constexpr int triangular_side = {}, triangle_step = {};\n  static constexpr bool "
      "is_lower = {};\n",
      left.is_triangular() ? 1 : 2,
      left.is_triangular() ? tile.rows * tile.cluster_rows : tile.columns * tile.cluster_columns,
      (left.is_triangular() ? left : right).triangle->form.part == lower);
}

void gemm_job::add_depth(argument_block& arguments, const fusion::step& work) const {
  arguments.add(work.product()->depth);
  arguments.add(algorithm.slice_depth);
}

}  // namespace gx::detail::ops
