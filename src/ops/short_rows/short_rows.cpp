#include "ops/short_rows/short_rows.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "fusion/plan/axes.hpp"
#include "ops/codegen/functor.hpp"
#include "ops/crossings.hpp"
#include "ops/reduce/reduction.hpp"

namespace gx::detail::ops {
namespace {

constexpr int threads = 128;
constexpr int pack_bytes = fusion::max_alignment;
constexpr int max_share_bytes = 256;  // of one operand
constexpr int max_share = 64;
// The length of a row is compiled in, which only a large step repays.
constexpr index_t min_elements = 1 << 18;

// Whether each row follows the one before it, from an aligned start.
bool is_dense(const fusion::buffer_table& memory, const fusion::step& work,
              fusion::access elements) {
  const index_t pitch = std::exchange(elements.strides[work.row_axis()], 0);
  return pitch == work.columns() && is_packable(memory, elements, work.column_axis(), pack_bytes);
}

struct share_shape {
  int rows = 1;             // the fewest that fill whole packs of each dense operand
  int bytes = 0;            // in the widest of those
  std::uint64_t dense = 0;  // a bit for each load, and then each store
};

std::optional<share_shape> share_of(const fusion::buffer_table& memory, const fusion::step& work) {
  if (work.columns() < 2 || work.columns() > max_share || work.rows() < threads) return {};
  std::vector<fusion::access> operands = work.loads;
  for (const fusion::store& result : work.stores) operands.push_back(result.to);
  share_shape share;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (!is_dense(memory, work, operands[i])) continue;
    const int row_bytes = int(work.columns()) * size_of(operands[i].type);
    share.rows = std::max(share.rows, pack_bytes / std::gcd(row_bytes, pack_bytes));
    share.bytes = std::max(share.bytes, row_bytes);
    share.dense |= std::uint64_t{1} << i;
  }
  if (share.dense == 0) return {};
  constexpr int min_share_bytes = 32;  // or starting the blocks takes longer than their work
  while (share.rows * share.bytes < min_share_bytes) share.rows *= 2;
  share.bytes *= share.rows;
  const bool fits =
      share.bytes <= max_share_bytes &&
      share.rows * work.columns() <=
          std::min(max_share, (work.reducing() ? 2 : 1) * most_elements_per_thread(work)) &&
      4 * round_up(work.rows(), index_t{threads} * share.rows) <= 5 * work.rows();
  return fits ? std::optional(share) : std::nullopt;
}

// The other skeletons move whole packs too where rows consist of them, and a team of a reduction is
// busy enough with a line of the cache.
bool has_better_skeleton(const fusion::buffer_table& memory, const fusion::step& work) {
  const int width = widest_pack(work);
  if (work.kind.is<fusion::map_term>() && work.columns() > 16) return true;
  if (work.kind.is<ir::scan>() || work.columns() % width != 0) return false;
  if (work.reducing()) return work.columns() / width >= 8;
  return is_packable(memory, work.stores[0].to, work.column_axis(), width) &&
         std::all_of(work.loads.begin(), work.loads.end(), [&](const fusion::access& load) {
           return !load.touches_memory() || std::abs(load.strides[work.column_axis()]) <= 1;
         });
}

command short_rows_command(const fusion::buffer_table& memory, const fusion::step& work,
                           const share_shape& share) {
  const int width = pack_width(memory, work);
  const int shared_bytes = threads * (share.bytes / pack_bytes | 1) * pack_bytes;
  command result{.shape = {checked_block_count(tile_count(work, threads * share.rows, max_share)),
                           threads, shared_bytes},
                 .summary = fmt::format("short rows, {} for each thread", share.rows)};
  add_fused_arguments(result.arguments, work);
  generate_kernel(
      result, memory, work,
      {"short_rows",
       {"ops/short_rows/short_rows.cuh"},
       fmt::format("  static constexpr int threads = {}, rows = {}, runs = {}, width = {}, "
                   "phases = {}, shared_bytes = {};\n"
                   "  static constexpr uint64 dense = {:#b};\n"
                   "  using scanner = {};\n",
                   threads, share.rows, work.columns() / width, width, rounds_of(work),
                   shared_bytes, share.dense, scan_reducer(work)),
       "short_rows_kernel<config, fused>",
       {work.rows() % share.rows == 0 ? share.rows : 1, width}});
  return result;
}

}  // namespace

std::optional<candidate> short_rows(const request& wanted) {
  if (wanted.work().mask || wanted.work().extents.size() < min_elements) return {};
  fusion::step work = wanted.work();
  if (work.kind.is<fusion::map_term>() && work.rows() < work.columns())
    swap_axes(work, work.row_axis(), work.column_axis());
  if (work.kind.is<ir::scan>()) merge_lines(work);
  if (work.reducing() && work.kept_count() != work.batches() * work.rows()) return {};
  const std::optional<share_shape> share = share_of(wanted.memory, work);
  if (!share || (work.reducing() && !work.is_reduced(work.column_axis())) ||
      has_better_skeleton(wanted.memory, work))
    return {};
  cost::demand asked = wanted.demand();
  add_short_runs(asked, work);
  add_crossings(asked, work, work.row_axis(), 32);
  return candidate{time_for(asked, wanted.target), [work, share](emitter& out) {
                     out.add(short_rows_command(out.memory, work, *share));
                   }};
}

}  // namespace gx::detail::ops
