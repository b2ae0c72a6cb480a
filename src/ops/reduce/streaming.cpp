// The shapes and launches of streaming.cuh, which reads its inputs once however long they are.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <set>

#include "fusion/plan/axes.hpp"
#include "ops/codegen/functor.hpp"
#include "ops/crossings.hpp"
#include "ops/reduce/reduction.hpp"

namespace gx::detail::ops {
namespace {

constexpr std::string_view header = "ops/reduce/streaming.cuh";
constexpr int cache_line_bytes = 128;
constexpr int narrow_packs = 8;  // side by side in a narrow block
constexpr index_t min_narrow_results = 1024, min_narrow_length = 256;
constexpr int max_narrow_state_bytes = 16;

bool sums_exponentials(const fusion::step& work) {
  return std::ranges::any_of(work.program, [](const fusion::instruction& item) {
    return item.kind == fusion::instruction_kind::reduce &&
           (reduction(item.source) == reduction::exponentials ||
            reduction(item.source) == reduction::normaliser);
  });
}

struct streaming_shape {
  pack_widths widths;
  int unroll = 1;
  int lines = 1;  // of each team: rows if the columns are reduced, and otherwise packs
  int team = 1;
  int threads = block_threads;
  index_t results = 0;  // counting those of one thread as one
  index_t patches = 0;  // for each result
  bool is_narrow = false;

