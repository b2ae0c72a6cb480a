// Reductions whose results meet the elements again, as in a softmax.
#include <fmt/format.h>

#include <algorithm>

#include "ops/codegen/functor.hpp"
#include "ops/crossings.hpp"
#include "ops/reduce/reduction.hpp"

namespace gx::detail::ops {
namespace {

constexpr int max_threads = 512;  // so that several blocks fit on a multiprocessor
constexpr index_t min_elements_to_tighten = 1 << 22;

struct resident_shape {
  pack_widths widths;
  int team;
  int runs;
  int threads;
  index_t teams;
  int min_blocks = 1;
  int spacing = 1;
  bool has_short_rows = false;
};

// Those that are not broadcast.
int held_inputs(const fusion::step& work) {
  return int(std::ranges::count_if(
      work.loads, [&](const fusion::access& load) { return is_whole(work, load); }));
}

resident_shape along_rows(const fusion::buffer_table& memory, const fusion::step& work,
                          const cost::machine& target) {
  constexpr int elements_per_thread = 8;
  if (const int team = roomy_team(work.kept_count(), block_threads, target);
      work.columns() <= index_t{elements_per_thread} * team &&
      most_elements_per_thread(work) >= elements_per_thread)
    return {{}, team, elements_per_thread, block_threads, work.kept_count()};
  const pack_widths widths = packs_along_rows(memory, work);
  const index_t packs = widths.packs_in(work);
  const int packs_per_thread = std::max(elements_per_thread / widths.columns, 1);
  // A team is a power of two, so a row just longer than one would leave half of it idle.
  const index_t full_team = team_for_row(packs, packs_per_thread);
  const bool is_sparse = 4 * packs < 3 * full_team * packs_per_thread && full_team > 4;
  const auto team = int(std::min<index_t>(is_sparse ? full_team / 2 : full_team, max_threads));
  // The smaller a team, the less of its time goes on combining.
  constexpr int max_runs = 4, max_instructions = 2048;
  if (const row_share tight = tightest_share(packs, 8, max_runs);
      tight.team < team && held_inputs(work) <= 1 &&
      work.extents.size() >= min_elements_to_tighten &&
      tight.runs * widths.columns * program_cost(work) <= max_instructions)
    return {widths, int(tight.team), tight.runs, std::max(int(tight.team), block_threads),
            work.kept_count()};
  return {widths, team, int(divide_up(packs, team)), std::max(team, block_threads),
          work.kept_count()};
}

// Threads that each had a column of such rows would use a small part of many sectors.
bool has_short_rows(const fusion::step& work) {
  constexpr int few = 8;
  return work.extents.size() >= min_elements_to_tighten && work.rows() >= few &&
         work.columns() < few && has_rows_shorter_than(cost::sector_bytes, work);
}

resident_shape down_columns(const fusion::buffer_table& memory, const fusion::step& work) {
  constexpr int max_elements = 32, max_shared_bytes = 32 << 10;
  int width = std::min(pack_width(memory, work), 4);
  while (width > 1 && block_threads * width * state_bytes(work) > max_shared_bytes) width /= 2;
  const int bytes_in_registers = std::max(fusion::max_alignment / widest_pack(work), 4);
  const bool is_narrow = bytes_in_registers == 4;
  int across = (is_narrow ? 32 : 16) / width;
  // Each line has its results to work out, so a thread should have many elements of it.
  const int most = (is_narrow && held_inputs(work) <= 1 ? 2 : 1) * most_elements_per_thread(work);
  int team = power_of_two(divide_up(work.rows() * width, std::clamp(most, width, max_elements)),
                          (state_bytes(work) <= 64 ? max_threads : block_threads) / across);
  const bool is_short = has_short_rows(work);
  if (is_short) {
    across = power_of_two(work.columns() / width, across);
    team = std::max({team, 2, power_of_two(work.rows() / 8, std::min(32 / across, 8))});
  }
  auto runs = int(divide_up(work.rows(), team));
  // Few classes of length, so that few kernels are compiled.
  if (work.extents.size() < min_elements_to_tighten && runs > 4)
    runs = round_up(runs, runs > 8 ? 4 : 2);
  const int threads = std::max(team * across, block_threads);
  // Other blocks should keep the memory busy while one combines, if the registers allow it.
  const bool holds_little = held_inputs(work) * runs * width * bytes_in_registers <= 128;
  return {.widths = {1, width},
          .team = team,
          .runs = runs,
          .threads = threads,
          .teams = is_short ? work.batches() * across : work.kept_count() / width,
          .min_blocks = holds_little ? divide_up(3 * block_threads, threads) : 1,
          .spacing = is_short ? across : threads / team,
          .has_short_rows = is_short};
}

command resident_command(const fusion::buffer_table& memory, const fusion::step& work,
                         const resident_shape& chosen) {
  const bool is_along_rows = work.is_reduced(work.column_axis());
  const int lines_in_warp =
      is_along_rows ? 1 : std::min(chosen.spacing, 32) * chosen.widths.columns;
  command result{
      .shape = {checked_block_count(divide_up(chosen.teams, chosen.threads / chosen.team)),
                chosen.threads, chosen.threads / 32 * lines_in_warp * state_bytes(work)},
      .summary =
          fmt::format("{} on chip, teams of {}", is_along_rows ? "rows" : "columns", chosen.team)};
  add_fused_arguments(result.arguments, work);
  generate_kernel(
      result, memory, work,
      {"rows",
       {"ops/reduce/resident.cuh"},
       fmt::format(
           "  static constexpr int threads = {}, min_blocks = {}, team = {}, spacing = {};\n"
           "  static constexpr int width = {}, runs = {}, phases = {}, state_bytes = {};\n"
           "  static constexpr bool has_short_rows = {};\n",
           chosen.threads, chosen.min_blocks, chosen.team, chosen.spacing, chosen.widths.columns,
           chosen.runs, rounds_of(work), state_bytes(work), chosen.has_short_rows),
       "resident_reduction<config, fused>",
       chosen.widths,
       {},
       can_share_a_launch});
  return result;
}

}  // namespace

candidate resident_reduction(const request& wanted) {
  const fusion::step& work = wanted.work();
  const bool is_along_rows = work.is_reduced(work.column_axis());
  const resident_shape chosen = is_along_rows ? along_rows(wanted.memory, work, wanted.target)
                                              : down_columns(wanted.memory, work);
  cost::demand asked = wanted.demand();
  // Down the columns, a block's members complete each other's sectors while the cache has them.
  add_crossings(asked, work, work.row_axis(), is_along_rows ? 32 / std::min(chosen.team, 32) : 4);
  return {time_for(asked, wanted.target),
          [&work, chosen](emitter& out) { out.add(resident_command(out.memory, work, chosen)); }};
}

}  // namespace gx::detail::ops
