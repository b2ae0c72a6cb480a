// The family for steps that only store what their program computes.
#include <fmt/format.h>

#include <algorithm>

#include "ops/codegen/functor.hpp"
#include "ops/families.hpp"
#include "ops/map/windows.hpp"
#include "ops/short_rows/short_rows.hpp"

namespace gx::detail::ops {
namespace {

constexpr std::string_view header = "ops/map/map.cuh";

constexpr int warps_down = 8;
constexpr int warps_across = 2;

bool is_transposed(const fusion::step& work, const fusion::access& load) {
  return load.touches_memory() && std::abs(load.strides[work.row_axis()]) == 1 &&
         std::abs(load.strides[work.column_axis()]) > 1;
}

// Of the square that a thread of the transposing kernel takes.
int square_width(const fusion::step& work) {
  int width = std::min(widest_pack(work), 8);
  while (width * width > most_elements_per_thread(work)) width /= 2;
  return width;
}

// Threads past the edges of a tile load nothing.
cost::demand transposing_demand(const request& wanted) {
  constexpr double threads_on_a_multiprocessor = 2048;
  const fusion::step& work = wanted.work();
  const int width = square_width(work);
  const index_t tiles = tile_count(work, 4 * warps_down * width, 8 * warps_across * width);
  cost::demand asked = wanted.demand();
  const double threads = double(tiles) * 32 * warps_down * warps_across;
  asked.bytes_in_flight *=
      std::min(1.0, threads_on_a_multiprocessor * wanted.target.multiprocessors / threads);
  return asked;
}

// A warp reads a transposed input across many sectors, unless rows are so short that it has
// several.
cost::demand linear_demand(const request& wanted) {
  const fusion::step& work = wanted.work();
  cost::demand asked = wanted.demand();
  for (const fusion::access& load : work.loads) {
    if (!is_transposed(work, load)) continue;
    const index_t waste = std::min({work.columns() / 8, std::abs(load.strides[work.column_axis()]),
                                    index_t{32} / size_of(load.type)});
    const double extra = bytes_of(load, work.extents) * double(std::max<index_t>(waste - 1, 0));
    asked.cached_bytes += extra;
    asked.bytes_in_flight += extra;
  }
  return asked;
}

skeleton transposing(const fusion::buffer_table& /*memory*/, const fusion::step& work,
                     command& result) {
  const int width = square_width(work);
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

bool gathers_within_rows(const fusion::step& work) {
  return std::any_of(work.loads.begin(), work.loads.end(), [&](const fusion::access& load) {
    return load.is_address && load.strides[work.column_axis()] == 0 &&
           load.strides[work.row_axis()] != 0;
  });
}

skeleton in_patches(const fusion::step& work, command& result, int rows, int runs,
                    const pack_widths& widths) {
  const int width = widths.columns;
  const index_t lines = work.batches() * divide_up(work.rows(), rows);
  const index_t threads = lines * divide_up<index_t>(widths.packs_in(work), runs);
  // A large block takes more of a row that it gathers from, which its cache then serves again.
  result.shape.threads = gathers_within_rows(work) && threads >= (1 << 18) &&
                                 runs * rows * width <= 16 && is_light(work)
                             ? KNOB("GT", 1024)
                             : 256;
  result.shape.blocks = checked_block_count(divide_up(threads, result.shape.threads));
  result.summary = fmt::format("linear, {} elements a thread", rows * runs * width);
  return {"elementwise",
          {header},
          fmt::format("  static constexpr int threads = {}, rows = {}, runs = {}, width = {};\n"
                      "  static constexpr bool single_row = {};\n",
                      result.shape.threads, rows, runs, width, lines == 1),
          "linear_kernel<config, fused>",
          widths};
}

skeleton linear(const fusion::buffer_table& memory, const fusion::step& work, command& result) {
  int width = widest_pack(work);
  while (width > most_elements_per_thread(work)) width /= 2;
  pack_widths widths{1, width};
  int runs = 1;
  const bool skips = std::any_of(work.loads.begin(), work.loads.end(), [&](const auto& load) {
    return load.touches_memory() && std::abs(load.strides[work.column_axis()]) > 1 &&
           !is_transposed(work, load);
  });
  const bool is_aligned = is_packable(memory, work.stores[0].to, work.column_axis(), width);
  if (!is_aligned && !skips) widths = skewed_packs(memory, work, width).value_or(widths);
  if (width > 1 && (skips || !(is_aligned || widths.skewed_by))) {
    // Without packs, neighbouring threads take neighbouring elements, and several each, to keep as
    // many bytes in flight.
    runs = std::min(width, 8);
    widths = {};
  } else if (is_bound_by_instructions(work, width)) {
    runs = 2;
  }
  const int room = std::max(most_elements_per_thread(work) / (runs * widths.columns), 1);
  int rows = 1;
  // Half of a triangle's blocks have nothing to do, so fewer and larger ones cost less.
  if (work.mask) rows = std::min(room, 4);
  // A gather waits for its index and then for its element, so it needs more of them in flight.
  if (work.is_indexed() && !work.mask && work.extents.size() >= (1 << 20)) {
    const int more = std::min(room, KNOB("GM", 4));
    (work.rows() >= 16 && !widths.skewed_by ? rows : runs) *= more;
  }
  return in_patches(work, result, rows, runs, widths);
}

// For transposing many small matrices, which would leave most of a tile empty.
skeleton linear_squares(const fusion::buffer_table& /*memory*/, const fusion::step& work,
                        command& result) {
  const int width = square_width(work);
  return in_patches(work, result, width, 1, {width, width});
}

}  // namespace

candidates offer(const fusion::map_term& /*kind*/, const request& wanted) {
  const fusion::step& work = wanted.work();
  const auto candidate_for = [&](const cost::demand& asked, auto skeleton_of) {
    return candidate{time_for(asked, wanted.target), [&work, skeleton_of](emitter& out) {
                       command result;
                       add_fused_arguments(result.arguments, work);
                       generate_kernel(result, out.memory, work,
                                       skeleton_of(out.memory, work, result));
                       out.add(std::move(result));
                     }};
  };
  candidates found{candidate_for(linear_demand(wanted), linear)};
  if (std::any_of(work.loads.begin(), work.loads.end(),
                  [&](const fusion::access& load) { return is_transposed(work, load); })) {
    // A warp then has several rows of squares, and so reads whole sectors.
    if (work.batches() > 1 && work.columns() <= index_t{8} * square_width(work))
      found.push_back(candidate_for(wanted.demand(), linear_squares));
    found.push_back(candidate_for(transposing_demand(wanted), transposing));
  }
  if (const std::optional<candidate> sharing = shifted_windows(wanted))
    found.insert(found.begin(), *sharing);
  if (const std::optional<candidate> in_one_thread = short_rows(wanted))
    found.insert(found.begin(), *in_one_thread);
  return found;
}

}  // namespace gx::detail::ops
