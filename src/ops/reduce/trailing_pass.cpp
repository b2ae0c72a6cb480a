#include "ops/reduce/trailing_pass.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "ops/codegen/functor.hpp"
#include "ops/reduce/step_pairs.hpp"

namespace gx::detail::ops {
namespace {

bool is_elementwise_along_rows(const fusion::step& work) {
  return !work.product && !work.sparse && !work.reducing && !work.solve && !work.scans &&
         !work.mask && !work.is_indexed() &&
         std::all_of(work.loads.begin(), work.loads.end(), [](const fusion::access& load) {
           return !load.touches_memory() || std::abs(load.strides[1]) <= 1;
         });
}

// The planner keeps a step's stores off what that step reads, but not off what earlier ones read.
bool rereads_everything(const fusion::plan& whole, const fusion::step& first,
                        const fusion::step& second) {
  return std::all_of(first.loads.begin(), first.loads.end(), [&](const fusion::access& load) {
    return load.buffer == fusion::counter_buffer || source_in(whole, second, load) >= 0;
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
  int width;
  int runs;
};

share_shape share_of(const fusion::plan& whole, const fusion::step& first,
                     const fusion::step& second) {
  constexpr int max_runs = 8;
  const int width = std::min(pack_width(whole, first), pack_width(whole, second));
  const int most = std::min(most_elements_per_thread(first), most_elements_per_thread(second));
  return {width, std::min(most / width, max_runs)};
}

}  // namespace

index_t trailing_parts(const fusion::plan& whole, const fusion::step& first,
                       const fusion::step& second) {
  if (!is_elementwise_along_rows(second) || !can_share_a_pass(whole, first, second) ||
      !rereads_everything(whole, first, second))
    return 0;
  // L2 must hold a row, and would hold all of a smaller matrix between two kernels too.
  constexpr index_t max_row_bytes = 8 << 20;
  constexpr index_t min_bytes = 64 << 20;
  const index_t row_bytes = bytes_in_a_row(first);
  if (row_bytes > max_row_bytes || row_bytes * first.rows() < min_bytes) return 0;
  const auto [width, runs] = share_of(whole, first, second);
  // A block that moves little does not repay its signals.
  if (width == 1 || runs < 4) return 0;
  const int part = block_threads * runs * width;
  return first.columns() >= part ? divide_up(first.columns(), part) : 0;
}

launch trailing_launch(const fusion::plan& whole, const fusion::step& first,
                       const fusion::step& second, const architecture& target,
                       const partial_states& partials, const fusion::access& counters) {
  const auto [width, runs] = share_of(whole, first, second);
  // A row, and as many parts as pass while its states are combined.
  const index_t lag =
      std::max<index_t>(partials.per_result, target.multiprocessors) + target.multiprocessors;
  launch result{.shape = {checked_block_count(first.rows() * partials.per_result + lag),
                          block_threads, block_threads / 32 * state_bytes(first) + 16},
                .summary = fmt::format("one pass for this step and the last, {} parts in a row",
                                       partials.per_result)};
  add_fused_arguments(result.arguments, first);
  add_fused_arguments(result.arguments, second);
  partials.add_to(result.arguments);
  result.arguments.add_operand(counters, 0);
  result.arguments.add(lag);
  const pack_widths widths{1, width};
  generate_kernel(result, whole, first,
                  {"trail",
                   {"ops/reduce/trailing_pass.cuh"},
                   fmt::format("  static constexpr int threads = {}, width = {}, runs = {}, "
                               "state_bytes = {};\n",
                               block_threads, width, runs, state_bytes(first)),
                   "trailing_pass<config, fused, second>",
                   widths,
                   functor_source("second", whole, {&second, 1}, widths)});
  add_definitions(result.kernel, second);
  return result;
}

}  // namespace gx::detail::ops
