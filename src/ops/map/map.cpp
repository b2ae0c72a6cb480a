// The family for steps that only store what their program computes.
#include "ops/map/map.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "fusion/plan/axes.hpp"
#include "ops/crossings.hpp"
#include "ops/families.hpp"
#include "ops/short_rows/short_rows.hpp"

namespace gx::detail::ops {
namespace {

constexpr std::string_view header = "ops/map/map.cuh";

constexpr index_t min_elements_to_specialise = 1 << 18;

// Rows that are short and do not consist of packs move an element at a time.
bool is_spread(const fusion::step& work) {
  const int width = widest_pack(work);
  return work.extents.size() >= min_elements_to_specialise && !work.mask &&
         work.columns() < index_t{6} * width && work.columns() % width != 0;
}

// Those that packs would spare, for each element.
double instructions_for_single_elements(const fusion::step& work) {
  constexpr double for_an_access = 6;
  double instructions = 0;
  for_each_access(work, [&](const fusion::access& elements) {
    if (!elements.touches_memory()) return;
    if (is_spread(work)) instructions += for_an_access;
    // The nearest cache serves one line in the time of an instruction for each of its bytes.
    const index_t step = std::abs(elements.strides[work.column_axis()]);
    if (step > 1 && work.columns() >= 32 &&
        8 * bytes_of(elements, work.extents) < double(work.extents.size()))
      instructions += double(std::min<index_t>(step * size_of(elements.type), 128));
  });
  return instructions;
}

// A warp reads a transposed input across many sectors, unless rows are so short that it has
// several.
cost::demand linear_demand(const request& wanted) {
  const fusion::step& work = wanted.work();
  cost::demand asked = wanted.demand();
  add_short_runs(asked, work);
  asked.instructions +=
      instructions_for_single_elements(work) * double(work.extents.size()) / asked.blocks;
  // A block then has whole matrices, and uses all of each sector that it reads.
  const index_t matrix = work.rows() * work.columns();
  const bool is_within_a_block = matrix <= 256 && is_spread(work);
  for (const fusion::access& load : work.loads) {
    if (!is_transposed(work, load) ||
        (is_within_a_block && !load.is_address &&
         std::abs(load.strides[work.column_axis()]) <= 2 * work.rows()))
      continue;
    const index_t size =
        std::abs(load.strides[work.row_axis()]) * (load.is_address ? 1 : size_of(load.type));
    const index_t step = load.is_address ? 32 : std::abs(load.strides[work.column_axis()]);
    const index_t waste = std::min({work.columns() / 2, step, 32 / size});
    const double bytes =
        load.is_address ? double(work.extents.size() * size) : bytes_of(load, work.extents);
    const double extra = 2 * bytes * double(std::max<index_t>(waste - 1, 0));
    asked.cached_bytes += extra;
    asked.bytes_in_flight += extra;
  }
  return asked;
}

// Then a second pack for each thread pays, by sharing the set-up and the constants with the first.
bool is_bound_by_instructions(const fusion::step& work, int width) {
  constexpr index_t min_elements = 1 << 22;  // fewer would not repay the longer compile
  constexpr int max_instructions = 2048;
  // Small elements leave time for fewer instructions.
  constexpr int max_cost_if_small = 12;
  const bool is_heavy = !is_light(work) || (width >= 8 && work.loads.size() <= 3 &&
                                            program_cost(work) > max_cost_if_small);
  return is_heavy && work.extents.size() >= min_elements &&
         2 * width * program_cost(work) <= max_instructions;
}

// The widest operand sets the width of a pack, even if it is a small one that stays in the cache.
bool asks_for_little(const fusion::step& work, int width) {
  double bytes = 0;
  for (const fusion::access& load : work.loads)
    bytes += load.touches_memory() ? bytes_of(load, work.extents) : 0;
  const double for_a_thread = width * bytes / double(work.extents.size());
  return for_a_thread >= 2 && for_a_thread < 12 && !work.is_indexed() && work.columns() >= 1 << 8;
}

bool gathers_within_rows(const fusion::step& work) {
  return std::any_of(work.loads.begin(), work.loads.end(), [&](const fusion::access& load) {
    return load.is_address && load.strides[work.column_axis()] == 0 &&
           load.strides[work.row_axis()] != 0;
  });
}

// Along the outermost axis that is long enough, or else the longest.
command spread_command(const fusion::buffer_table& memory, fusion::step work) {
  constexpr int threads = 256;
  const auto most = int(std::bit_floor(unsigned(std::min(most_elements_per_thread(work), 8))));
  const auto* const first = work.extents.extents.begin();
  const auto axis =
      int(std::max_element(first, first + work.column_axis(),
                           [&](index_t a, index_t b) {
                             return std::min<index_t>(a, 8 * most) < std::min<index_t>(b, 8 * most);
                           }) -
          first);
  index_t beside = 1;
  for (int inner = axis; inner < work.row_axis(); ++inner) {
    swap_axes(work, inner, inner + 1);
    beside *= work.extents[inner];
  }
  const int rows = power_of_two(work.rows(), most);
  command result{
      .shape = {checked_block_count(divide_up(
                    work.batches() * divide_up(work.rows(), rows) * work.columns(), threads)),
                threads},
      .summary = fmt::format("spread, {} elements a thread", rows)};
  add_fused_arguments(result.arguments, work);
  result.arguments.add(beside);
  generate_kernel(result, memory, work,
                  {"elementwise",
                   {header},
                   fmt::format("  static constexpr int threads = {}, rows = {};\n", threads, rows),
                   "spread_kernel<config, fused>",
                   {},
                   {},
                   can_share_a_launch});
  return result;
}

command plain_command(const emitter& out, const fusion::step& work) {
  const fusion::buffer_table& memory = out.memory;
  const bool is_large = work.extents.size() >= min_elements_to_specialise && !work.mask;
  int width = widest_pack(work);
  while (width > most_elements_per_thread(work)) width /= 2;
  pack_widths widths{.columns = width, .may_shift = true};
  int runs = 1;
  const bool skips = std::any_of(work.loads.begin(), work.loads.end(), [&](const auto& load) {
    return load.touches_memory() && std::abs(load.strides[work.column_axis()]) > 1 &&
           !is_transposed(work, load);
  });
  const bool has_short_rows = is_large && work.columns() < index_t{32} * width;
  const bool is_aligned = is_packable(memory, work.stores[0].to, work.column_axis(), width) &&
                          !(has_short_rows && work.columns() % width != 0);
  if (!is_aligned && !skips) widths = skewed_packs(memory, work, width).value_or(widths);
  if (width > 1 && (skips || !(is_aligned || widths.skewed_by))) {
    if (has_short_rows) return spread_command(memory, work);
    // Without packs, neighbouring threads take neighbouring elements, and several each, to keep as
    // many bytes in flight.
    runs = std::min(width, 8);
    widths = {};
  } else if (is_bound_by_instructions(work, width) || (is_large && asks_for_little(work, width))) {
    runs = 2;
  }
  const int room = std::clamp(most_elements_per_thread(work) / (runs * widths.columns), 1, 4);
  // Half of a triangle's blocks have nothing to do, so fewer and larger ones cost less.
  int rows = work.mask ? room : 1;
  // A gather waits for its index and then for its element, so it needs more of them in flight.
  if (is_large && work.is_indexed()) {
    const bool keeps_to_its_row = gathers_within_rows(work) && !has_short_rows;
    (work.rows() >= 16 && !widths.skewed_by && !keeps_to_its_row ? rows : runs) *=
        keeps_to_its_row ? std::min(room, 2) : room;
  }
  const auto fits_with = [&](int factor) {
    return work.extents.size() <=
           index_t{256} * out.preferred_blocks * factor * rows * runs * widths.columns;
  };
  if (!fits_with(1) && fits_with(room)) (work.rows() > 1 ? rows : runs) *= room;
  return linear_command(memory, work, rows, runs, widths);
}

}  // namespace

bool is_transposed(const fusion::step& work, const fusion::access& load) {
  return work.crosses_along(load, work.row_axis());
}

cost::demand in_tiles(cost::demand asked, const cost::machine& target, index_t tiles, int threads,
                      double threads_on_a_multiprocessor) {
  asked.bytes_in_flight *= std::min(
      1.0, threads_on_a_multiprocessor * target.multiprocessors / (double(tiles) * threads));
  return asked;
}

command linear_command(const fusion::buffer_table& memory, const fusion::step& work, int rows,
                       int runs, const pack_widths& widths) {
  const index_t lines = work.batches() * divide_up(work.rows(), rows);
  const index_t threads = lines * divide_up<index_t>(widths.packs_in(work), runs);
  // A large block takes more of a row that it gathers from, which its cache then serves again.
  const int block =
      gathers_within_rows(work) && threads >= (1 << 18) && work.columns() > 1024 && is_light(work)
          ? 1024
          : 256;
  command result{
      .shape = {checked_block_count(divide_up(threads, block)), block},
      .summary = fmt::format("linear, {} elements a thread", rows * runs * widths.columns)};
  add_fused_arguments(result.arguments, work);
  generate_kernel(
      result, memory, work,
      {"elementwise",
       {header},
       fmt::format("  static constexpr int threads = {}, rows = {}, runs = {}, width = {};\n"
                   "  static constexpr bool single_row = {};\n",
                   block, rows, runs, widths.columns, lines == 1),
       "linear_kernel<config, fused>",
       widths,
       {},
       can_share_a_launch});
  return result;
}

// Of candidates that take equally long, the first is chosen.
candidates offer(const fusion::map_term& /*kind*/, const request& wanted) {
  const fusion::step& work = wanted.work();
  const candidate plain{time_for(linear_demand(wanted), wanted.target),
                        [&work](emitter& out) { out.add(plain_command(out, work)); }};
  candidates found;
  for (const auto& each : {short_rows(wanted), shifted_windows(wanted), std::optional(plain),
                           transposing_map(wanted), dealt_map(wanted), after_tidying(wanted)}) {
    if (each) found.push_back(*each);
  }
  return found;
}

}  // namespace gx::detail::ops
