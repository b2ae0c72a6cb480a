#include "ops/triangular.hpp"

#include <fmt/format.h>

#include "fusion/solve_steps.hpp"
#include "ops/functor.hpp"

namespace gx::detail::ops {
namespace {

constexpr int tile_side = 128;

std::vector<std::string_view> headers_for(dtype type, std::string_view skeleton) {
  if (!is_complex(type)) return {skeleton};
  return {"gx/core/complex_functions.hpp", skeleton};
}

int triangle_elements(int order) { return order * (order + 1) / 2 + order; }

bool has_contiguous_rows(const fusion::access& matrix) {
  return std::abs(matrix.strides[1]) <= std::abs(matrix.strides[0]);
}

argument_block solve_arguments(const fusion::step& work) {
  const fusion::step turned = fusion::as_lower_solve(work);
  argument_block arguments;
  arguments.add_operand(turned.solve->matrix, 2);
  arguments.add_operand(turned.stores[0].to, 2);
  for (const index_t value : {work.rows(), work.columns(), work.solve->bandwidth})
    arguments.add(value);
  return arguments;
}

void generate_solver(launch& result, const fusion::step& work, int order, std::string_view kernel,
                     std::string_view further_config = {}) {
  const fusion::solve_term& term = *work.solve;
  const std::string config = fmt::format(
      R"(  using element = {};
  static constexpr int order = {}, threads = {};
  static constexpr bool depth_is_inner = {}, is_conjugated = {}, has_unit_diagonal = {};
{})",
      device_type_name(term.matrix.type), order, result.shape.threads,
      has_contiguous_rows(term.matrix), term.is_conjugated, term.form.diagonal == unit_diagonal,
      further_config);
  generate_kernel(result, {kernel, headers_for(term.matrix.type, "ops/device/triangular_solve.cuh"),
                           config, fmt::format("{}_kernel<config>", kernel)});
}

}  // namespace

std::optional<side> triangle_beside_vector(const fusion::step& work) {
  if (work.product->left.triangle && work.columns() == 1) return side::left;
  if (work.product->right.triangle && work.rows() == 1) return side::right;
  return std::nullopt;
}

index_t triangle_slices(const fusion::step& work) {
  return divide_up(work.product->depth, tile_side);
}

launch triangle_vector_launch(const fusion::plan& whole, const fusion::step& work, side matrix,
                              int slices) {
  const fusion::product_term& product = *work.product;
  const fusion::factor& vector = matrix == side::left ? product.right : product.left;
  const fusion::stored_triangle given =
      *(matrix == side::left ? product.left : product.right).triangle;
  // The kernel's lines are the contiguous ones. If they are the columns, it wants the mirror image.
  const bool is_turned = !has_contiguous_rows(given.elements);
  const fusion::access stored = (is_turned ? given.transposed() : given).elements;
  const bool sums_both = given.form.kind != structure_kind::triangular;
  const bool is_hermitian = given.form.kind == structure_kind::hermitian;
  const dtype accumulator = fusion::accumulator_type(product.type());
  int width = std::min(16 / size_of(stored.type), 4);
  if (!is_packable(whole, stored, 1, width)) width = 1;

  const index_t tiles = triangle_slices(work);
  constexpr int warps = 8;
  launch result{.shape = {checked_block_count(tiles * (tiles + 1) / 2), 32 * warps,
                          (1 + warps) * tile_side * size_of(accumulator)},
                .summary = fmt::format("a triangle times a vector, {} slices", tiles)};
  result.arguments.add_operand(stored, 2);
  result.arguments.add_operand(vector.elements, 0);
  result.arguments.add(vector.depth_stride);
  result.arguments.add_operand({slices, accumulator}, 0);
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
  generate_kernel(result,
                  {"triangle_vector", headers_for(accumulator, "ops/device/triangle_vector.cuh"),
                   config, "triangle_vector_kernel<config>"});
  return result;
}

int solve_order(dtype type, const architecture& target) {
  constexpr int needed_bytes = 96 << 10;
  return size_of(type) <= 8 && target.shared_bytes_per_block >= needed_bytes ? 128 : 64;
}

launch block_solve_launch(const fusion::step& work, const architecture& target) {
  constexpr int warps = 8;
  const dtype type = work.solve->matrix.type;
  const int order = solve_order(type, target);
  // Several columns share a warp's reads of the triangle, once every multiprocessor has a block.
  const int columns = work.columns() > 2 * warps * target.multiprocessors ? 4 : 1;
  launch result{.shape = {checked_block_count(divide_up(work.columns(), warps * columns)),
                          32 * warps, triangle_elements(order) * size_of(type)},
                .arguments = solve_arguments(work),
                .summary = fmt::format("substitution in {} rows", work.rows())};
  generate_solver(result, work, order, "block_solve",
                  fmt::format("  static constexpr int columns_per_warp = {};\n", columns));
  return result;
}

launch chained_solve_launch(const fusion::step& work, const architecture& target, int counters) {
  const dtype type = work.solve->matrix.type;
  const int order = solve_order(type, target);
  const int warps = order / 8;
  const int peers = has_contiguous_rows(work.solve->matrix) ? 1 : warps;
  launch result{.shape = {checked_block_count(divide_up(work.rows(), order)), 32 * warps,
                          (triangle_elements(order) + peers * order) * size_of(type) + 16},
                .arguments = solve_arguments(work),
                .summary = fmt::format("substitution by a chain of blocks of {} rows", order)};
  result.arguments.add_operand({counters, dtype::int32}, 0);
  generate_solver(result, work, order, "chained_solve");
  return result;
}

}  // namespace gx::detail::ops
