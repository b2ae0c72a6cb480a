#include "ops/map/map.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "ops/codegen/functor.hpp"

namespace gx::detail::ops {
namespace {

constexpr std::string_view header = "ops/map/map.cuh";

bool has_transposed_input(const fusion::step& work) {
  // Below this, most of a tile's threads would idle, and the cache hides the strides anyway.
  constexpr index_t min_extent = 16;
  return std::min(work.rows(), work.columns()) >= min_extent &&
         std::any_of(work.loads.begin(), work.loads.end(), [&](const fusion::access& load) {
           return load.touches_memory() && std::abs(load.strides[work.row_axis()]) == 1 &&
                  std::abs(load.strides[work.column_axis()]) > 1;
         });
}

skeleton transposing(const fusion::step& work, launch& result) {
  int width = std::min(widest_pack(work), 8);
  while (width * width > most_elements_per_thread(work)) width /= 2;
  constexpr int warps_down = 8;
  constexpr int warps_across = 2;
  result.shape.threads = 32 * warps_down * warps_across;
  result.shape.blocks =
      checked_block_count(tile_count(work, 4 * warps_down * width, 8 * warps_across * width));
  result.summary = fmt::format("transposing, {0}x{0} elements a thread", width);
  return {"transpose",
          {header},
          fmt::format("  static constexpr int width = {}, warps_down = {}, warps_across = {};\n",
                      width, warps_down, warps_across),
          "transposing_kernel<config, fused>",
          {width, width}};
}

// Then a second pack for each thread pays, by sharing the set-up and the constants with the first.
bool is_bound_by_instructions(const fusion::step& work, int width) {
  constexpr index_t min_elements = 1 << 22;  // fewer would not repay the longer compile
  constexpr int max_instructions = 2048;
  return !is_light(work) && work.extents.size() >= min_elements &&
         2 * width * program_cost(work) <= max_instructions;
}

skeleton linear(const fusion::plan& whole, const fusion::step& work, launch& result) {
  int width = widest_pack(work);
  while (width > most_elements_per_thread(work)) width /= 2;
  int runs = 1;
  // Without packs, neighbouring threads take neighbouring elements, and several each, to keep as
  // many bytes in flight.
  if (width > 1 && !is_packable(whole, work.stores[0].to, work.column_axis(), width)) {
    runs = std::min(width, 4);
    width = 1;
  } else if (is_bound_by_instructions(work, width)) {
    runs = 2;
  }
  // Half of a triangle's blocks have nothing to do, so fewer and larger ones cost less.
  const int rows =
      work.mask ? std::clamp(most_elements_per_thread(work) / (runs * width), 1, 4) : 1;
  const index_t lines = work.batches() * divide_up(work.rows(), rows);
  result.shape.threads = 256;
  result.shape.blocks = checked_block_count(
      divide_up(lines * divide_up(work.columns(), index_t{runs} * width), result.shape.threads));
  result.summary = fmt::format("linear, {} elements a thread", rows * runs * width);
  return {"elementwise",
          {header},
          fmt::format("  static constexpr int threads = {}, rows = {}, runs = {}, width = {};\n"
                      "  static constexpr bool single_row = {};\n",
                      result.shape.threads, rows, runs, width, lines == 1),
          "linear_kernel<config, fused>",
          {1, width}};
}

}  // namespace

launch elementwise_launch(const fusion::plan& whole, const fusion::step& work) {
  launch result;
  add_fused_arguments(result.arguments, work);
  const skeleton chosen =
      has_transposed_input(work) ? transposing(work, result) : linear(whole, work, result);
  generate_kernel(result, whole, work, chosen);
  return result;
}

}  // namespace gx::detail::ops
