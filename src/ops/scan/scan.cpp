// The family for running sums.
#include <fmt/format.h>

#include <algorithm>

#include "ops/codegen/functor.hpp"
#include "ops/families.hpp"
#include "ops/reduce/reduction.hpp"
#include "ops/short_rows/short_rows.hpp"

namespace gx::detail::ops {
namespace {

// A warp if it can write neighbours. Otherwise neighbouring threads take neighbouring rows.
int team_size(const fusion::step& work) {
  return work.stores[0].to.strides[work.column_axis()] == 1 && work.columns() >= 16 ? 32 : 1;
}

// Into how many segments rows can be cut, so that there are enough to fill the GPU.
index_t useful_segments(const fusion::step& work, const cost::machine& target) {
  // Each team adds up the totals before its own, so there must not be too many.
  constexpr index_t max_totals_per_thread = 128;
  constexpr index_t min_elements_per_thread = 32;
  const int team = team_size(work);
  const index_t lines = work.batches() * work.rows();
  return std::min({1024 * target.multiprocessors / (lines * team), max_totals_per_thread * team,
                   work.columns() / (min_elements_per_thread * team)});
}

command scan_command(const fusion::buffer_table& memory, const fusion::step& work,
                     const partial_states& totals, bool finds_totals) {
  const int team = team_size(work);
  const index_t teams = work.batches() * work.rows() * std::max<index_t>(totals.per_result, 1);
  command result{
      .shape = {checked_block_count(divide_up(teams, block_threads / team)), block_threads},
      .summary = fmt::format("{}, teams of {}", finds_totals ? "totals" : "running sums", team)};
  add_fused_arguments(result.arguments, work);
  totals.add_to(result.arguments, finds_totals ? use::write : use::read);
  generate_kernel(
      result, memory, work,
      {"scan",
       {"ops/scan/scan.cuh"},
       fmt::format(
           "  static constexpr int team = {};\n  static constexpr bool finds_totals = {};\n", team,
           finds_totals),
       "scan_kernel<config, fused>"});
  return result;
}

// With several segments, a first pass finds the total of each.
candidate in_segments(const request& wanted, index_t segments) {
  constexpr int elements_per_round = 8;
  const fusion::step& work = wanted.work();
  cost::demand asked = wanted.demand();
  asked.bytes_in_flight /=
      2 * double(divide_up(work.columns(), segments * team_size(work) * elements_per_round));
  return {(segments > 1 ? 1.5 : 1) * time_for(asked, wanted.target),
          [&work, segments](emitter& out) {
            partial_states totals;
            if (segments > 1) {
              const dtype type = work.stores[0].to.type;
              const shape extents{1, {work.batches() * work.rows() * segments}};
              totals = {{out.memory.add_temporary(type, packed_layout(extents)), type}, segments};
              out.add(scan_command(out.memory, work, totals, true));
            }
            out.add(scan_command(out.memory, work, totals, false));
          }};
}

}  // namespace

candidates offer(const ir::scan& /*kind*/, const request& wanted) {
  candidates found{in_segments(wanted, 1)};
  if (const std::optional<candidate> in_one_thread = short_rows(wanted))
    found.insert(found.begin(), *in_one_thread);
  if (const index_t segments = useful_segments(wanted.work(), wanted.target); segments > 1)
    found.push_back(in_segments(wanted, segments));
  return found;
}

}  // namespace gx::detail::ops
