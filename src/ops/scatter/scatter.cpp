// The family for scatters.
#include <fmt/format.h>

#include "ops/codegen/functor.hpp"
#include "ops/families.hpp"
#include "ops/scatter/binned_scatter.hpp"

namespace gx::detail::ops {
namespace {

constexpr int threads = 256;
constexpr int collecting_bytes = 24 << 10;
constexpr double bytes_of_an_atomic = 64;  // a sector of the cache, read and written

candidate scatter_candidate(const fusion::scatter_term& kind, const request& wanted, index_t blocks,
                            bool collects) {
  const fusion::step& work = wanted.work();
  cost::demand asked = wanted.demand();
  asked.cached_bytes +=
      double(collects ? blocks * kind.size : work.extents.size()) * bytes_of_an_atomic;
  return {time_for(asked, wanted.target), [&work, kind, blocks, collects](emitter& out) {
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
                 fmt::format("  static constexpr int threads = {}, shared_bytes = {};\n"
                             "  static constexpr scatter_rule rule = scatter_rule::{};\n",
                             threads, bytes, text_of(kind.rule)),
                 "scatter_kernel<config, fused>"});
            out.add(std::move(result));
          }};
}

}  // namespace

candidates offer(const fusion::scatter_term& kind, const request& wanted) {
  if (kind.rule == ir::scatter_rule::binned_add) return {binned_scatter(kind, wanted)};
  const fusion::step& work = wanted.work();
  const index_t blocks = divide_up(work.extents.size(), threads);
  candidates found{scatter_candidate(kind, wanted, blocks, false)};
  if (kind.rule == ir::scatter_rule::add &&
      kind.size * size_of(work.stores[0].to.type) <= collecting_bytes) {
    found.push_back(scatter_candidate(
        kind, wanted, std::min(blocks, index_t{8} * wanted.target.multiprocessors), true));
  }
  return found;
}

}  // namespace gx::detail::ops
