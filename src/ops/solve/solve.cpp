#include "ops/solve/solve.hpp"

#include <fmt/format.h>

#include "fusion/plan/solve_steps.hpp"
#include "ops/codegen/functor.hpp"

namespace gx::detail::ops {
namespace {

constexpr int tile_side = 128;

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

// How a block shares out the unknowns. See solve/substitution.cuh.
struct solver_shape {
  int order, team, columns, teams;
};

void generate_solver(launch& result, const fusion::step& work, const solver_shape& chosen,
                     std::string_view kernel) {
  const fusion::solve_term& term = *work.solve;
  const std::string config = fmt::format(
      R"(  using element = {};
  static constexpr int order = {}, team = {}, columns = {}, teams = {};
  static constexpr int threads = {}, unrolled = {};
  static constexpr bool depth_is_inner = {}, is_conjugated = {}, has_unit_diagonal = {};
)",
      device_type_name(term.matrix.type), chosen.order, chosen.team, chosen.columns, chosen.teams,
      result.shape.threads, chosen.team == 32 ? 8 : 2, has_contiguous_rows(term.matrix),
      term.is_conjugated, term.form.diagonal == unit_diagonal);
  generate_kernel(result, {kernel, headers_for(term.matrix.type, "ops/solve/triangular_solve.cuh"),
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
  generate_kernel(
      result, {"triangle_vector", headers_for(accumulator, "ops/contraction/triangle_vector.cuh"),
               config, "triangle_vector_kernel<config>"});
  return result;
}

// Larger blocks need fewer launches, but leave less of the arithmetic to the faster products. That
// pays until the columns need several waves.
int block_solve_order(const fusion::step& work, const architecture& target) {
  constexpr int small = 64, needed_bytes = 96 << 10, columns_in_a_wave = 48;
  const bool has_room =
      size_of(work.solve->matrix.type) <= 8 && target.shared_bytes_per_block >= needed_bytes;
  const bool pays =
      work.rows() > small && work.columns() <= columns_in_a_wave * target.multiprocessors;
  return has_room && pays ? 2 * small : small;
}

launch block_solve_launch(const fusion::step& work, const architecture& target, bool is_first) {
  constexpr int warps = 8;
  const dtype type = work.solve->matrix.type;
  const int order = block_solve_order(work, target);
  // Reading the triangle takes longer than the arithmetic. So once every multiprocessor has a
  // block, a warp's reads serve several teams, and a team's several columns.
  const solver_shape chosen = work.columns() > 2 * warps * target.multiprocessors
                                  ? solver_shape{order, 8, 2, 2 * warps}
                                  : solver_shape{order, 32, 1, warps};
  launch result{
      .shape = {checked_block_count(divide_up(work.columns(), chosen.teams * chosen.columns)),
                32 * warps, triangle_elements(order) * size_of(type)},
      .arguments = solve_arguments(work),
      .summary = fmt::format("substitution in {} rows", work.rows())};
  result.shape.starts_early = !is_first;
  generate_solver(result, work, chosen, "block_solve");
  spread_blocks(result.shape, target);
  return result;
}

launch chained_solve_launch(const fusion::step& work, const architecture& target, int counters) {
  const dtype type = work.solve->matrix.type;
  const int order = block_solve_order(work, target);
  const int warps = order / 8;
  const int peers = has_contiguous_rows(work.solve->matrix) ? 1 : warps;
  launch result{.shape = {checked_block_count(divide_up(work.rows(), order)), 32 * warps,
                          (triangle_elements(order) + peers * order) * size_of(type) + 16},
                .arguments = solve_arguments(work),
                .summary = fmt::format("substitution by a chain of blocks of {} rows", order)};
  result.arguments.add_operand({counters, dtype::int32}, 0);
  generate_solver(result, work, {order, 32, 1, 1}, "chained_solve");
  return result;
}

}  // namespace gx::detail::ops
