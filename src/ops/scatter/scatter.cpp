// The family for scatters.
#include <fmt/format.h>

#include "ops/codegen/functor.hpp"
#include "ops/families.hpp"

namespace gx::detail::ops {

candidates offer(const fusion::scatter_term& kind, const request& wanted) {
  constexpr int threads = 256;
  constexpr double bytes_of_an_atomic = 64;  // a sector of the cache, read and written
  const fusion::step& work = wanted.work();
  cost::demand asked = wanted.demand();
  asked.cached_bytes += double(work.extents.size()) * bytes_of_an_atomic;
  return {{time_for(asked, wanted.target), [&work, kind](emitter& out) {
             command result{
                 .shape = {checked_block_count(divide_up(work.extents.size(), threads)), threads},
                 .summary = "atomics"};
             add_fused_arguments(result.arguments, work);
             generate_kernel(result, out.memory, work,
                             {"scatter",
                              {"ops/scatter/scatter.cuh"},
                              fmt::format("  static constexpr bool takes_maximum = {};\n",
                                          kind.combine == operation::maximum),
                              "scatter_kernel<config, fused>"});
             out.add(std::move(result));
           }}};
}

}  // namespace gx::detail::ops
