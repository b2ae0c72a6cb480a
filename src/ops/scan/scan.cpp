// The family for running sums.
#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "fusion/plan/axes.hpp"
#include "ops/codegen/functor.hpp"
#include "ops/crossings.hpp"
#include "ops/families.hpp"
#include "ops/reduce/reduction.hpp"
#include "ops/short_rows/short_rows.hpp"

namespace gx::detail::ops {
namespace {

// As in scan.cuh.
struct scan_shape {
  fusion::step work;
  bool goes_down;
  pack_widths widths;
  int runs;
  int most_runs;  // for a chain, whose blocks hold their tiles while they wait
  index_t packs;  // along a line
  index_t teams;  // one for each line, or for each pack of lines
  int spacing = 1;
  int team = 1;
  bool is_chained = false;
  index_t segment = 0;  // in tiles, if the lines are cut into segments

  dtype sum_type() const { return compute_type(work.stores[0].to.type); }
  int bytes_in_sums() const { return size_of(sum_type()) * (goes_down ? widths.columns : 1); }
  index_t tiles() const { return divide_up(packs, index_t{team} * runs); }
  index_t chains() const { return divide_up(teams, block_threads / team); }
  index_t rounds() const { return is_chained ? 1 : segment > 0 ? segment : tiles(); }
  index_t parts() const { return divide_up(tiles(), rounds()); }
  index_t blocks() const { return chains() * parts(); }
};

scan_shape shape_of(const fusion::buffer_table& memory, fusion::step work) {
  constexpr int bytes_per_thread = 128;
  merge_lines(work);
  const bool goes_down = work.rows() > 1 && work.stores[0].to.strides[work.column_axis()] != 1;
  if (goes_down) swap_axes(work, work.row_axis(), work.column_axis());
  const pack_widths widths =
      goes_down ? pack_widths{1, pack_width(memory, work)} : packs_along_rows(memory, work);
  const index_t packs = goes_down ? work.rows() : widths.packs_in(work);
  const int most = std::min({most_elements_per_thread(work),
                             bytes_per_thread / size_of(compute_type(work.stores[0].to.type)),
                             16 * widths.columns}) /
                   widths.columns;
  const auto most_runs = int(std::bit_floor(unsigned(std::max(most, 1))));
  const int runs = power_of_two(goes_down ? packs : packs / 8, std::max(most_runs / 2, 1));
  const index_t teams = work.batches() * (goes_down ? widths.packs_in(work) : work.rows());
  return {std::move(work), goes_down, widths, runs, most_runs, packs, teams};
}

// Going down, a thread sums its own rows before it shuffles, unless they are so short that a warp
// must take them one after another to fill its sectors.
int reach_of(const scan_shape& chosen) {
  constexpr int short_row_bytes = 64, long_line = 64;
  const int width = chosen.widths.columns;
  if (!chosen.goes_down) return width;
  const bool takes_turns = has_rows_shorter_than(short_row_bytes, chosen.work) &&
                           (width == 1 || (width <= 4 && chosen.packs >= long_line));
  return takes_turns ? 1 : chosen.runs;
}

command scan_command(const fusion::buffer_table& memory, const scan_shape& chosen,
                     std::string_view role, const std::optional<fusion::access>& mail) {
  const int in_warp = std::clamp(32 / chosen.spacing, 1, chosen.team);
  // A chain's blocks spend most of their time waiting, so there should be many.
  const int min_blocks = !chosen.is_chained                                       ? 1
                         : chosen.work.loads.size() <= 1 && is_light(chosen.work) ? 4
                                                                                  : 2;
  command result{.shape = {checked_block_count(chosen.blocks()), block_threads,
                           block_threads / in_warp * chosen.bytes_in_sums() + 16},
                 .summary = fmt::format("running sums, teams of {}{}", chosen.team,
                                        chosen.is_chained   ? ", a block for each tile"
                                        : role == "segment" ? ", by segments"
                                                            : "")};
  if (role == "total_of_segment") result.summary = "totals of segments";
  add_fused_arguments(result.arguments, chosen.work);
  mail ? result.arguments.add_operand(*mail, 0, use::write) : result.arguments.add(0);
  result.arguments.add(chosen.rounds());
  generate_kernel(result, memory, chosen.work,
                  {"scan",
                   {"ops/scan/scan.cuh"},
                   fmt::format("  using reducer = {};\n"
                               "  static constexpr int min_blocks = {}, threads = {}, team = {}, "
                               "spacing = {}, runs = {}, width = {}, reach = {};\n"
                               "  static constexpr bool goes_down = {};\n"
                               "  static constexpr scan_role role = scan_role::{};\n",
                               scan_reducer(chosen.work), min_blocks, block_threads, chosen.team,
                               chosen.spacing, chosen.runs, chosen.widths.columns, reach_of(chosen),
                               chosen.goes_down, role),
                   "scan_kernel<config, fused>",
                   chosen.widths});
  return result;
}

void emit_segments(emitter& out, const scan_shape& chosen) {
  const shape extents{
      2, {chosen.chains() * (block_threads / chosen.team) * chosen.widths.columns, chosen.parts()}};
  const auto temporary = [&] {
    return fusion::access{out.memory.add_temporary(chosen.sum_type(), packed_layout(extents)),
                          chosen.sum_type(),
                          0,
                          {1, extents[0]}};
  };
  const fusion::access totals = temporary(), running = temporary();
  out.add(scan_command(out.memory, chosen, "total_of_segment", totals));
  fusion::step adding = copy_step(extents, totals, running, {});
  adding.kind = ir::scan{1, chosen.work.kind.get<ir::scan>()->kind};
  out.lower(adding, "adds up the totals; ");
  out.add(scan_command(out.memory, chosen, "segment", running));
}

void emit_scan(emitter& out, const scan_shape& chosen) {
  if (chosen.segment > 0) return emit_segments(out, chosen);
  std::optional<fusion::access> mail;
  if (chosen.is_chained)
    mail = out.cleared_counters(2 + chosen.blocks() * chosen.spacing * chosen.bytes_in_sums());
  out.add(scan_command(out.memory, chosen, chosen.is_chained ? "chained_tile" : "whole", mail));
}

candidate scan_candidate(const request& wanted, const scan_shape& chosen) {
  cost::demand asked = wanted.demand();
  asked.spread_over(double(chosen.blocks()));
  add_crossings(asked, chosen.work, chosen.work.row_axis(),
                chosen.goes_down ? std::min(32 / chosen.spacing, chosen.team)
                                 : 32 / std::min(chosen.team, 32));
  // A team loads a tile, and then works on it before it loads the next.
  if (!chosen.is_chained) asked.bytes_in_flight /= 2 * double(chosen.rounds());
  cost::estimate time = time_for(asked, wanted.target);
  // A chain first clears its mail, and its blocks request nothing while they wait.
  const bool posts_much = chosen.bytes_in_sums() >= 32;
  if (chosen.is_chained) time = 2 * time_for({}, wanted.target) + (posts_much ? 2.4 : 1.4) * time;
  // Going down, the warps of a team wait for each other at every tile.
  if (!chosen.is_chained && chosen.goes_down && chosen.team * chosen.spacing > 32)
    time = (posts_much ? 2.4 : 1.6) * time;
  if (chosen.segment > 0) time = 4 * time_for({}, wanted.target) + 1.6 * time;
  return {time, [chosen](emitter& out) { emit_scan(out, chosen); }};
}

// Going down, the teams that follow a row's last one take the next batch, which may continue it.
index_t neighbouring_packs(const scan_shape& chosen) {
  const fusion::step& work = chosen.work;
  const int batch = work.row_axis() - 1;
  const bool continues = batch >= 0 && work.stores[0].to.strides[batch] == work.columns();
  return chosen.widths.packs_in(work) * (continues ? work.extents[batch] : 1);
}

// Each member has its own set-up, and each round of shuffles costs as much as a few elements. So a
// line that fits one tile should have the smallest team that still moves long runs.
scan_shape tightened(scan_shape chosen) {
  constexpr index_t min_elements = 1 << 22, min_run_bytes = 64;
  if (chosen.goes_down || chosen.tiles() > 1 || crossing_axis(chosen.work) ||
      chosen.work.extents.size() < min_elements)
    return chosen;
  const int pack_bytes = chosen.widths.columns * size_of(chosen.work.stores[0].to.type);
  // The rows of a warp follow each other, so short ones make long runs between them.
  const bool is_short = chosen.packs * pack_bytes <= 2 * min_run_bytes;
  row_share share = tightest_share(chosen.packs, is_short ? 4 : int(min_run_bytes / pack_bytes),
                                   is_short ? std::min(chosen.most_runs, 8) : chosen.most_runs);
  if (chosen.packs * pack_bytes <= cost::sector_bytes && chosen.packs <= chosen.most_runs)
    share = {1, int(chosen.packs)};
  if (share.team >= chosen.team) return chosen;
  chosen.team = int(share.team);
  chosen.runs = share.runs;
  return chosen;
}

// Teams need no barrier, and there are enough of them to fill the GPU a few times.
std::optional<scan_shape> in_segments(scan_shape chosen, int team, const cost::machine& target) {
  constexpr index_t min_elements = 1 << 22, min_tiles = 4;
  chosen.team = team;
  chosen.runs = std::max(chosen.most_runs / 2, 1);
  const index_t parts = divide_up(index_t{16} * target.multiprocessors, chosen.chains());
  chosen.segment = std::max(divide_up(chosen.tiles(), parts), min_tiles);
  if (!chosen.goes_down || crossing_axis(chosen.work) ||
      chosen.work.extents.size() < min_elements || chosen.parts() < 2)
    return std::nullopt;
  return chosen;
}

}  // namespace

candidates offer(const ir::scan& /*kind*/, const request& wanted) {
  constexpr int cache_line_bytes = 128;
  candidates found;
  if (const std::optional<candidate> in_one_thread = short_rows(wanted))
    found.push_back(*in_one_thread);
  scan_shape chosen = shape_of(wanted.memory, wanted.work());
  const int pack_bytes = chosen.widths.columns * size_of(chosen.work.stores[0].to.type);
  if (chosen.goes_down)
    chosen.spacing =
        power_of_two(neighbouring_packs(chosen), std::min(cache_line_bytes / pack_bytes, 32));
  // First the team that needs no barrier, and then a whole block. Four read whole sectors of what
  // crosses.
  const int least = !chosen.goes_down && crossing_axis(chosen.work)   ? 4
                    : chosen.spacing * pack_bytes == cache_line_bytes ? 1
                                                                      : 32 / chosen.spacing;
  for (const int most : {least, block_threads / chosen.spacing}) {
    chosen.team = power_of_two(divide_up(chosen.packs, chosen.runs), most);
    const bool is_roomy = roomy_team(chosen.teams, most, wanted.target) == most;
    if (is_roomy) {
      chosen.team = most;
      chosen.runs = std::max(chosen.most_runs / 2, 1);
    }
    found.push_back(scan_candidate(wanted, is_roomy ? chosen : tightened(chosen)));
  }
  if (const std::optional<scan_shape> cut = in_segments(chosen, least, wanted.target))
    found.push_back(scan_candidate(wanted, *cut));
  const per_axis& written = wanted.work().stores[0].to.strides;
  if (const auto* const axis = std::find(written.begin(), written.end(), 1);
      axis != written.end()) {
    if (const std::optional<candidate> copying =
            without_crossings(wanted, int(axis - written.begin())))
      found.push_back(*copying);
  }
  chosen.runs = chosen.most_runs;
  chosen.team = block_threads / chosen.spacing;
  chosen.is_chained = chosen.tiles() > 1;
  if (chosen.is_chained) found.push_back(scan_candidate(wanted, chosen));
  return found;
}

}  // namespace gx::detail::ops