  // Without splitting.
  index_t blocks() const { return divide_up(results, threads / team); }
};

int most_packs_per_thread(const fusion::step& work, int width, int limit) {
  const int for_single_elements = widest_pack(work) > 4 ? 16 : 8;
  return int(std::bit_floor(unsigned(std::clamp(most_elements_per_thread(work) / width, 1,
                                                width == 1 ? for_single_elements : limit))));
}

// A thread works even on the loads that it leaves out. This is the number of loads, up to `most`,
// with which a team's rounds cover a line most evenly. Only a large step repays a kernel for that.
int even_unroll(const fusion::step& work, index_t length, int team, int most) {
  constexpr index_t min_elements = 1 << 23;
  const index_t each = divide_up<index_t>(length, team);
  const auto even = int(divide_up(each, divide_up<index_t>(each, most)));
  return work.extents.size() >= min_elements && 8 * even <= 7 * most ? even : most;
}

streaming_shape along_rows(const fusion::buffer_table& memory, const fusion::step& work,
                           const cost::machine& target) {
  constexpr index_t min_elements_to_specialise = 1 << 20;
  const bool is_large = work.extents.size() >= min_elements_to_specialise;
  streaming_shape chosen{.widths = packs_along_rows(memory, work), .results = work.kept_count()};
  const int width = chosen.widths.columns;
  const index_t packs = chosen.widths.packs_in(work);
  const int most = most_packs_per_thread(work, width, 4);
  // Teams of four read whole sectors, and a row of one or two sectors needs fewer.
  const index_t row_bytes = work.columns() * fusion::max_alignment / widest_pack(work);
  chosen.unroll =
      is_large && width == 1
          ? power_of_two(divide_up<index_t>(
                             packs, power_of_two(divide_up(row_bytes, cost::sector_bytes), 4)),
                         most)
          : power_of_two(packs / 4, most);
  chosen.patches = work.batches() * work.rows() / chosen.results * divide_up(packs, chosen.unroll);
  chosen.team = power_of_two(chosen.patches, block_threads);
  if (!is_large) {
    const index_t patches = work.batches() * work.rows() / chosen.results * divide_up(packs, most);
    const int team = patches <= 4 ? 4 : patches <= 32 ? 32 : block_threads;
    if (team > roomy_team(chosen.results, block_threads, target)) return chosen;
    return {chosen.widths, most, 1, team, block_threads, chosen.results, patches};
  }

  // Combining a large state costs as much as dozens of elements, so each thread should have more.
  const index_t enough_threads = index_t{1024} * target.multiprocessors;
  const int least_team = sums_exponentials(work) && width == 2 && widest_pack(work) == 2 ? 2 : 8;
  while (bytes_in_states(work) > 16 / widest_pack(work) && bytes_in_states(work) > 4 &&
         chosen.team > least_team &&
         chosen.patches * chosen.unroll * width < index_t{128} * chosen.team &&
         chosen.results * chosen.team >= 2 * enough_threads)
    chosen.team /= 2;
  if (work.kept_count() == work.batches() * work.rows()) {
    chosen.unroll = even_unroll(work, packs, chosen.team, chosen.unroll);
    chosen.patches = divide_up(packs, chosen.unroll);
  }
  // Several short rows keep as many loads in flight as a long one.
  if (chosen.patches <= chosen.team && !chosen.widths.skewed_by &&
      !work.is_reduced(work.row_axis()) && work.rows() >= 16 && width == 1) {
    chosen.lines = std::min(most / chosen.unroll, 4);
    chosen.results = chosen.results / work.rows() * divide_up(work.rows(), chosen.lines);
  }
  return chosen;
}

streaming_shape down_columns(const fusion::buffer_table& memory, const fusion::step& work,
                             const cost::machine& target) {
  const int width = pack_width(memory, work);
  streaming_shape chosen{.widths = {1, width}, .results = work.kept_count() / width};
  // Blocks that are one line of the cache wide can fill the GPU without sharing their results. They
  // need twice the threads to keep enough loads in flight, which leaves registers for small states.
  const index_t length = work.extents.size() / work.kept_count();
  chosen.is_narrow = width > 1 && chosen.results >= min_narrow_results &&
                     length >= min_narrow_length &&
                     packed_input_bytes(memory, work, width) * narrow_packs == cache_line_bytes &&
                     state_bytes(work) <= max_narrow_state_bytes;
  // Nor may a few of them be left over for a wave of their own.
  const index_t narrow_blocks = divide_up(chosen.results, narrow_packs);
  chosen.is_narrow &= narrow_blocks <= target.multiprocessors ||
                      4 * narrow_blocks > 3 * round_up(narrow_blocks, target.multiprocessors);
  chosen.threads = chosen.is_narrow ? 2 * block_threads : block_threads;
  // Where rows are shorter than a line of the cache, a warp should take several that follow each
  // other.
  const index_t packs = work.columns() / width;
  const bool has_short_rows = has_rows_shorter_than(cache_line_bytes, work);
  // A small step waits for each round of its loads, and larger teams need fewer.
  const bool has_few_results = work.extents.size() < (1 << 20) && length > 128 &&
                               chosen.results < index_t{32} * target.multiprocessors;
  const int across = power_of_two(has_short_rows ? packs : chosen.results,
                                  chosen.is_narrow || has_few_results ? narrow_packs : 32);
  const int most_members = chosen.threads / across;
  const bool is_roomy = roomy_team(chosen.results, most_members, target) == most_members;
  const int most = most_packs_per_thread(work, width, chosen.is_narrow ? 8 : 4);
  chosen.unroll = is_roomy ? most : power_of_two(work.rows(), most);
  const auto patches = [&] { return length / work.rows() * divide_up(work.rows(), chosen.unroll); };
  chosen.team = is_roomy ? most_members : power_of_two(divide_up(patches(), 4), most_members);
  // A few rows, like the slices of a product, are one round of loads for a single thread.
  if (constexpr int few = 16; length <= few && length == work.rows() && work.loads.size() == 1 &&
                              is_light(work) && bytes_in_states(work) <= 8 && width > 1 &&
                              chosen.results <= index_t{1024} * target.multiprocessors) {
    chosen.team = 1;
    chosen.unroll = std::min(few, most_elements_per_thread(work) / width);
  }
  // Results that fill the GPU twice over gain nothing from a team.
  if (chosen.results >= index_t{4096} * target.multiprocessors && !has_short_rows) chosen.team = 1;
  if (length == work.rows()) chosen.unroll = even_unroll(work, length, chosen.team, chosen.unroll);
  chosen.patches = patches();
  // A thread with only a few elements would spend most of its time on finding them.
  if (width == 1 && chosen.team == 1 && chosen.results >= index_t{4096} * target.multiprocessors &&
      packs >= 256) {
    chosen.lines = std::clamp(most / chosen.unroll, 1, 4);
    chosen.results = chosen.results / packs * divide_up(packs, chosen.lines);
  }
  return chosen;
}

// A warp is then four packs wide, and reads whole sectors of an operand that crosses.
streaming_shape for_crossings(streaming_shape chosen, const fusion::step& work) {
  const int across = chosen.widths.columns == 1 ? 8 : 4;
  chosen.is_narrow = false;
  chosen.threads = block_threads;
  chosen.team = work.is_reduced(work.column_axis())
                    ? std::min(chosen.team, across)
                    : power_of_two(chosen.patches, block_threads / across);
  return chosen;
}

// Along the axis that follows the columns.
int neighbours_in_warp(const streaming_shape& chosen, const fusion::step& work) {
  return 32 /
         std::min(work.is_reduced(work.column_axis()) ? chosen.team : chosen.threads / chosen.team,
                  32);
}

// Exponentials of doubles take so long that the other warps no longer keep the memory busy.
bool loads_ahead(const fusion::step& work, const streaming_shape& chosen) {
  constexpr int min_state_bytes = 24;
  return bytes_in_states(work) >= min_state_bytes && work.loads.size() == 1 &&
         (sums_exponentials(work) || !is_light(work)) && work.is_reduced(work.column_axis()) &&
         chosen.patches >= index_t{4} * chosen.team;
}

// With 0 the compiler saves registers as it sees fit, but it would then hold back a second input's
// loads, or those ahead. With 1 it may leave room for only one block.
int min_blocks_for(const fusion::step& work, const streaming_shape& chosen) {
  constexpr int max_loaded_bytes = 192;  // which leave enough of 128 registers
  int inputs = 0, bytes = 0;
  for (const fusion::access& load : work.loads) {
    inputs += int(load.touches_memory());
    bytes += size_of(load.type) * chosen.lines * chosen.unroll * chosen.widths.columns;
  }
  if (inputs <= 1) return int(widest_pack(work) <= 2 && bytes_in_states(work) > 8);
  return bytes <= max_loaded_bytes && bytes_in_states(work) <= 16 && !chosen.is_narrow ? 2 : 1;
}

command streaming_command(const fusion::buffer_table& memory, const fusion::step& work,
                          const streaming_shape& chosen, const partial_states& partials) {
  const int min_blocks = std::max(min_blocks_for(work, chosen), int(loads_ahead(work, chosen)));
  const bool is_spaced = !work.is_reduced(work.column_axis()) && chosen.team < chosen.threads;
  command result{
      .shape = {checked_block_count(chosen.blocks() * std::max<index_t>(partials.per_result, 1)),
                chosen.threads,
                (is_spaced ? chosen.threads : chosen.threads / 32) * state_bytes(work)},
      .summary = fmt::format("streaming, teams of {}", chosen.team)};
  add_fused_arguments(result.arguments, work);
  partials.add_to(result.arguments);
  generate_kernel(
      result, memory, work,
      {"reduce",
       {header},
       fmt::format(
           "  static constexpr int threads = {}, min_blocks = {}, team = {}, width = {}, unroll "
           "= {}, lines = {}, state_bytes = {};\n"
           "  static constexpr bool is_split = {}, loads_ahead = {};\n",
           chosen.threads, min_blocks, chosen.team, chosen.widths.columns, chosen.unroll,
           chosen.lines, state_bytes(work), partials.per_result > 0, loads_ahead(work, chosen)),
       "streaming_reduction<config, fused>",
       chosen.widths,
       {},
       can_share_a_launch});
  return result;
}

// How many blocks can share each result: enough to fill the GPU, each with enough work.
index_t useful_splits(const fusion::step& work, const streaming_shape& chosen,
                      const cost::machine& target) {
  const int blocks_per_multiprocessor = work.is_reduced(work.column_axis()) ? 16 : 8;
  const int min_patches_per_thread = is_light(work) ? 4 : 1;
  if (chosen.is_narrow) return 1;
  const index_t splits =
      std::min(blocks_per_multiprocessor * target.multiprocessors / chosen.blocks(),
               chosen.patches / (min_patches_per_thread * chosen.team));
  // A few more blocks than a cluster has gain less than sharing a launch can.
  constexpr index_t cluster = 8;
  return splits * chosen.blocks() < 2 * cluster ? std::min(splits, cluster / chosen.blocks())
                                                : splits;
}

// Unsplit, and split if that may help.
void add_streaming(candidates& found, const request& wanted, const fusion::step& work,
                   const streaming_shape& chosen, double slowdown = 1) {
  for (const index_t splits :
       std::set<index_t>{1, std::max<index_t>(useful_splits(work, chosen, wanted.target), 1)}) {
    cost::demand asked = wanted.demand();
    asked.spread_over(double(chosen.blocks() * splits));
    asked.cached_bytes += repeated_bytes(work);
    asked.bytes_in_flight += repeated_bytes(work);
    add_crossings(asked, work, next_axis(work), neighbours_in_warp(chosen, work));
    // A thread loads a patch, and then works on it before it loads the next.
    const auto rounds = double(divide_up(chosen.patches, chosen.team * splits));
    asked.bytes_in_flight /= rounds * (chosen.is_narrow ? 1 : 2);
    cost::estimate time = slowdown * time_for(asked, wanted.target);
    if (splits > 1) time += finishing_time(work, splits, wanted.target);
    found.push_back({time, [work, chosen, splits](emitter& out) {
                       const partial_states partials =
                           splits > 1 ? partial_states::allocate(out.memory, work, splits)
                                      : partial_states{};
                       out.add(streaming_command(out.memory, work, chosen, partials));
                       finish(out, work, partials);
                     }});
  }
}

}  // namespace

candidates streaming_reductions(const request& wanted) {
  const fusion::step& work = wanted.work();
  candidates found;
  const auto shape_of = [&](const fusion::step& each) {
    return each.is_reduced(each.column_axis()) ? along_rows(wanted.memory, each, wanted.target)
                                               : down_columns(wanted.memory, each, wanted.target);
  };
  add_streaming(found, wanted, work, shape_of(work));
  if (const std::optional<int> axis = crossing_axis(work);
      axis && work.is_reduced(*axis) != work.is_reduced(work.column_axis())) {
    fusion::step turned = work;
    swap_axes(turned, *axis, next_axis(work));
    constexpr double for_scattered_sectors = 1.25;
    add_streaming(found, wanted, turned, for_crossings(shape_of(turned), turned),
                  for_scattered_sectors);
  }
  return found;
}

}  // namespace gx::detail::ops
