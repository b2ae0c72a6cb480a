// A structured matrix times a vector, which reads the stored triangle once.
#include <fmt/format.h>

#include "ops/codegen/functor.hpp"
#include "ops/contraction/gemm_loops.hpp"

namespace gx::detail::ops {

constexpr int tile_side = 128;

std::optional<side> triangle_beside_vector(const fusion::step& work) {
  if (work.product()->left.triangle && work.columns() == 1) return side::left;
  if (work.product()->right.triangle && work.rows() == 1) return side::right;
  return std::nullopt;
}

index_t triangle_slices(const fusion::step& work) {
  return divide_up(work.product()->depth, tile_side);
}

command triangle_vector_command(const fusion::buffer_table& memory, const fusion::step& work,
                                side matrix, int slices) {
  const fusion::product_term& product = *work.product();
  const fusion::factor& vector = matrix == side::left ? product.right : product.left;
  const fusion::stored_triangle given =
      *(matrix == side::left ? product.left : product.right).triangle;
  // The kernel's lines are the contiguous ones. If they are the columns, it wants the mirror image.
  const bool is_turned = !given.elements.has_contiguous_rows();
  const fusion::access stored = (is_turned ? given.transposed() : given).elements;
  const bool sums_both = given.form.kind != structure_kind::triangular;
  const bool is_hermitian = given.form.kind == structure_kind::hermitian;
  const dtype accumulator = ir::accumulator_type(product.type());
  int width = std::min(16 / size_of(stored.type), 4);
  if (!is_packable(memory, stored, 1, width)) width = 1;

  const index_t tiles = triangle_slices(work);
  constexpr int warps = 8;
  command result{.shape = {checked_block_count(tiles * (tiles + 1) / 2), 32 * warps,
                           (1 + warps) * tile_side * size_of(accumulator)},
                 .summary = fmt::format("a triangle times a vector, {} slices", tiles)};
  result.arguments.add_operand(stored, 2);
  result.arguments.add_operand(vector.elements, 0);
  result.arguments.add(vector.depth_stride);
  result.arguments.add_operand({slices, accumulator}, 0, use::write);
  result.arguments.add(product.depth);
  const std::string config = fmt::format(
      R"(  using element = {};
  using vector_element = {};
  using accumulator = {};
  static constexpr int width = {};
  static constexpr bool is_lower = {}, sums_lines = {}, sums_mirror = {};
  static constexpr bool conjugates_lines = {}, conjugates_mirror = {}, conjugates_vector = {};
  static constexpr bool has_unit_diagonal = {}, has_real_diagonal = {};
)",
      device_type_name(stored.type), device_type_name(vector.elements.type),
      device_type_name(accumulator), width, (given.form.part == lower) != is_turned,
      sums_both || !is_turned, sums_both || is_turned,
      given.is_conjugated != (is_hermitian && is_turned),
      given.is_conjugated != (is_hermitian && !is_turned), vector.is_conjugated,
      given.form.diagonal == unit_diagonal, is_hermitian);
  generate_kernel(
      result, {"triangle_vector", headers_for(accumulator, "ops/contraction/triangle_vector.cuh"),
               config, "triangle_vector_kernel<config>"});
  return result;
}

}  // namespace gx::detail::ops
