// The family for scatters.
#include <fmt/format.h>

#include "ops/codegen/functor.hpp"
#include "ops/families.hpp"
#include "ops/reduce/reduction.hpp"
#include "ops/scatter/binned_scatter.hpp"

namespace gx::detail::ops {
namespace {

constexpr int threads = 256;
constexpr int collecting_bytes = 24 << 10;
constexpr double bytes_of_an_atomic = 64;  // a sector of the cache, read and written

// One atomic adds four floats if they are neighbours in a slice that lies in aligned packs.
int atomic_width(const fusion::scatter_term& kind, const request& wanted) {
  const fusion::step& work = wanted.work();
  const fusion::access& targets = work.stores[0].to;
  const bool has_packs = wanted.target.has_vector_atomics() && kind.rule == ir::scatter_rule::add &&
                         targets.type == dtype::float32 && kind.stride % 4 == 0 &&
                         is_packable(wanted.memory, targets, work.column_axis(), 4) &&
                         pack_width(wanted.memory, work) == 4;
  return has_packs ? 4 : 1;
}

candidate scatter_candidate(const fusion::scatter_term& kind, const request& wanted,
                            bool collects) {
  const fusion::step& work = wanted.work();
  const int width = collects ? 1 : atomic_width(kind, wanted);
  const index_t all = divide_up(work.extents.size() / width, threads);
  const index_t blocks = collects ? std::min(all, index_t{8} * wanted.target.multiprocessors) : all;
  cost::demand asked = wanted.demand();
  asked.cached_bytes += double(blocks * (collects ? kind.size : threads)) * bytes_of_an_atomic;
  return {time_for(asked, wanted.target), [=, &work](emitter& out) {
            const int bytes = collects ? collecting_bytes : 0;
            command result{.shape = {checked_block_count(blocks), threads, bytes},
                           .summary = collects ? "atomics, in shared memory first"
                                      : kind.rule == ir::scatter_rule::replace ? "plain stores"
                                                                               : "atomics"};
            add_fused_arguments(result.arguments, work);
            result.arguments.add(kind.size);
            generate_kernel(
                result, out.memory, work,
                {"scatter",
                 {"ops/scatter/scatter.cuh"},
                 fmt::format("  static constexpr int threads = {}, width = {}, shared_bytes = {};\n"
                             "  static constexpr scatter_rule rule = scatter_rule::{};\n",
                             threads, width, bytes, text_of(kind.rule)),
                 "scatter_kernel<config, fused>",
                 {1, width}});
            out.add(std::move(result));
          }};
}

candidate appending(const fusion::scatter_term& kind, const request& wanted) {
  const fusion::step& work = wanted.work();
  return {time_for({}, wanted.target) + 1.2 * time_for(wanted.demand(), wanted.target),
          [&work, kind](emitter& out) {
            constexpr int items = 64;  // as in append.cuh
            const index_t tiles = tile_count(work, 1, threads * items);
            command result{.shape = {checked_block_count(tiles), threads, threads / 4 + 16},
                           .summary = "keeps the chosen terms in order"};
            add_fused_arguments(result.arguments, work);
            result.arguments.add_operand(out.cleared_counters(2 * (1 + tiles)), 0, use::write);
            result.arguments.add(kind.size);
            generate_kernel(result, out.memory, work,
                            {"append",
                             {"ops/scatter/append.cuh"},
                             fmt::format("  static constexpr int threads = {}, at_a_time = {};\n",
                                         threads, most_elements_per_thread(work) >= 8 ? 16 : 4),
                             "append_kernel<config, fused>"});
            out.add(std::move(result));
          }};
}

}  // namespace

candidates offer(const fusion::scatter_term& kind, const request& wanted) {
  if (kind.rule == ir::scatter_rule::append) return {appending(kind, wanted)};
  if (kind.rule == ir::scatter_rule::binned_add) {
    candidates found{binned_scatter(kind, wanted)};
    if (const std::optional<candidate> on_chip = private_bins(kind, wanted))
      found.push_back(*on_chip);
    return found;
  }
  candidates found{scatter_candidate(kind, wanted, false)};
  if (kind.rule == ir::scatter_rule::add &&
      kind.size * size_of(wanted.work().stores[0].to.type) <= collecting_bytes)
    found.push_back(scatter_candidate(kind, wanted, true));
  return found;
}

}  // namespace gx::detail::ops
