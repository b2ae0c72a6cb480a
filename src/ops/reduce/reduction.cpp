#include "ops/reduce/reduction.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "fusion/plan/axes.hpp"
#include "ops/codegen/functor.hpp"
#include "ops/crossings.hpp"
#include "ops/families.hpp"
#include "ops/short_rows/short_rows.hpp"

namespace gx::detail::ops {
namespace {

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

}  // namespace

int packed_input_bytes(const fusion::buffer_table& memory, const fusion::step& work, int width) {
  int bytes = 0;
  for (const fusion::access& load : work.loads) {
    if (is_packable(memory, load, work.column_axis(), width))
      bytes = std::max(bytes, width * size_of(load.type));
  }
  return bytes;
}

double repeated_bytes(const fusion::step& work) {
  constexpr index_t min_elements = 1 << 20;  // fewer are not worth the longer compile of tiles
  constexpr double missing_share = 0.5;
  if (work.extents.size() < min_elements) return 0;
  double repeated = 0;
  for (const fusion::access& load : work.loads) {
    if (!load.touches_memory()) continue;
    const double bytes = double(work.extents.size()) * size_of(load.type);
    if (8 * bytes_of(load, work.extents) > bytes) return 0;
    if (load.strides[work.column_axis()] != 0) repeated += missing_share * bytes;
  }
  return repeated;
}

// A pack must not cross the end of a row, and is of no use unless the main input moves in packs.
int pack_width(const fusion::buffer_table& memory, const fusion::step& work) {
  constexpr index_t min_elements_for_narrow_packs = 1 << 20;  // fewer would not repay their kernels
  const bool may_narrow = work.extents.size() >= min_elements_for_narrow_packs;
  int width = std::min(widest_pack(work), 8);
  while (width > 1 && (packed_input_bytes(memory, work, width) == 0 || work.columns() % width != 0))
    width = may_narrow ? width / 2 : 1;
  return width;
}

pack_widths packs_along_rows(const fusion::buffer_table& memory, const fusion::step& work) {
  const pack_widths plain{.columns = pack_width(memory, work), .may_shift = true};
  const int width = std::min(widest_pack(work), 8);
  if (plain.columns == width) return plain;
  return skewed_packs(memory, work, width).value_or(plain);
}

bool is_whole(const fusion::step& work, const fusion::access& load) {
  return load.touches_memory() && bytes_of(load, work.extents) >= double(work.extents.size());
}

bool has_rows_shorter_than(int bytes, const fusion::step& work) {
  return work.columns() * fusion::max_alignment < index_t{bytes} * widest_pack(work) &&
         std::abs(dominant_strides(work)[work.row_axis()]) <= 2 * work.columns();
}

// Teams of four read whole sectors.
index_t team_for_row(index_t packs, int packs_per_thread) {
  return index_t(std::bit_ceil(
      std::uint64_t(std::max(divide_up(packs, packs_per_thread), std::min<index_t>(packs, 4)))));
}

row_share tightest_share(index_t packs, int least_team, int most_runs) {
  const index_t team = std::max<index_t>(team_for_row(packs, most_runs), least_team);
  return {team, int(divide_up(packs, team))};
}

int roomy_team(index_t teams, int limit, const cost::machine& target) {
  constexpr index_t threads_on_a_multiprocessor = 1024;
  while (limit > 0 && teams * limit > threads_on_a_multiprocessor * target.multiprocessors)
    limit /= 8;
  return limit;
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
  if (const std::optional<candidate> copying = without_crossings(wanted, work.column_axis()))
    found.push_back(*copying);
  if (kind.reducing.is_resident) {
    found.push_back(resident_reduction(wanted));
    return found;
  }
  for (const candidate& streaming : streaming_reductions(wanted)) found.push_back(streaming);
  if (const std::optional<candidate> dealt = dealt_reduction(wanted)) found.push_back(*dealt);
  const candidates sliding = sliding_reductions(wanted);
  found.insert(found.end(), sliding.begin(), sliding.end());
  if (repeated_bytes(work) > 0 && sliding.empty()) {
    for (const candidate& tiled : tiled_reductions(wanted)) found.push_back(tiled);
  }
  if (wanted.steps.size() == 1) return found;
  if (const std::optional<candidate> pair = chained_reduction(wanted)) found.push_back(*pair);
  if (const std::optional<candidate> pair = crossed_reductions(wanted)) found.push_back(*pair);
  for (const candidate& pair : trailing_passes(wanted)) found.push_back(pair);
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
                   "finishing_kernel<config, fused>",
                   {},
                   {},
                   can_share_a_launch});
  out.add(std::move(result));
}

}  // namespace gx::detail::ops
