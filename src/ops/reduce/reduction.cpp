#include "ops/reduce/reduction.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "ops/codegen/functor.hpp"
#include "ops/families.hpp"
#include "ops/short_rows/short_rows.hpp"

namespace gx::detail::ops {
namespace {

constexpr std::string_view header = "ops/reduce/reduction.cuh";
constexpr int cache_line_bytes = 128;
constexpr int narrow_packs = 8;  // side by side in a narrow block
constexpr index_t min_narrow_results = 1024;
constexpr int max_narrow_state_bytes = 16;

// The least power of two that is at least `value`, up to `limit`.
int power_of_two(index_t value, int limit) {
  return int(std::bit_ceil(std::uint64_t(std::min<index_t>(value, limit))));
}

// The bytes in one pack of the widest input that moves in packs, or 0 if none does.
int pack_bytes(const fusion::buffer_table& memory, const fusion::step& work, int width) {
  int bytes = 0;
  for (const fusion::access& load : work.loads) {
    if (is_packable(memory, load, work.column_axis(), width))
      bytes = std::max(bytes, width * size_of(load.type));
  }
  return bytes;
}

int states_rounded_to(int multiple, const fusion::step& work) {
  int bytes = 0;
  for (const fusion::instruction& item : work.program) {
    if (item.kind != fusion::instruction_kind::reduce) continue;
    const int first = size_of(work.program[item.operands[0]].type);
    const int widest = std::max(size_of(item.type), first);
    bytes += round_up(properties_of(reduction(item.source)).state_values * widest, multiple);
  }
  return bytes;
}

// What streaming asks of the caches beyond the inputs' own bytes. If all of those are broadcast,
// each is read again at each index, mostly from the nearest cache. One that lies across the columns
// uses one element of each sector.
double repeated_bytes(const fusion::step& work) {
  constexpr index_t min_elements = 1 << 20;  // fewer are not worth the longer compile of tiles
  constexpr double missing_share = 0.5;
  constexpr int sector_bytes = 32;
  if (work.extents.size() < min_elements) return 0;
  const auto elements = double(work.extents.size());
  double broadcast = 0;
  double across = 0;
  bool are_all_broadcast = true;
  for (const fusion::access& load : work.loads) {
    if (!load.touches_memory()) continue;
    const double bytes = elements * size_of(load.type);
    if (load.strides[work.column_axis()] != 0) broadcast += missing_share * bytes;
    if (8 * bytes_of(load, work.extents) <= bytes) continue;
    are_all_broadcast = false;
    if (std::abs(load.strides[work.column_axis()]) * size_of(load.type) >= sector_bytes &&
        std::count(load.strides.begin(), load.strides.end(), 1) > 0)
      across += elements * sector_bytes - bytes;
  }
  return are_all_broadcast ? broadcast : across;
}

struct streaming_shape {
  pack_widths widths;
  int unroll;
  int team;
  index_t blocks;   // without splitting
  index_t patches;  // for each result
  bool is_narrow;
  int threads;
};

streaming_shape streaming_shape_of(const fusion::buffer_table& memory, const fusion::step& work) {
  const bool along_row = work.is_reduced(work.column_axis());
  const pack_widths widths =
      along_row ? packs_along_rows(memory, work) : pack_widths{1, pack_width(memory, work)};
  const int width = widths.columns;
  const index_t packs = widths.packs_in(work);
  const index_t spread = along_row ? packs : work.rows();
  const index_t results = along_row ? work.kept_count() : work.kept_count() / width;
  // Blocks that are one line of the cache wide can fill the GPU without sharing their results. They
  // need twice the threads to keep enough loads in flight, which leaves registers for small states.
  const bool is_narrow = !along_row && width > 1 && results >= min_narrow_results &&
                         pack_bytes(memory, work, width) * narrow_packs == cache_line_bytes &&
                         state_bytes(work) <= max_narrow_state_bytes;
  const int threads = is_narrow ? 2 * block_threads : block_threads;
  const int for_single_elements = widest_pack(work) > 4 ? 16 : 8;
  const int most = std::clamp(most_elements_per_thread(work) / width, 1,
                              width == 1  ? for_single_elements
                              : is_narrow ? 8
                                          : 4);
  // Teams of four read whole sectors, so short rows are not unrolled below that.
  const int unroll =
      power_of_two(along_row ? spread / 4 : spread, int(std::bit_floor(unsigned(most))));
  const index_t patches =
      work.batches() * work.rows() * packs / results / spread * divide_up(spread, unroll);
  const int team =
      along_row ? power_of_two(patches, threads)
                : power_of_two(divide_up(patches, 4),
                               threads / power_of_two(results, is_narrow ? narrow_packs : 32));
  return {widths, unroll, team, divide_up(results, threads / team), patches, is_narrow, threads};
}

command streaming_command(const fusion::buffer_table& memory, const fusion::step& work,
                          const partial_states& partials) {
  const streaming_shape chosen = streaming_shape_of(memory, work);
  const bool is_spaced = !work.is_reduced(work.column_axis()) && chosen.team < chosen.threads;
  command result{
      .shape = {checked_block_count(chosen.blocks * std::max<index_t>(partials.per_result, 1)),
                chosen.threads,
                (is_spaced ? chosen.threads : chosen.threads / 32) * state_bytes(work)},
      .summary = fmt::format("streaming, teams of {}", chosen.team)};
  add_fused_arguments(result.arguments, work);
  partials.add_to(result.arguments);
  generate_kernel(result, memory, work,
                  {"reduce",
                   {header},
                   fmt::format("  static constexpr int threads = {}, team = {}, width = {}, unroll "
                               "= {}, state_bytes = {};\n"
                               "  static constexpr bool is_split = {};\n",
                               chosen.threads, chosen.team, chosen.widths.columns, chosen.unroll,
                               state_bytes(work), partials.per_result > 0),
                   "streaming_reduction<config, fused>",
                   chosen.widths});
  return result;
}

// How many blocks can share each result: enough to fill the GPU, each with enough work.
index_t useful_splits(const fusion::step& work, const streaming_shape& chosen,
                      const cost::machine& target) {
  const int blocks_per_multiprocessor = work.is_reduced(work.column_axis()) ? 16 : 8;
  const int min_patches_per_thread = is_light(work) ? 4 : 1;
  if (chosen.is_narrow) return 1;
  return std::min(blocks_per_multiprocessor * target.multiprocessors / chosen.blocks,
                  chosen.patches / (min_patches_per_thread * chosen.team));
}

candidate streaming_candidate(const request& wanted, const streaming_shape& chosen,
                              index_t splits) {
  const fusion::step& work = wanted.work();
  cost::demand asked = wanted.demand();
  asked.spread_over(double(chosen.blocks * splits));
  asked.cached_bytes += repeated_bytes(work);
  asked.bytes_in_flight += repeated_bytes(work);
  // A thread loads a patch, and then works on it before it loads the next.
  const auto rounds = double(divide_up(chosen.patches, chosen.team * splits));
  asked.bytes_in_flight /= rounds * (chosen.is_narrow ? 1 : 2);
  cost::estimate time = time_for(asked, wanted.target);
  if (splits > 1) time += finishing_time(work, splits, wanted.target);
  return {time, [&work, splits](emitter& out) {
            const partial_states partials =
                splits > 1 ? partial_states::allocate(out.memory, work, splits) : partial_states{};
            out.add(streaming_command(out.memory, work, partials));
            finish(out, work, partials);
          }};
}

command resident_command(const fusion::buffer_table& memory, const fusion::step& work) {
  constexpr int max_team = 512;  // so that several rows fit on a multiprocessor
  constexpr int elements_per_thread = 8;
  const pack_widths widths = packs_along_rows(memory, work);
  const int width = widths.columns;
  const index_t packs = widths.packs_in(work);
  // A team is a power of two, so a row just longer than one would leave half of it idle.
  const int packs_per_thread = std::max(elements_per_thread / width, 1);
  const index_t full_team = team_for_row(packs, packs_per_thread);
  const bool is_sparse = 4 * packs < 3 * full_team * packs_per_thread && full_team > 4;
  const auto team = int(std::min<index_t>(is_sparse ? full_team / 2 : full_team, max_team));
  const auto runs = int(divide_up(packs, team));
  const int threads = std::max(team, block_threads);
  command result{.shape = {checked_block_count(divide_up(work.kept_count(), threads / team)),
                           threads, threads / 32 * state_bytes(work)},
                 .summary = fmt::format("rows on chip, teams of {}", team)};
  add_fused_arguments(result.arguments, work);
  generate_kernel(result, memory, work,
                  {"rows",
                   {header},
                   fmt::format("  static constexpr int threads = {}, team = {}, width = {}, runs = "
                               "{}, phases = {}, state_bytes = {};\n",
                               threads, team, width, runs, rounds_of(work), state_bytes(work)),
                   "resident_reduction<config, fused>",
                   widths});
  return result;
}

}  // namespace

// A pack must not cross the end of a row, and is of no use unless the main input moves in packs.
int pack_width(const fusion::buffer_table& memory, const fusion::step& work) {
  const int width = std::min(widest_pack(work), 8);
  return pack_bytes(memory, work, width) > 0 && work.columns() % width == 0 ? width : 1;
}

pack_widths packs_along_rows(const fusion::buffer_table& memory, const fusion::step& work) {
  const pack_widths plain{1, pack_width(memory, work)};
  const int width = std::min(widest_pack(work), 8);
  if (plain.columns == width) return plain;
  return skewed_packs(memory, work, width).value_or(plain);
}

// Teams of four read whole sectors.
index_t team_for_row(index_t packs, int packs_per_thread) {
  return index_t(std::bit_ceil(
      std::uint64_t(std::max(divide_up(packs, packs_per_thread), std::min<index_t>(packs, 4)))));
}

int rounds_of(const fusion::step& work) {
  const std::vector<int> phases = fusion::phases_of(work);
  int rounds = 0;
  for (std::size_t i = 0; i < phases.size(); ++i) {
    if (work.program[i].kind == fusion::instruction_kind::reduce)
      rounds = std::max(rounds, phases[i] + 1);
  }
  return rounds;
}

int bytes_in_states(const fusion::step& work) { return states_rounded_to(4, work); }
int state_bytes(const fusion::step& work) { return 8 + states_rounded_to(8, work); }

partial_states partial_states::allocate(fusion::buffer_table& memory, const fusion::step& work,
                                        index_t per_result) {
  const layout bytes = packed_layout({1, {work.kept_count() * per_result * state_bytes(work)}});
  return {{memory.add_temporary(dtype::uint8, bytes), dtype::uint8}, per_result};
}

void partial_states::add_to(argument_block& arguments, use how) const {
  if (per_result > 0) {
    arguments.add_operand(buffer, 0, how);
  } else {
    arguments.add(0);
  }
  arguments.add(std::max<index_t>(per_result, 1));
}

candidates offer(const fusion::reduce_term& kind, const request& wanted) {
  const fusion::step& work = wanted.work();
  candidates found;
  if (const std::optional<candidate> in_one_thread = short_rows(wanted))
    found.push_back(*in_one_thread);
  if (kind.reducing.is_resident) {
    found.push_back({time_for(wanted.demand(), wanted.target),
                     [&work](emitter& out) { out.add(resident_command(out.memory, work)); }});
    return found;
  }
  const streaming_shape chosen = streaming_shape_of(wanted.memory, work);
  found.push_back(streaming_candidate(wanted, chosen, 1));
  if (repeated_bytes(work) > 0) {
    for (const candidate& tiled : tiled_reductions(wanted)) found.push_back(tiled);
  }
  if (const index_t splits = useful_splits(work, chosen, wanted.target); splits > 1)
    found.push_back(streaming_candidate(wanted, chosen, splits));
  if (wanted.steps.size() == 1) return found;
  for (const auto& pair : {chained_reduction(wanted), trailing_pass(wanted)}) {
    if (pair) found.push_back(*pair);
  }
  return found;
}

cost::estimate finishing_time(const fusion::step& work, index_t per_result,
                              const cost::machine& target) {
  const double bytes = 2.0 * double(work.kept_count() * per_result) * (state_bytes(work) - 8);
  return time_for(cost::pass_over(bytes, 0, target), target);
}

void finish(emitter& out, const fusion::step& work, const partial_states& partials) {
  if (partials.per_result == 0) return;
  // Few classes of team, so that few kernels are compiled.
  const int team = partials.per_result <= 8 ? 1 : partials.per_result <= 256 ? 32 : block_threads;
  command result{.shape = {checked_block_count(divide_up(work.kept_count(), block_threads / team)),
                           block_threads, block_threads / 32 * state_bytes(work)},
                 .summary = fmt::format("combines {} states for each result", partials.per_result)};
  add_fused_arguments(result.arguments, work);
  partials.add_to(result.arguments, use::read);
  generate_kernel(result, out.memory, work,
                  {"finish",
                   {"ops/reduce/reducing.cuh"},
                   fmt::format("  static constexpr int team = {}, state_bytes = {};\n", team,
                               state_bytes(work)),
                   "finishing_kernel<config, fused>"});
  out.add(std::move(result));
}

}  // namespace gx::detail::ops
