// Binned sums in shared memory, after the terms have been sorted into buckets that fit there.
#include <gx/core/binned_sum.hpp>

#include <fmt/format.h>

#include <bit>

#include "fusion/plan/axes.hpp"
#include "fusion/plan/layouts.hpp"
#include "ops/codegen/functor.hpp"
#include "ops/scatter/binned_scatter.hpp"
#include "ops/sort/sort.hpp"

namespace gx::detail::ops {
namespace {

constexpr int threads = 512, items = 8;
constexpr int bucket_bits = 11, bucket = 1 << bucket_bits;
constexpr int bytes_for_a_target = sizeof(math::binned_sum<float>);

index_t buckets_of(const fusion::scatter_term& kind) { return kind.size / bucket + 1; }

radix_order bucket_order(const fusion::scatter_term& kind) {
  return {.lowest_bit = bucket_bits,
          .passes = divide_up(int(std::bit_width(std::uint64_t(buckets_of(kind) - 1))), 8)};
}

// A map that gives each term's target and the term, in stores that have no buffers yet.
fusion::step pairs_of(const fusion::scatter_term& kind, fusion::step work) {
  const auto counter = [&](index_t first, const per_axis& strides = {}) {
    return work.load({fusion::counter_buffer, dtype::int64, first, strides});
  };
  const int term = work.stores[0].value, distance = work.stores[1].value;
  const int is_dropped = work.apply(operation::less, dtype::boolean, {distance, counter(0)});
  const int place =
      work.apply(operation::add, dtype::int64, {distance, counter(0, work.stores[0].to.strides)});
  const int target =
      work.apply(operation::where, dtype::int64, {is_dropped, counter(kind.size), place});
  // The order of the terms is free, so it is that in which they are read.
  const per_axis strides = dominant_strides(work);
  if (std::abs(strides[work.row_axis()]) == 1) swap_axes(work, work.row_axis(), work.column_axis());
  const per_axis packed = fusion::normalized(packed_layout(work.extents)).strides;
  work.kind = fusion::map_term{};
  work.stores = {
      {{fusion::counter_buffer, dtype::uint32, 0, packed}, work.convert(target, dtype::uint32)},
      {{fusion::counter_buffer, work.program[term].type, 0, packed}, term}};
  order_axes(work);
  return work;
}

// Returns the step that reads them.
fusion::step sort_into_buckets(emitter& out, fusion::step pairs, const radix_order& order) {
  const auto with_buffers = [&](const fusion::step& each) {
    return storing_in(each, sorting_temporaries(out.memory, each, false));
  };
  if (pairs.extents.size() > pairs.columns()) {
    pairs = with_buffers(pairs);
    out.lower(pairs, "stores the terms; ");
    pairs = reloading(pairs);
    order_axes(pairs);
  }
  pairs = with_buffers(pairs);
  emit_radix_sort(out, pairs, order);
  return reloading(pairs);
}

void emit_stages(emitter& out, const fusion::scatter_term& kind, const fusion::step& work) {
  fusion::step pairs = pairs_of(kind, work);
  const index_t buckets = buckets_of(kind), terms = work.extents.size();
  if (buckets > 1) pairs = sort_into_buckets(out, pairs, bucket_order(kind));
  const index_t piece =
      round_up(std::max<index_t>(divide_up(terms, index_t{4} * out.target.multiprocessors),
                                 index_t{4} * bucket),
               index_t{threads} * items);
  const index_t cuts = (terms - 1) / piece;
  const auto temporary = [&](index_t bytes) {
    return fusion::access{out.memory.add_temporary(dtype::uint8, packed_layout({1, {bytes}})),
                          dtype::uint8};
  };
  const std::array buffers{work.stores[0].to, temporary(4 * buckets),
                           temporary(1 + 2 * cuts * bucket * bytes_for_a_target)};
  for (fusion::store& each : pairs.stores) each.to.buffer = fusion::counter_buffer;

  const auto add = [&](std::string_view stage, index_t blocks, std::string summary) {
    command result{.shape = {checked_block_count(blocks), threads,
                             stage == "collect" ? bucket * bytes_for_a_target : 0},
                   .summary = std::move(summary)};
    add_fused_arguments(result.arguments, pairs);
    for (const fusion::access& buffer : buffers)
      result.arguments.add_operand(buffer, 0, use::write);
    result.arguments.add(kind.size);
    result.arguments.add(piece);
    generate_kernel(
        result, out.memory, pairs,
        {"bins",
         {"ops/scatter/private_bins.cuh"},
         fmt::format("  using term = {};\n  using element = {};\n"
                     "  static constexpr int threads = {}, items = {}, bucket = {};\n"
                     "  static constexpr bins_stage stage = bins_stage::{};\n",
                     device_type_name(pairs.stores[1].to.type),
                     device_type_name(work.stores[0].to.type), threads, items, bucket, stage),
         "private_bins<config, fused>"});
    out.add(std::move(result));
  };
  if (buckets > 1) add("find_buckets", divide_up(buckets, threads), "finds the buckets");
  add("collect", buckets + cuts, "binned sums in shared memory");
  if (cuts > 0) add("merge", cuts * bucket * 8 / threads, "merges the sums of long buckets");
}

}  // namespace

std::optional<candidate> private_bins(const fusion::scatter_term& kind, const request& wanted) {
  constexpr index_t min_terms = 1 << 16;  // fewer would not repay the further compiles
  constexpr double instructions_for_a_term = 150, instructions_for_a_target = 100;
  const fusion::step& work = wanted.work();
  const index_t terms = work.extents.size();
  if (is_complex(work.stores[0].to.type) || terms < min_terms ||
      std::max(terms, kind.size) > max_radix_length)
    return std::nullopt;
  cost::demand asked = wanted.demand();
  asked.instructions +=
      (instructions_for_a_term * double(terms) + instructions_for_a_target * double(kind.size)) /
      asked.blocks;
  asked.serial_nanoseconds = 20 * wanted.target.latency_nanoseconds;
  cost::estimate time = time_for(asked, wanted.target);
  if (buckets_of(kind) > 1) {
    const fusion::step pairs = pairs_of(kind, work);
    const radix_order order = bucket_order(kind);
    const double share = pairs.rows() > 1 ? 1 + 1.0 / order.passes : 1;  // to store them first
    time += share * radix_sort_time(wanted, pairs, order);
  }
  return candidate{time, [&work, kind](emitter& out) { emit_stages(out, kind, work); }};
}

}  // namespace gx::detail::ops
