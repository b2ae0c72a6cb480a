#include "ops/scatter/binned_scatter.hpp"

#include <gx/core/binned_sum.hpp>

#include <fmt/format.h>

#include <numeric>

#include "ops/codegen/functor.hpp"
#include "ops/reduce/reduction.hpp"

namespace gx::detail::ops {
namespace {

constexpr index_t fan = 32;

// The number of nodes at each level above the rows. The last may have a few times `fan`.
std::vector<index_t> levels_of(const fusion::step& work) {
  std::vector<index_t> counts;
  for (index_t count = work.rows(); count > 4 * fan;)
    counts.push_back(count = divide_up(count, fan));
  return counts;
}

void emit_stages(emitter& out, const fusion::scatter_term& kind, const fusion::step& work) {
  const int width = std::min(pack_width(out.memory, work), 4);
  const index_t packs = work.batches() * work.columns() / width;
  const dtype term = compute_type(work.stores[0].to.type);
  const std::vector<index_t> levels = levels_of(work);
  const index_t nodes = std::accumulate(levels.begin(), levels.end(), index_t{0});
  const auto temporary = [&](index_t bytes) {
    return fusion::access{
        out.memory.add_temporary(dtype::uint8, packed_layout({1, {std::max<index_t>(bytes, 1)}})),
        dtype::uint8};
  };
  const index_t sum_bytes = index_t{sizeof(math::binned_sum<float>)} * (is_complex(term) ? 2 : 1);
  const bool has_few_terms = 16 * work.rows() < kind.length;
  const std::array buffers{
      has_few_terms ? temporary(4 * kind.length) : out.cleared_counters(kind.length),
      temporary(4 * (work.rows() + nodes)), temporary(nodes * packs * width * sum_bytes)};

  const auto add = [&](std::string_view stage, index_t threads, index_t level, std::string summary,
                       int shared_bytes = 0) {
    command result{.shape = {checked_block_count(divide_up(threads, block_threads)), block_threads,
                             shared_bytes},
                   .summary = std::move(summary)};
    add_fused_arguments(result.arguments, work);
    for (const fusion::access& buffer : buffers)
      result.arguments.add_operand(buffer, 0, use::write);
    for (const index_t number : {kind.length, kind.stride, level}) result.arguments.add(number);
    generate_kernel(result, out.memory, work,
                    {"scatter",
                     {"ops/scatter/binned_scatter.cuh"},
                     fmt::format("  using term = {};\n  static constexpr int threads = {}, width = "
                                 "{}, shared_bytes = {};\n"
                                 "  static constexpr scatter_stage stage = scatter_stage::{};\n",
                                 device_type_name(term), block_threads, width, shared_bytes, stage),
                     "binned_scatter<config, fused>",
                     {1, width}});
    out.add(std::move(result));
  };
  if (has_few_terms) add("clear", work.rows(), 0, "clears the lists of the targets");
  constexpr int targets_in_block = 3072;
  if (const index_t threads = index_t{8} * out.target.multiprocessors * block_threads;
      kind.length <= targets_in_block && work.rows() >= 1 << 16) {
    add("link_in_block", std::min(threads, work.rows() / 8), 0,
        "links the terms of each target, in shared memory first", 8 * targets_in_block);
  } else {
    add("link", work.rows(), 0, "links the terms of each target");
  }
  for (index_t level = 1; level <= std::ssize(levels); ++level)
    add("skip", levels[level - 1] * packs, level,
        fmt::format("sums stretches of the lists, level {}", level));
  add("finish", std::min(work.rows(), kind.length) * packs, std::ssize(levels),
      "binned sums along the lists");
}

}  // namespace

candidate binned_scatter(const fusion::scatter_term& kind, const request& wanted) {
  constexpr double instructions_for_a_term = 60;
  constexpr double bytes_for_a_row = 4 * 64;  // its link and its terms, each written and read apart
  const fusion::step& work = wanted.work();
  cost::demand asked = wanted.demand();
  asked.instructions += instructions_for_a_term * double(work.extents.size()) / asked.blocks;
  // Lists that outgrow the cache are followed through memory.
  const bool is_cached = 2 * asked.memory_bytes < double(wanted.target.cache_bytes);
  (is_cached ? asked.cached_bytes : asked.memory_bytes) += bytes_for_a_row * double(work.rows());
  asked.serial_nanoseconds = std::min(double(work.rows()) / double(kind.length), 3.0 * fan) *
                             double(1 + levels_of(work).size()) *
                             wanted.target.latency_nanoseconds / 2;
  return {time_for(asked, wanted.target) +
              double(2 + levels_of(work).size()) * time_for({}, wanted.target),
          [&work, kind](emitter& out) { emit_stages(out, kind, work); }};
}

}  // namespace gx::detail::ops
