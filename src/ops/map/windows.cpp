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
  bool has_shifted_batches = false;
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
                 const fusion::access& load, int width) {
  window found;
  for (std::size_t i = 0; i < work.loads.size() && has_own_lines(work, load, width); ++i) {
    const auto shift = shift_between(work.loads[i], load);
    const auto phase = relative_phase(memory, work, work.stores[0].to, work.loads[i], width);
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

std::optional<windows_shape> shape_of(const fusion::buffer_table& memory,
                                      const fusion::step& work) {
  const int width = common_width(work);
  const std::optional<pack_widths> skewed = skewed_packs(memory, work, width);
  if (!skewed) return std::nullopt;
  windows_shape chosen{*skewed};
  bool is_misaligned = false;
  bool shares = false;
  for (const fusion::access& load : work.loads) {
    const window& own = chosen.windows.emplace_back(window_of(memory, work, load, width));
    is_misaligned |= own.phase != 0;
    shares |= own.down != 0 || own.right != 0;
    if (load.touches_memory() && std::abs(load.strides[work.column_axis()]) > 1)
      return std::nullopt;
  }
  if (!shares && !(is_misaligned && width == widest_pack(work))) return std::nullopt;

  constexpr int max_words = 512;  // that a thread loads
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
  chosen.has_shifted_batches = work.extents.rank > 2 && has_shifts_along(work, work.row_axis() - 1);
  return chosen;
}

command windows_command(const fusion::buffer_table& memory, const fusion::step& work,
                        const windows_shape& chosen) {
  const index_t lines = work.batches() * divide_up(work.rows(), chosen.rows);
  command result{
      .shape = {checked_block_count(divide_up(lines, threads / chosen.across) *
                                    divide_up(chosen.widths.packs_in(work), chosen.across)),
                threads},
      .summary =
          fmt::format("shifted windows, {} loads for {}x{} elements",
                      distinct_packs(chosen, chosen.rows), chosen.rows, chosen.widths.columns)};
  std::vector<std::string> windows;
  windows.reserve(chosen.windows.size());
  for (const auto& [leader, down, phase, right] : chosen.windows)
    windows.push_back(fmt::format("window<{}, {}, {}, {}>", leader, down, phase, right));
  add_fused_arguments(result.arguments, work);
  generate_kernel(
      result, memory, work,
      {"windows",
       {"ops/map/windows.cuh"},
       fmt::format(
           "  static constexpr int threads = {}, across = {}, rows = {}, width = {};\n"
           "  static constexpr bool has_shifted_batches = {};\n  using windows = tuple<{}>;\n",
           threads, chosen.across, chosen.rows, chosen.widths.columns, chosen.has_shifted_batches,
           fmt::join(windows, ", ")),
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
