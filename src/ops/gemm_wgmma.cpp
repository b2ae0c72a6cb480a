// Launches of device/hopper/gemm_wgmma.cuh.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "ops/functor.hpp"
#include "ops/gemm.hpp"

namespace gx::detail::ops {
namespace {

constexpr int box_lines = 64;
constexpr int box_bytes = box_lines * 128;
constexpr int slab_rows = 16;
constexpr int slab_columns = 64;

// TMA needs a contiguous axis, and the start and the pitch at multiples of 16 bytes.
bool tma_can_address(const fusion::plan& whole, const fusion::access& elements,
                     const shape& extents, int inner_axis) {
  constexpr index_t max_pitch = index_t{1} << 36;
  const index_t pitch = elements.strides[1 - inner_axis];
  return is_packable(whole, elements, inner_axis, 16) &&
         (extents[1 - inner_axis] == 1 || (pitch >= extents[inner_axis] && pitch < max_pitch));
}

jit::tensor_map_shape map_shape(const fusion::access& elements, const shape& extents,
                                int inner_axis, int lines) {
  const int size = size_of(elements.type);
  const index_t pitch = elements.strides[1 - inner_axis] * size;
  // A single line has no pitch of its own, but the driver wants a valid one.
  return {size, extents[inner_axis], extents[1 - inner_axis],
          pitch != 0 ? pitch : round_up(extents[inner_axis] * size, 16), lines};
}

// How the epilogue's data travels. See device/hopper/epilogue.cuh.
struct epilogue_routes {
  struct box {
    fusion::access source;
    int first_column;
  };

  std::vector<box> boxes;
  std::vector<int> first_boxes;
  bool stages_output = false;
  int held_slabs = 0;
};

epilogue_routes route_epilogue(const fusion::plan& whole, const fusion::step& work,
                               const gemm_tile& tile, bool has_several_waves) {
  const auto can_stage = [&](const fusion::access& elements) {
    const int size = size_of(elements.type);
    return (size == 2 || size == 4) && tma_can_address(whole, elements, work.extents, 1);
  };
  const int slabs = tile.columns / slab_columns;
  const std::size_t max_boxes = (tile.rows + tile.columns) / tile.rows;

  epilogue_routes routes;
  int registers = slabs * 32;  // that a thread needs at once, besides addresses
  for (const fusion::access& load : work.loads) {
    const int size = std::max(size_of(load.type), 2);
    const bool is_full = load.strides[0] != 0 && load.strides[1] != 0;
    const bool staged = is_full && can_stage(load) && routes.boxes.size() + size / 2 <= max_boxes;
    routes.first_boxes.push_back(staged ? int(routes.boxes.size()) : -1);
    for (int i = 0; staged && i < size / 2; ++i)
      routes.boxes.push_back({load, i * slab_columns / 2});
    registers += !is_full ? slabs * size / 2 : 32;
  }

  // TMA clips stores in units of 16 bytes, so it would write past a row that ends within one.
  const fusion::access& output = work.stores[0].to;
  routes.stages_output = !work.stores[0].is_reduced && can_stage(output) &&
                         work.columns() * size_of(output.type) % 16 == 0;
  // Holding needs a next tile, and gains nothing where the inputs keep the memory busy anyway.
  if (has_several_waves && !work.reducing && work.stores.size() == 1 && routes.boxes.empty() &&
      routes.stages_output && size_of(output.type) == 2 && is_light(work) && slabs > 2) {
    constexpr int budget = 200;
    routes.held_slabs = std::clamp((budget - registers) / 16, 0, slabs);
  }
  return routes;
}

// The operands of the instruction are too many to write out for each type and width.
std::string multiply_function(dtype type, int columns, bool left_depth_is_inner,
                              bool right_depth_is_inner) {
  const int count = columns / 2;
  std::vector<std::string> registers;
  std::vector<std::string> constraints;
  for (int i = 0; i < count; ++i) {
    registers.push_back(fmt::format("%{}", i));
    constraints.push_back(fmt::format("\"+f\"(sums[{}])", i));
  }
  return fmt::format(
      R"(  static GX_INLINE void multiply(float (&sums)[{count}], uint64 left, uint64 right, bool add) {{
    asm volatile("{{ .reg .pred add; setp.ne.u32 add, %{add}, 0;"
        "wgmma.mma_async.sync.aligned.m64n{columns}k16.f32.{type}.{type} {{{registers}}},"
        "%{left}, %{right}, add, 1, 1, {transpose_left:d}, {transpose_right:d}; }}"
        : {constraints}
        : "l"(left), "l"(right), "r"(uint32(add)));
  }}
)",
      fmt::arg("count", count), fmt::arg("left", count), fmt::arg("right", count + 1),
      fmt::arg("add", count + 2), fmt::arg("columns", columns),
      fmt::arg("type", type == dtype::float16 ? "f16" : "bf16"),
      fmt::arg("registers", fmt::join(registers, ", ")),
      fmt::arg("constraints", fmt::join(constraints, ", ")),
      fmt::arg("transpose_left", !left_depth_is_inner),
      fmt::arg("transpose_right", !right_depth_is_inner));
}

// If L2 holds the whole right operand, going along the rows costs no rereading and writes the
// result in the longest runs. Otherwise a band and the columns in flight with it must share L2.
int band_height(const fusion::step& work, const gemm_tile& tile) {
  constexpr index_t cached_elements = index_t{6} << 20;
  constexpr int band_rows = 2048;
  return work.columns() * work.product->depth <= cached_elements
             ? 1
             : band_rows / (tile.rows * tile.cluster_rows);
}

