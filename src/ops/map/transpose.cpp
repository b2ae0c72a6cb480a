// Maps in which some input is contiguous along the rows.
#include <fmt/format.h>

#include <algorithm>

#include "ops/crossings.hpp"
#include "ops/map/map.hpp"

namespace gx::detail::ops {
namespace {

constexpr std::string_view header = "ops/map/transpose.cuh";
constexpr int warps_down = 8;
constexpr int warps_across = 2;

// Of the square that a thread takes.
int square_width(const fusion::step& work) {
  int width = std::min(widest_pack(work), 8);
  while (width * width > most_elements_per_thread(work)) width /= 2;
  return width;
}

bool moves_in_packs(const fusion::buffer_table& memory, const fusion::step& work, int width) {
  return is_packable(memory, work.stores[0].to, work.column_axis(), width) &&
         std::all_of(work.loads.begin(), work.loads.end(), [&](const fusion::access& load) {
           return !is_transposed(work, load) || is_packable(memory, load, work.row_axis(), width);
         });
}

candidate in_squares(const request& wanted, int width) {
  const fusion::step& work = wanted.work();
  constexpr int threads = 32 * warps_down * warps_across;
  const int tile_rows = 4 * warps_down * width;
  const int tile_columns = 8 * warps_across * width;
  cost::demand asked = wanted.demand();
  add_short_runs(asked, work);
  asked = in_tiles(asked, wanted.target, tile_count(work, tile_rows, tile_columns), threads,
                   width > 2 ? threads : 2048);  // Large squares leave registers for one block.
  // Without packs, each access takes a part of many sectors.
  if (!moves_in_packs(wanted.memory, work, width)) asked.cached_bytes += 1.5 * asked.memory_bytes;
  return {
      time_for(asked, wanted.target), [=, &work](emitter& out) {
        command result{
            .shape = {checked_block_count(tile_count(work, tile_rows, tile_columns)), threads},
            .summary = fmt::format("transposing, {0}x{0} elements a thread", width)};
        add_fused_arguments(result.arguments, work);
        generate_kernel(
            result, out.memory, work,
            {"transpose",
             {header},
             fmt::format("  static constexpr int width = {}, warps_down = {}, warps_across = {};\n",
                         width, warps_down, warps_across),
             "transposing_kernel<config, fused>",
             {width, width}});
        out.add(std::move(result));
      }};
}

}  // namespace

std::optional<candidate> transposing_map(const request& wanted) {
  const fusion::step& work = wanted.work();
  if (std::none_of(work.loads.begin(), work.loads.end(),
                   [&](const fusion::access& load) { return is_transposed(work, load); }))
    return std::nullopt;
  const int width = square_width(work);
  const bool is_packed = moves_in_packs(wanted.memory, work, width);
  const bool has_whole_squares =
      is_packed && work.rows() % width == 0 && work.columns() % width == 0;
  cost::demand asked = wanted.demand();
  add_short_runs(asked, work);
  // Many small matrices would leave most of a tile empty. A warp then has several rows of squares,
  // and so reads whole sectors.
  if (has_whole_squares && work.batches() > 1 && work.columns() <= index_t{8} * width)
    return candidate{time_for(asked, wanted.target), [&work, width](emitter& out) {
                       out.add(linear_command(out.memory, work, width, 1, {width, width}));
                     }};
  return in_squares(wanted, width);
}

}  // namespace gx::detail::ops
