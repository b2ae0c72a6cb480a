#include "ops/scan/scan.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "ops/codegen/functor.hpp"

namespace gx::detail::ops {
namespace {

// A warp if it can write neighbours. Otherwise neighbouring threads take neighbouring rows.
int team_size(const fusion::step& work) {
  return work.stores[0].to.strides[work.column_axis()] == 1 && work.columns() >= 16 ? 32 : 1;
}

}  // namespace

partial_states scan_totals(fusion::plan& whole, const fusion::step& work,
                           const architecture& target) {
  // Each team adds up the totals before its own, so there must not be too many.
  constexpr index_t max_totals_per_thread = 128;
  constexpr index_t min_elements_per_thread = 32;
  const int team = team_size(work);
  const index_t lines = work.batches() * work.rows();
  const index_t pieces =
      std::min({1024 * target.multiprocessors / (lines * team), max_totals_per_thread * team,
                work.columns() / (min_elements_per_thread * team)});
  if (pieces <= 1) return {};
  const dtype type = work.stores[0].to.type;
  return {{whole.add_temporary(type, packed_layout({1, {lines * pieces}})), type}, pieces};
}

launch scan_launch(const fusion::plan& whole, const fusion::step& work,
                   const partial_states& totals, bool finds_totals) {
  const int team = team_size(work);
  const index_t teams = work.batches() * work.rows() * std::max<index_t>(totals.per_result, 1);
  launch result{
      .shape = {checked_block_count(divide_up(teams, block_threads / team)), block_threads},
      .summary = fmt::format("{}, teams of {}", finds_totals ? "totals" : "running sums", team)};
  add_fused_arguments(result.arguments, work);
  totals.add_to(result.arguments);
  generate_kernel(
      result, whole, work,
      {"scan",
       {"ops/scan/scan.cuh"},
       fmt::format(
           "  static constexpr int team = {};\n  static constexpr bool finds_totals = {};\n", team,
           finds_totals),
       "scan_kernel<config, fused>"});
  return result;
}

}  // namespace gx::detail::ops
