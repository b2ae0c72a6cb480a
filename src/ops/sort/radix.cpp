// The radix sort, for lines that would take many rounds of merging.
#include <fmt/format.h>

#include "fusion/plan/axes.hpp"
#include "ops/codegen/functor.hpp"
#include "ops/crossings.hpp"
#include "ops/sort/sort.hpp"

namespace gx::detail::ops {
namespace {

constexpr index_t digits = 256;

// In one element of each store.
int bytes_in(const std::vector<fusion::store>& stores) {
  int bytes = 0;
  for (const fusion::store& each : stores) bytes += size_of(each.to.type);
  return bytes;
}

// Of one pass. The larger the tile, the longer the runs that it writes, and the shorter the way
// back to a running total.
struct pass_shape {
  int threads, items;

  pass_shape(const fusion::step& work, const cost::machine& target) {
    const int bytes = bytes_in(work.stores);
    const int room = std::min(target.shared_bytes_per_block - (10 << 10), 80 << 10);
    threads = bytes > 4 && bytes <= 8 ? 512 : 384;
    items = std::min(
        {bytes > 4 ? 16 : 24, room / threads / bytes / 4 * 4, 4 * most_elements_per_thread(work)});
  }

  index_t tiles(const fusion::step& work) const { return tile_count(work, 1, threads * items); }
};

struct radix_counters {
  fusion::access counts, mail;
};

command radix_command(const emitter& out, const fusion::step& work, const radix_order& order,
                      const radix_counters& counters, std::optional<int> pass) {
  const pass_shape chosen(work, out.target);
  const index_t lines = work.batches() * work.rows();
  const index_t counting_blocks =
      std::min(chosen.tiles(work), round_up(index_t{8} * out.target.multiprocessors, lines));
  const int staged_bytes = chosen.threads * (chosen.items * bytes_in(work.stores) + 16) + 1104;
  command result{.shape = {checked_block_count(pass ? chosen.tiles(work) : counting_blocks),
                           chosen.threads, pass ? staged_bytes : int(4 * digits * order.passes)},
                 .summary = pass ? fmt::format("radix pass {} of {}", *pass + 1, order.passes)
                                 : "counts the digits"};
  add_fused_arguments(result.arguments, work);
  result.arguments.add_operand(counters.counts, 0, pass ? use::read : use::write);
  result.arguments.add_operand(counters.mail, 0, use::write);
  result.arguments.add(pass.value_or(0));
  result.arguments.add(order.lowest_bit + 8 * pass.value_or(0));
  generate_kernel(
      result, out.memory, work,
      {pass ? "radix" : "digits",
       {"ops/sort/radix.cuh"},
       fmt::format(
           "  static constexpr int threads = {}, min_blocks = {}, items = {}, passes = {};\n"
           "  static constexpr bool descends = {};\n",
           chosen.threads, is_light(work) && out.target.capability > 75 ? 2 : 1, chosen.items,
           order.passes, order.descends),
       pass ? "radix_pass_kernel<config, fused>" : "count_digits_kernel<config, fused>"});
  return result;
}

}  // namespace

cost::estimate radix_sort_time(const request& wanted, const fusion::step& work,
                               const radix_order& order) {
  constexpr double to_count = 20, for_a_pass = 110;  // instructions for each element
  const auto elements = double(work.extents.size());
  const int bytes = bytes_in(work.stores) - (order.holds_places && work.stores.size() > 1 ? 4 : 0);
  cost::demand counting =
      cost::pass_over(elements * size_of(work.stores[0].to.type),
                      elements * (to_count + 2 * program_cost(work)), wanted.target);
  // Both ends of the sort take their lines element by element.
  add_crossings(counting, work, work.row_axis(), 1);
  // Short runs are written at two thirds of the speed of a copy.
  cost::demand pass = cost::pass_over(2.5 * elements * bytes, elements * for_a_pass, wanted.target);
  pass.serial_nanoseconds = 6 * wanted.target.latency_nanoseconds;
  return time_for({}, wanted.target) + time_for(counting, wanted.target) +
         order.passes * time_for(pass, wanted.target);
}

void emit_radix_sort(emitter& out, const fusion::step& work, const radix_order& order) {
  std::vector<fusion::step> passes;
  std::array<std::vector<fusion::store>, 2> aside;
  for (int pass = 0; pass < order.passes; ++pass) {
    const bool is_last = pass + 1 == order.passes;
    if (!is_last && pass < 2)
      aside[pass] = sorting_temporaries(out.memory, work, order.holds_places);
    passes.push_back(storing_in(pass == 0 ? work : reloading(passes.back()),
                                is_last ? work.stores : aside[pass % 2]));
  }
  const auto mail_for = [&](const fusion::step& each) {
    return digits * (1 + pass_shape(each, out.target).tiles(each));
  };
  const index_t counts = work.batches() * work.rows() * order.passes * digits;
  index_t words = counts;
  for (const fusion::step& each : passes) words += mail_for(each);
  radix_counters counters{out.cleared_counters(words)};
  counters.mail = counters.counts;
  counters.mail.offset += counts;
  out.add(radix_command(out, passes[0], order, counters, std::nullopt));
  for (int pass = 0; pass < order.passes; ++pass) {
    out.add(radix_command(out, passes[pass], order, counters, pass));
    counters.mail.offset += mail_for(passes[pass]);
  }
}

}  // namespace gx::detail::ops
