// Launches of contraction/sm90/gemm_wgmma.cuh.
#include <fmt/format.h>

#include <algorithm>

#include "ops/codegen/functor.hpp"
#include "ops/contraction/gemm_loops.hpp"
#include "ops/contraction/sm90/instruction.hpp"
#include "ops/contraction/sm90/tensor_maps.hpp"
#include "ops/contraction/sm90/wgmma_schedule.hpp"

namespace gx::detail::ops {
namespace {

constexpr int line_bytes = 128;
constexpr int box_lines = 64;
constexpr int box_bytes = box_lines * line_bytes;
constexpr int slab_rows = 16;
constexpr int slab_columns = 64;

matrix_stack stack_of(const fusion::step& work, const fusion::access& elements) {
  return {elements, work.extents, work.column_axis()};
}

bool varies_both_ways(const fusion::step& work, const fusion::access& load) {
  return load.strides[work.row_axis()] != 0 && load.strides[work.column_axis()] != 0;
}

// How the epilogue's data travels. See contraction/sm90/epilogue.cuh.
struct epilogue_routes {
  std::vector<int> box_loads;    // for each box, the number of its load
  std::vector<int> box_columns;  // and its first column
  std::vector<int> first_boxes;  // for each load
  bool stages_output = false;
  int held_slabs = 0;
};

epilogue_routes route_epilogue(const gemm_job& job, bool may_hold) {
  const fusion::step& work = job.first();
  const gemm_tile& tile = job.algorithm.tile;
  const auto can_stage = [&](const fusion::step& member, const fusion::access& elements) {
    const int size = size_of(elements.type);
    return (size == 2 || size == 4) && stack_of(member, elements).is_addressable(job.memory);
  };
  const int slabs = divide_up(tile.columns / job.products(), slab_columns);
  const std::size_t max_boxes = (tile.rows + slabs * slab_columns) / tile.rows;

  epilogue_routes routes;
  int registers = tile.columns / 2;  // that a thread needs at once, besides addresses
  for (std::size_t number = 0; number < work.loads.size(); ++number) {
    const fusion::access& load = work.loads[number];
    const int size = std::max(size_of(load.type), 2);
    const bool is_full = varies_both_ways(work, load);
    const bool is_twin = job.twin != nullptr && number + 1 == work.loads.size();
    const bool staged = is_full && !is_twin && routes.box_loads.size() + size / 2 <= max_boxes &&
                        job.all_members([&](const fusion::step& member) {
                          return can_stage(member, member.loads[number]);
                        });
    routes.first_boxes.push_back(staged ? int(routes.box_loads.size()) : -1);
    for (int i = 0; staged && i < size / 2; ++i) {
      routes.box_loads.push_back(int(number));
      routes.box_columns.push_back(i * slab_columns / 2);
    }
    registers += !is_full ? slabs * size / 2 : 32;
  }

  // TMA clips stores in units of 16 bytes, so it would write past a row that ends within one.
  const int output_size = size_of(work.stores[0].to.type);
  routes.stages_output =
      !work.stores[0].is_reduced && !work.mask && job.all_members([&](const fusion::step& member) {
        return can_stage(member, member.stores[0].to) && member.columns() * output_size % 16 == 0;
      });
  // Holding gains nothing where the inputs keep the memory busy anyway.
  if (may_hold && !work.reducing() && work.stores.size() == 1 && routes.box_loads.empty() &&
      routes.stages_output && output_size == 2 && is_light(work) && slabs > 2) {
    constexpr int budget = 200;
    routes.held_slabs = std::clamp((budget - registers) / 16, 0, slabs);
  }
  return routes;
}

// TMA is slow to fill a box with the zeros past an edge, so a thin operand has shorter boxes.
int lines_in_a_box(const gemm_job& job, side which) {
  const gemm_operand operand = operand_of(job.first(), which);
  constexpr int min_lines = 16;
  const index_t extent = operand.extents[operand.outer_axis()];
  // The split looks at all its sums for infinities.
  if (job.is_group || pieces_of(job.algorithm.loop) > 1 || !operand.depth_is_inner() ||
      extent > box_lines / 2)
    return box_lines;
  return extent > min_lines ? box_lines / 2 : min_lines;
}

// What a stage holds of one row of the left operand, or one column of the right one, in each piece.
int depth_bytes(main_loop loop, const gemm_tile& tile) {
  return loop == main_loop::split_float ? 2 * tile.depth : line_bytes;
}

int stage_bytes(main_loop loop, const gemm_tile& tile) {
  return pieces_of(loop) * (tile.rows + round_up(tile.columns, box_lines)) *
         depth_bytes(loop, tile);
}

// A box of an operand always has 64 of its rows or columns, and the depth of a stage.
jit::tensor_box box_of(const gemm_job& job, side which) {
  const int bytes = depth_bytes(job.algorithm.loop, job.algorithm.tile);
  if (!operand_of(job.first(), which).depth_is_inner()) return {box_lines * bytes / line_bytes};
  return {lines_in_a_box(job, which), bytes};
}

argument_block arguments_for(const gemm_job& job, const fusion::step& work,
                             const epilogue_routes& routes) {
  argument_block arguments;
  std::vector<matrix_stack> stacks;
  for (const side which : both_sides) {
    const gemm_operand operand = operand_of(work, which);
    const std::optional<operand_copy>& copy = job.algorithm.copies[int(which)];
    stacks
        .emplace_back(operand.elements, operand.extents, operand.inner_axis(),
                      pieces_of(job.algorithm.loop), copy ? copy->piece_stride(operand.extents) : 0)
        .add_map(arguments, box_of(job, which), use::read, operand.elements.type == dtype::float32);
  }
  stacks.push_back(stack_of(work, work.stores[0].to));
  if (routes.stages_output) {
    stacks.back().add_map(arguments, {slab_rows}, use::write);
  } else {
    arguments.add_zeros(jit::tensor_map_bytes);
  }
  for (const int load : routes.box_loads)
    stacks.emplace_back(stack_of(work, work.loads[load])).add_map(arguments, {box_lines});
  if (job.twin != nullptr) {
    const gemm_operand operand = operand_of(*job.twin, side::right);
    stacks.emplace_back(operand.elements, operand.extents, operand.inner_axis())
        .add_map(arguments, box_of(job, side::right));
  }
  for (const matrix_stack& stack : stacks) stack.add_plane_steps(arguments);
  add_fused_arguments(arguments, work);
  job.add_depth(arguments, work);
  arguments.add(band_height(work, job.algorithm, job.products()));
  arguments.add(run_length(work, job.algorithm, job.target));
  job.partials.add_to(arguments);
  // Floats outlive their pieces, because the kernel may fall back on them.
  const fusion::step& unsplit = job.algorithm.loop == main_loop::split_float ? job.uncopied : work;
  for (const side which : both_sides)
    arguments.add_operand(operand_of(unsplit, which).elements, work.extents.rank);
  arguments.add_zeros(round_up(arguments.bytes(), 64) - arguments.bytes());
  return arguments;
}

bool can_run(const gemm_problem& problem) {
  constexpr index_t max_extent = index_t{1} << 30;  // TMA's coordinates have 32 bits
  constexpr std::size_t room_for_maps = 1472;
  argument_block epilogue;
  add_fused_arguments(epilogue, problem.first());
  return problem.target.has_wgmma() && !problem.product().has_formula() &&
         epilogue.bytes() + room_for_maps <= argument_block::max_bytes &&
         problem.all_members([](const fusion::step& work) {
           return std::max({work.rows(), work.columns(), work.product()->depth,
                            float_pieces * work.batches()}) <= max_extent;
         });
}

// A third consumer hides the latencies of a shallow product's epilogue, but waits longer for its
// loads. Those are few only where runs are long enough to reuse the left operand in each stage.
bool suits_three_consumers(const fusion::step& work, const gemm_tile& tile) {
  return work.reducing() && work.columns() >= 2 * tile.stages * tile.columns &&
         std::none_of(work.loads.begin(), work.loads.end(),
                      [&](const fusion::access& load) { return varies_both_ways(work, load); });
}

}  // namespace

std::vector<gemm_tile> wgmma_tiles(main_loop loop, const gemm_problem& problem) {
  if (!can_run(problem)) return {};
  const fusion::product_term& product = problem.product();
  const bool splits = loop == main_loop::split_float;
  const int whole_line = line_bytes / (splits ? 2 : size_of(product.type()));
  // Three pieces leave room for few stages, so none is wasted on padding.
  const bool halves_lines = splits && product.depth <= whole_line / 2;
  const int depth = halves_lines ? whole_line / 2 : whole_line;
  const auto tile = [&](int rows, int columns, double efficiency, int down = 1, int across = 1) {
    gemm_tile made{.rows = rows,
                   .columns = columns,
                   .depth = depth,
                   .efficiency = efficiency,
                   .cluster_rows = down,
                   .cluster_columns = across};
    made.stages = std::min(8, (192 << 10) / stage_bytes(loop, made));
    return made;
  };
  if (splits) {
    // Any shallower, and the error of the tensor cores' sums could exceed that of a chain of FMAs.
    constexpr index_t min_depth = 16;
    if (product.type() != dtype::float32 || product.depth < min_depth) return {};
    std::vector tiles{tile(128, 128, 0.95, 2), tile(128, 64, 0.82), tile(64, 64, 0.67)};
    const gemm_tile tall = tile(192, 128, 1.0);
    if (halves_lines && suits_three_consumers(problem.first(), tall)) tiles.push_back(tall);
    return tiles;
  }
  if (!suits_tensor_cores(product)) return {};
  std::vector tiles{tile(128, 256, 1.0, 2), tile(128, 256, 0.98, 1, 2), tile(128, 192, 0.97, 2),
                    tile(128, 128, 0.94),   tile(64, 128, 0.62),        tile(128, 64, 0.55),
                    tile(64, 64, 0.42)};
  // Tiles that end in half a slab fit the waves of more sizes. Their epilogue runs on the other
  // half too, whose values must not reach a reduction or the check of an index.
  if (!problem.first().reducing() && !problem.first().is_indexed())
    tiles.insert(tiles.end(), {tile(128, 224, 0.97, 2), tile(128, 160, 0.88, 2)});
  return tiles;
}

std::optional<operand_copy> wgmma_copy(main_loop loop, const gemm_problem& problem, side which) {
  const gemm_operand first = operand_of(problem.first(), which);
  if (loop == main_loop::split_float)
    return operand_copy{dtype::bfloat16, first.depth_is_inner(), float_pieces};
  // The instruction transposes only 2-byte elements.
  const bool depth_is_inner = first.depth_is_inner() || size_of(first.elements.type) != 2;
  const bool is_readable = problem.all_members([&](const fusion::step& work) {
    const gemm_operand operand = operand_of(work, which);
    return operand.depth_is_inner() == depth_is_inner &&
           matrix_stack(operand.elements, operand.extents, operand.inner_axis())
               .is_addressable(problem.memory);
  });
  return is_readable ? std::nullopt
                     : std::optional(operand_copy{first.elements.type, depth_is_inner});
}

index_t wgmma_states_per_result(const fusion::step& work, const gemm_algorithm& algorithm,
                                const cost::machine& target) {
  const gemm_tile& tile = algorithm.tile;
  const index_t run_columns =
      run_length(work, algorithm, target) * tile.columns * tile.cluster_columns;
  const index_t warps_down =
      work.is_reduced(work.row_axis()) ? divide_up(work.rows(), slab_rows) : 1;
  return warps_down * divide_up(work.columns(), run_columns) * tile.cluster_columns;
}

command wgmma_command(const gemm_job& job) {
  const gemm_tile& tile = job.algorithm.tile;
  const int pieces = pieces_of(job.algorithm.loop);
  const tensor_summation summation(job.product());
  const bool promotes = summation.promotes || pieces > 1;
  const auto clusters_of = [&](const fusion::step& work) {
    return tile_count(work, tile.rows * tile.cluster_rows,
                      run_length(work, job.algorithm, job.target) * tile.columns / job.products() *
                          tile.cluster_columns);
  };
  const index_t resident_clusters = job.target.multiprocessors / tile.cluster_size();
  // Holding needs a next tile, and registers.
  const epilogue_routes routes = route_epilogue(
      job, !promotes && (job.is_group || clusters_of(job.first()) > resident_clusters));

  command result;
  const index_t clusters = job.set_arguments(
      result, [&](const fusion::step& work) { return arguments_for(job, work, routes); },
      clusters_of);
  const int consumers = tile.rows / box_lines;
  const int staging_bytes = routes.stages_output ? consumers * 2 * box_bytes : 0;
  const int ring_bytes = stage_bytes(job.algorithm.loop, tile) + 16;  // a stage and its barriers
  constexpr int max_stages = 8;
  const int stages =
      std::min((job.target.shared_bytes_per_block - staging_bytes) / ring_bytes, max_stages);
  result.shape = {
      .blocks = std::uint32_t(tile.cluster_size() * std::min(clusters, resident_clusters)),
      .threads = 128 * (1 + consumers),
      .shared_bytes = stages * ring_bytes + staging_bytes,
      .cluster_size = tile.cluster_size()};

  // A shallow kernel needs a stage for every tile, which a triangle gives because it is square.
  const int steps = job.algorithm.steps(job.product().depth);
  const int instruction_columns = promotes && tile.columns > 128 ? tile.columns / 2 : tile.columns;
  const gemm_operand left = operand_of(job.first(), side::left);
  const gemm_operand right = operand_of(job.first(), side::right);
  const std::string config = fmt::format(
      R"(  static constexpr int tile_rows = {}, tile_columns = {}, tile_depth = {}, products = {};
  static constexpr int depth_bytes = {}, steps = {};
  static constexpr int cluster_rows = {}, cluster_columns = {}, stages = {};
  static constexpr bool is_group = {}, left_depth_is_inner = {}, right_depth_is_inner = {};
  static constexpr int left_lines = {}, right_lines = {};
  static constexpr int pieces = {}, instruction_columns = {};
  static constexpr float unscale = 0x1p-{}F;
  static constexpr bool promotes = {};
  using partial = {};
  static constexpr int input_boxes = {};
  using first_boxes = {};
  using box_columns = {};
  static constexpr bool stages_output = {}, streams = {}, trades_sums = {};
  static constexpr int held_slabs = {};

{})",
      tile.rows, tile.columns / job.products(), tile.depth, job.products(),
      depth_bytes(job.algorithm.loop, tile), steps, tile.cluster_rows, tile.cluster_columns, stages,
      job.is_group, left.depth_is_inner(), right.depth_is_inner(), lines_in_a_box(job, side::left),
      lines_in_a_box(job, side::right), pieces, instruction_columns,
      pieces > 1 ? 2 * split_scale_exponent : 0, promotes, summation.partial,
      routes.box_loads.size(), constants(routes.first_boxes), constants(routes.box_columns),
      routes.stages_output, !routes.box_loads.empty(), !routes.stages_output && job.trades_sums(),
      routes.held_slabs,
      wgmma_function("multiply",
                     {left.elements.type, right.elements.type, instruction_columns,
                      summation.partial, !left.depth_is_inner(), !right.depth_is_inner()}));
  generate_kernel(result, job.memory, job.members,
                  {pieces > 1 ? "gemm_split_float" : "gemm_wgmma",
                   {"ops/contraction/sm90/gemm_wgmma.cuh"},
                   job.depth_config() + config,
                   "hopper::wgmma_gemm<config, fused>",
                   {1, job.store_width(2)}});
  return result;
}

}  // namespace gx::detail::ops