argument_block arguments_for(const fusion::step& work, const gemm_tile& tile,
                             const epilogue_routes& routes, const partial_states& partials) {
  argument_block arguments;
  for (const gemm_operand& operand : {left_operand(work), right_operand(work)}) {
    arguments.add_tensor_map(operand.elements, map_shape(operand.elements, operand.extents,
                                                         operand.inner_axis(), box_lines));
  }
  if (const fusion::access& output = work.stores[0].to; routes.stages_output) {
    arguments.add_tensor_map(output, map_shape(output, work.extents, 1, slab_rows));
  } else {
    arguments.add_zeros(jit::tensor_map_bytes);
  }
  for (const auto& box : routes.boxes)
    arguments.add_tensor_map(box.source, map_shape(box.source, work.extents, 1, box_lines));
  if (routes.boxes.empty()) arguments.add_zeros(jit::tensor_map_bytes);
  add_fused_arguments(arguments, work);
  arguments.add(work.product->depth);
  arguments.add(band_height(work, tile));
  partials.add_to(arguments);
  arguments.add_zeros(round_up(arguments.bytes(), 64) - arguments.bytes());
  return arguments;
}

}  // namespace

bool wgmma_can_multiply(const fusion::step& work, const architecture& target) {
  // TMA's coordinates have 32 bits.
  constexpr index_t max_extent = index_t{1} << 30;
  const dtype type = work.product->left.type;
  return target.has_wgmma() && (type == dtype::float16 || type == dtype::bfloat16) &&
         work.extents.rank == 2 &&
         std::max({work.rows(), work.columns(), work.product->depth}) <= max_extent;
}

bool wgmma_can_read(const fusion::plan& whole, const gemm_operand& operand) {
  return tma_can_address(whole, operand.elements, operand.extents, operand.inner_axis());
}

std::vector<gemm_tile> wgmma_tiles() {
  const auto tile = [](int rows, int columns, double efficiency, int cluster_rows = 1) {
    return gemm_tile{.rows = rows,
                     .columns = columns,
                     .depth = 64,
                     .efficiency = efficiency,
                     .cluster_rows = cluster_rows};
  };
  return {tile(128, 256, 1.0, 2), tile(128, 192, 0.97, 2), tile(128, 128, 0.94),
          tile(64, 128, 0.62),    tile(128, 64, 0.55),     tile(64, 64, 0.42)};
}

index_t wgmma_states_per_result(const fusion::step& work, const gemm_tile& tile) {
  const index_t warps_down =
      work.is_reduced(work.row_axis()) ? divide_up(work.rows(), slab_rows) : 1;
  return warps_down * divide_up(work.columns(), tile.columns);
}

launch wgmma_launch(const fusion::plan& whole, const fusion::step& work,
                    const gemm_algorithm& algorithm, const architecture& target,
                    const partial_states& partials) {
  const gemm_tile& tile = algorithm.tile;
  const int cluster_size = tile.cluster_rows * tile.cluster_columns;
  const index_t clusters = checked_block_count(
      tile_count(work, tile.rows * tile.cluster_rows, tile.columns * tile.cluster_columns));
  const index_t resident_clusters = target.multiprocessors / cluster_size;
  const epilogue_routes routes = route_epilogue(whole, work, tile, clusters > resident_clusters);
  const int consumers = tile.rows / box_lines;
  const int staging_bytes = routes.stages_output ? consumers * 2 * box_bytes : 0;
  const int stage_bytes =
      (tile.rows + tile.columns) / box_lines * box_bytes + 16;  // with its barriers
  constexpr int max_stages = 8;
  const int stages =
      std::min((target.shared_bytes_per_block - staging_bytes) / stage_bytes, max_stages);
  launch result;
  result.shape = {.blocks = std::uint32_t(cluster_size * std::min(clusters, resident_clusters)),
                  .threads = 128 * (1 + consumers),
                  .shared_bytes = stages * stage_bytes + staging_bytes,
                  .cluster_size = cluster_size};
  result.arguments = arguments_for(work, tile, routes, partials);

  std::vector<int> box_columns;
  box_columns.reserve(routes.boxes.size());
  for (const auto& box : routes.boxes) box_columns.push_back(box.first_column);
  const bool left_depth_is_inner = left_operand(work).depth_is_inner();
  const bool right_depth_is_inner = right_operand(work).depth_is_inner();
  const std::string config = fmt::format(
      R"(  static constexpr int tile_rows = {}, tile_columns = {}, cluster_rows = {}, cluster_columns = {};
  static constexpr int stages = {};
  static constexpr bool left_depth_is_inner = {}, right_depth_is_inner = {};
  static constexpr int input_boxes = {};
  using first_boxes = {};
  using box_columns = {};
  static constexpr bool stages_output = {}, streams = {};
  static constexpr int held_slabs = {};

{})",
      tile.rows, tile.columns, tile.cluster_rows, tile.cluster_columns, stages, left_depth_is_inner,
      right_depth_is_inner, routes.boxes.size(), constants(routes.first_boxes),
      constants(box_columns), routes.stages_output, !routes.boxes.empty(), routes.held_slabs,
      multiply_function(work.product->left.type, tile.columns, left_depth_is_inner,
                        right_depth_is_inner));
  generate_kernel(result, whole, work,
                  {"gemm_wgmma",
                   {"ops/device/hopper/gemm_wgmma.cuh"},
                   config,
                   "hopper::wgmma_gemm<config, fused>",
                   {1, work.columns() % 2 == 0 ? 2 : 1}});
  return result;
}

}  // namespace gx::detail::ops
