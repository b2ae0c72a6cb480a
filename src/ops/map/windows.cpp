// Maps whose loads are shifted against each other or against the stores.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <range/v3/algorithm/minmax.hpp>

#include <algorithm>
#include <set>

#include "fusion/plan/axes.hpp"
#include "ir/shifts.hpp"
#include "ops/codegen/functor.hpp"
#include "ops/map/map.hpp"

namespace gx::detail::ops {
namespace {

constexpr int threads = 256;

// As in windows.cuh.
struct window {
  int leader = -1;
  index_t down = 0;
  int phase = 0;
  index_t right = 0;
};

struct windows_shape {
  pack_widths widths;
  std::vector<window> windows;
  int rows = 1;
  int across = threads;
  int min_blocks = 2;
  bool has_shifted_batches = false;
  bool deals_results = false;
};

std::optional<per_axis> shift_between(const fusion::access& from, const fusion::access& to) {
  if (!from.touches_memory() || !to.touches_memory() || from.buffer != to.buffer ||
      from.strides != to.strides)
    return std::nullopt;
  return ir::small_shift(to.offset - from.offset, from.strides);
}

bool has_shifts_along(const fusion::step& work, int axis) {
  for (const fusion::access& from : work.loads) {
    for (const fusion::access& to : work.loads) {
      if (const auto shift = shift_between(from, to); shift && (*shift)[axis] != 0) return true;
    }
  }
  return false;
}

// Whether every line of the step has a line of its own in it, with a pack to spare in between.
bool has_own_lines(const fusion::step& work, const fusion::access& elements, int width) {
  for (int axis = 0; axis < work.column_axis(); ++axis) {
    if (work.extents[axis] > 1 && elements.strides[axis] < index_t{2} * width) return false;
  }
  return elements.touches_memory() && elements.strides[work.column_axis()] == 1;
}

// The widest pack for which the shifts are the same in every line.
int common_width(const fusion::step& work) {
  int width = std::min(widest_pack(work), 8);
  for_each_access(work, [&](const fusion::access& elements) {
    for (int axis = 0; axis < work.column_axis() && has_own_lines(work, elements, 1); ++axis) {
      while (elements.strides[axis] % width != 0) width /= 2;
    }
  });
  return width;
}

// A window's leader is the leftmost of those that lie in its own batch.
window window_of(const fusion::buffer_table& memory, const fusion::step& work,
                 const fusion::access& load, const pack_widths& widths) {
  const int width = widths.columns;
  window found;
  for (std::size_t i = 0; i < work.loads.size() && has_own_lines(work, load, width); ++i) {
    const auto shift = shift_between(work.loads[i], load);
    const auto phase = relative_phase(memory, work, *widths.skewed_by, work.loads[i], width);
    if (!shift || !phase ||
        std::count(shift->begin(), shift->begin() + work.row_axis(), 0) < work.row_axis())
      continue;
    const index_t right = (*shift)[work.column_axis()];
    if (right >= 0 && (found.leader < 0 || right > found.right))
      found = {int(i), (*shift)[work.row_axis()], *phase, right};
  }
  return found;
}

// That a thread loads for so many rows.
int distinct_packs(const windows_shape& chosen, int rows) {
  std::set<std::array<index_t, 3>> packs;
  int others = 0;
  const int width = chosen.widths.columns;
  for (const auto& [leader, down, phase, right] : chosen.windows) {
    others += int(leader < 0);
    for (int i = 0; leader >= 0 && i < rows * width; ++i)
      packs.insert({leader, down + i / width, (phase + right + i % width) / width});
  }
  return int(packs.size()) + others;
}

// The widest that wastes little at the end of a row.
int threads_across(const fusion::step& work, index_t packs) {
  if (work.batches() * work.rows() < 8) return threads;
  int across = has_shifts_along(work, work.row_axis()) ? 32 : threads;
  while (across > 4 && 8 * round_up(packs, across) > 9 * packs) across /= 2;
  return across;
}

// Packs that suit most of the loads, whatever the stores.
std::optional<pack_widths> packs_of_loads(const fusion::buffer_table& memory, fusion::step work) {
  const int widest = widest_pack(work);
  work.stores.clear();
  int width = std::min(common_width(work), widest);
  while (width > 1 && !skewed_packs(memory, work, width)) width /= 2;
  std::optional<pack_widths> widths = skewed_packs(memory, work, width);
  const auto in_phase_with = [&](const fusion::access& lead) {
    return std::ranges::count_if(work.loads, [&](const fusion::access& load) {
      return has_own_lines(work, lead, width) &&
             relative_phase(memory, work, lead, load, width) == 0;
    });
  };
  if (!widths) return std::nullopt;
  widths->skewed_by = std::ranges::max(work.loads, {}, in_phase_with);
  return in_phase_with(*widths->skewed_by) > 2 ? widths : std::nullopt;
}

// A stencil has many loads for each store, so those should have the better packs.
bool should_deal(const fusion::buffer_table& memory, const fusion::step& work,
                 const pack_widths& of_loads, int common) {
  constexpr std::size_t many_loads = 16;
  const fusion::access& to = work.stores[0].to;
  const int width = of_loads.columns;
  const int across = threads_across(work, of_loads.packs_in(work));
  if (across < width || across * size_of(to.type) < cost::sector_bytes) return false;
  return width > common || (width > 1 && work.loads.size() >= many_loads &&
                            relative_phase(memory, work, *of_loads.skewed_by, to, width) != 0);
}

std::optional<windows_shape> shape_of(const fusion::buffer_table& memory,
                                      const fusion::step& work) {
  std::optional<pack_widths> skewed = skewed_packs(memory, work, common_width(work));
  const std::optional<pack_widths> of_loads = packs_of_loads(memory, work);
  const bool deals_results =
      of_loads && should_deal(memory, work, *of_loads, skewed ? skewed->columns : 1);
  if (deals_results) skewed = of_loads;
  if (!skewed) return std::nullopt;
  const int width = skewed->columns;
  windows_shape chosen{.widths = *skewed, .deals_results = deals_results};
  bool is_misaligned = false;
  bool shares = false;
  for (const fusion::access& load : work.loads) {
    const window& own = chosen.windows.emplace_back(window_of(memory, work, load, *skewed));
    is_misaligned |= own.phase != 0;
    shares |= own.down != 0 || own.right != 0;
    if (load.touches_memory() && std::abs(load.strides[work.column_axis()]) > 1)
      return std::nullopt;
  }
  if (!shares && !(is_misaligned && width == widest_pack(work))) return std::nullopt;
  chosen.widths.may_shift = !shares;  // A stencil's corners would have too much code.

  constexpr int max_words = 352;  // that a thread loads
  const int words_in_pack = std::max(4 * width / widest_pack(work), 1);
  // The further the windows reach, the more rows it takes to share them.
  const auto [top, bottom] = ranges::minmax(chosen.windows, {}, &window::down);
  const index_t reach = bottom.down - top.down;
  const int most_rows = (reach > 4 ? 32 : reach > 0 || words_in_pack < 4 ? 16 : 4) / words_in_pack;
  // Rows that are left over take the corners' slower way.
  const auto suits = [&](int rows) {
    return rows <= std::min(most_rows, 8) &&
           (work.rows() % rows == 0 || index_t{6} * rows <= work.rows()) &&
           distinct_packs(chosen, rows) * words_in_pack <= max_words &&
           rows * width * program_cost(work) <= 2048;
  };
  while (suits(2 * chosen.rows)) chosen.rows *= 2;
  if (chosen.rows * words_in_pack < 4) return std::nullopt;
  chosen.across = threads_across(work, chosen.widths.packs_in(work));
  // A limit on the registers keeps the compiler from starting all the loads at once. Few loads
  // need no tighter one, and many would spill.
  const int words = distinct_packs(chosen, chosen.rows) * words_in_pack;
  chosen.min_blocks = words > 48 && words <= 96 ? 3 : 2;
  // Such narrow blocks would use only a part of each line of the cache.
  if (!deals_results && chosen.across < 32) chosen.across = 0;
  chosen.has_shifted_batches = work.extents.rank > 2 && has_shifts_along(work, work.row_axis() - 1);
  return chosen;
}

command windows_command(const fusion::buffer_table& memory, const fusion::step& work,
                        const windows_shape& chosen) {
  const index_t lines = work.batches() * divide_up(work.rows(), chosen.rows);
  const index_t packs = chosen.widths.packs_in(work);
  const index_t blocks = chosen.across == 0 ? divide_up(lines * packs, threads)
                                            : divide_up(lines, threads / chosen.across) *
                                                  divide_up(packs, chosen.across);
  command result{.shape = {checked_block_count(blocks), threads,
                           chosen.deals_results ? threads * fusion::max_alignment : 0},
                 .summary = fmt::format("shifted windows, {} loads for {}x{} elements",
                                        distinct_packs(chosen, chosen.rows), chosen.rows,
                                        chosen.widths.columns)};
  std::vector<std::string> windows;
  windows.reserve(chosen.windows.size());
  for (const auto& [leader, down, phase, right] : chosen.windows)
    windows.push_back(fmt::format("window<{}, {}, {}, {}>", leader, down, phase, right));
  add_fused_arguments(result.arguments, work);
  generate_kernel(
      result, memory, work,
      {"windows",
       {"ops/map/windows.cuh"},
       fmt::format("  static constexpr int threads = {}, across = {}, rows = {}, width = {}, "
                   "min_blocks = {};\n"
                   "  static constexpr bool has_shifted_batches = {}, deals_results = {};\n  using "
                   "windows = tuple<{}>;\n",
                   threads, chosen.across, chosen.rows, chosen.widths.columns, chosen.min_blocks,
                   chosen.has_shifted_batches, chosen.deals_results, fmt::join(windows, ", ")),
       "windows_kernel<config, fused>",
       chosen.widths});
  return result;
}

}  // namespace

std::optional<candidate> shifted_windows(const request& wanted) {
  // The shifts are compiled in, and the corners take a few rounds of their own.
  constexpr index_t min_elements = 1 << 21;
  if (wanted.work().extents.size() < min_elements || wanted.work().is_indexed())
    return std::nullopt;
  // Registers share along the outer of two shifted axes, whose neighbours would miss the cache.
  fusion::step work = wanted.work();
  const int outer = work.row_axis() - 1;
  if (outer >= 0 &&
      (work.rows() < 12 || (has_shifts_along(work, outer) && work.extents[outer] >= 24)))
    swap_axes(work, outer, work.row_axis());
  const std::optional<windows_shape> chosen = shape_of(wanted.memory, work);
  if (!chosen) return std::nullopt;
  return candidate{time_for(wanted.demand(), wanted.target), [work, chosen](emitter& out) {
                     out.add(windows_command(out.memory, work, *chosen));
                   }};
}

}  // namespace gx::detail::ops
