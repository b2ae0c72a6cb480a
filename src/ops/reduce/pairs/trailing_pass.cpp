// Reduces long rows and then uses the results on them, while the cache still holds each.
#include <fmt/format.h>

#include <algorithm>

#include "ops/codegen/functor.hpp"
#include "ops/reduce/pairs/step_pairs.hpp"

namespace gx::detail::ops {
namespace {

bool is_elementwise_along_rows(const fusion::step& work) {
  return work.kind.is<fusion::map_term>() && !work.mask && !work.is_indexed() &&
         std::all_of(work.loads.begin(), work.loads.end(), [](const fusion::access& load) {
           return !load.touches_memory() || std::abs(load.strides[1]) <= 1;
         });
}

// The planner keeps a step's stores off what that step reads, but not off what earlier ones read.
bool rereads_everything(const fusion::buffer_table& memory, const fusion::step& first,
                        const fusion::step& second) {
  return std::all_of(first.loads.begin(), first.loads.end(), [&](const fusion::access& load) {
    return load.buffer == fusion::counter_buffer || source_in(memory, second, load) >= 0;
  });
}

index_t bytes_in_a_row(const fusion::step& work) {
  index_t bytes = 0;
  for (const fusion::access& load : work.loads) {
    if (load.touches_memory() && load.strides[1] != 0) bytes += work.columns() * size_of(load.type);
  }
  return bytes;
}

// Of one thread.
struct share_shape {
  pack_widths first, second;
  int runs;
  index_t parts;  // of a row
};

share_shape share_of(const fusion::buffer_table& memory, const fusion::step& first,
                     const fusion::step& second) {
  constexpr index_t max_runs = 8;
  share_shape share{packs_along_rows(memory, first), packs_along_rows(memory, second)};
  if (share.first.columns != share.second.columns) {
    const int width = std::min(pack_width(memory, first), pack_width(memory, second));
    share.first = share.second = {1, width};
  }
  const index_t packs = std::max(share.first.packs_in(first), share.second.packs_in(second));
  const int most = std::min(most_elements_per_thread(first), most_elements_per_thread(second));
  share.runs = int(std::clamp<index_t>(most / share.first.columns, 1, max_runs));
  share.parts = divide_up(packs, index_t{block_threads} * share.runs);
  // No more runs than the parts need.
  share.runs = int(divide_up(packs, block_threads * share.parts));
  return share;
}

struct pair_skeleton {
  std::string_view family, header, name;
};
constexpr pair_skeleton trailing{"trail", "ops/reduce/pairs/trailing_pass.cuh", "trailing_pass"};
constexpr pair_skeleton passing_twice{"passes", "ops/reduce/pairs/two_passes.cuh", "two_passes"};

void add_both(argument_block& arguments, const fusion::step& first, const fusion::step& second) {
  add_fused_arguments(arguments, first);
  add_fused_arguments(arguments, second);
}

void generate_pair(command& result, const fusion::buffer_table& memory, const fusion::step& first,
                   const fusion::step& second, const share_shape& share, int min_blocks,
                   const pair_skeleton& chosen) {
  generate_kernel(
      result, memory, first,
      {chosen.family,
       {chosen.header},
       fmt::format("  static constexpr int min_blocks = {}, threads = {}, width = {}, runs = {}, "
                   "state_bytes = {};\n",
                   min_blocks, result.shape.threads, share.first.columns, share.runs,
                   state_bytes(first)),
       fmt::format("{}<config, fused, second>", chosen.name),
       share.first,
       functor_source("second", memory, {&second, 1}, share.second)});
  add_definitions(result.kernel, second);
}

// `counters` are zeros: one, and one for each row.
command trailing_command(const fusion::buffer_table& memory, const fusion::step& first,
                         const fusion::step& second, const cost::machine& target,
                         const partial_states& partials, const fusion::access& counters) {
  const share_shape share = share_of(memory, first, second);
  // A row, and as many parts as pass while its states are combined.
  const index_t lag =
      std::max<index_t>(partials.per_result, target.multiprocessors) + target.multiprocessors;
  // Blocks that wait request nothing, so there should be as many as the registers allow.
  const int min_blocks =
      bytes_in_a_row(second) / second.columns() * share.runs * share.first.columns <= 64 ? 4 : 1;
  command result{.shape = {checked_block_count(first.rows() * partials.per_result + lag),
                           block_threads, block_threads / 32 * state_bytes(first) + 16},
                 .summary = fmt::format("one pass for this step and the last, {} parts in a row",
                                        partials.per_result)};
  add_both(result.arguments, first, second);
  partials.add_to(result.arguments);
  result.arguments.add_operand(counters, 0, use::write);
  result.arguments.add(lag);
  generate_pair(result, memory, first, second, share, min_blocks, trailing);
  return result;
}

std::optional<candidate> in_two_passes(const request& wanted) {
  const fusion::step& first = wanted.steps[0];
  const fusion::step& second = wanted.steps[1];
  const cost::machine& target = wanted.target;
  // The cache must hold a row for each block that runs, beside what passes through it.
  const index_t room = target.cache_bytes * 6 / 10 / target.multiprocessors / bytes_in_a_row(first);
  if (room == 0) return {};
  const int blocks = room >= 4 ? 4 : room >= 2 ? 2 : 1;
  const int threads = 1024 / blocks;
  share_shape share = share_of(wanted.memory, first, second);
  share.runs = std::min(share.runs, share.first.columns == 1 ? 8 : 4);
  cost::demand asked = demand_of_pair(wanted);
  asked.resident = blocks;
  asked.spread_over(double(first.rows()));
  asked.bytes_in_flight = 16.0 * share.runs * threads * double(first.rows());
  // The last rows leave the memory idle while they go back.
  const double unfilled = 1 + 0.5 * blocks * target.multiprocessors / double(first.rows());
  return candidate{
      .time = unfilled * time_for(asked, target),
      .emit =
          [=, &first, &second](emitter& out) {
            out.begin_next_step();
            command result{.shape = {checked_block_count(first.rows()), threads,
                                     threads / 32 * state_bytes(first)},
                           .summary = "one block for each row of this step and the last"};
            add_both(result.arguments, first, second);
            generate_pair(result, out.memory, first, second, share, blocks, passing_twice);
            out.add(std::move(result));
          },
      .covers_next_step = true};
}

std::optional<candidate> in_trailing_parts(const request& wanted) {
  const fusion::step& first = wanted.steps[0];
  const fusion::step& second = wanted.steps[1];
  const cost::machine& target = wanted.target;
  // The cache must hold a row, beside what passes through it meanwhile.
  if (6 * bytes_in_a_row(first) > target.cache_bytes) return {};
  const share_shape share = share_of(wanted.memory, first, second);
  // A block that moves little does not repay its signals.
  if (share.first.columns == 1 || share.runs < 4) return {};
  // Blocks that wait for a row's results request nothing.
  constexpr double waiting = 1.12;
  cost::demand asked = demand_of_pair(wanted);
  // The last row's states go to memory and back, and so does its result.
  asked.serial_nanoseconds = 4 * target.latency_nanoseconds;
  return candidate{
      .time = time_for({}, target) + waiting * time_for(asked, target),
      .emit =
          [&first, &second, parts = share.parts](emitter& out) {
            const fusion::access counters = out.cleared_counters(1 + first.rows());
            const auto partials = partial_states::allocate(out.memory, first, parts);
            out.begin_next_step();
            out.add(trailing_command(out.memory, first, second, out.target, partials, counters));
          },
      .covers_next_step = true};
}

}  // namespace

candidates trailing_passes(const request& wanted) {
  const fusion::step& first = wanted.steps[0];
  const fusion::step& second = wanted.steps[1];
  if (!is_elementwise_along_rows(second) || !can_share_a_pass(wanted.memory, first, second) ||
      !rereads_everything(wanted.memory, first, second))
    return {};
  // If the cache holds all the rows, and their results, a second kernel finds them there too.
  if (2 * first.rows() * bytes_in_a_row(first) <= wanted.target.cache_bytes) return {};
  candidates found;
  for (const auto& each : {in_two_passes(wanted), in_trailing_parts(wanted)}) {
    if (each) found.push_back(*each);
  }
  return found;
}

}  // namespace gx::detail::ops
