// The choice of an algorithm is a pure function: enumerate, filter, score.
#include <algorithm>

#include "ops/contraction/gemm_estimate.hpp"
#include "ops/contraction/gemm_loops.hpp"
#include "ops/contraction/gemm_steps.hpp"

namespace gx::detail::ops {
namespace {

// The copies of a product's operands never take more than this.
constexpr index_t max_copied_bytes = index_t{2} << 30;
// A product is often reduced because it is too large to store, so it takes less for its rows.
constexpr index_t max_reduced_rows_bytes = index_t{128} << 20;

std::vector<gemm_tile> tiles_of(main_loop loop, const gemm_problem& problem) {
  if (uses_wgmma(loop)) return wgmma_tiles(loop, problem);
  return loop == main_loop::tiny ? tiny_tiles(problem) : pipelined_tiles(loop, problem);
}

std::optional<operand_copy> copy_for(main_loop loop, const gemm_problem& problem, side which) {
  if (uses_wgmma(loop)) return wgmma_copy(loop, problem, which);
  return loop == main_loop::tensor ? tensor_loop_copy(problem, which) : std::nullopt;
}

// Halves the step until its copies fit: first its batches, and then the longer of its sides.
std::optional<fusion::step> largest_panel(const gemm_algorithm& algorithm, fusion::step work) {
  constexpr index_t multiple = 256;  // keeps tiles whole, and accesses aligned
  const std::optional<operand_copy>& left = algorithm.copies[int(side::left)];
  while (left && work.reducing() && work.extents.rank == 2 && !work.is_reduced(work.row_axis()) &&
         work.rows() > multiple &&
         left->bytes(operand_of(work, side::left).extents) > max_reduced_rows_bytes)
    work.extents[work.row_axis()] = round_up(divide_up(work.rows(), 2), multiple);
  while (algorithm.copied_bytes(work) > max_copied_bytes) {
    int axis = 0;
    while (axis < work.row_axis() && work.extents[axis] == 1) ++axis;
    const bool is_batch = axis < work.row_axis();
    if (!is_batch && work.columns() > work.rows()) axis = work.column_axis();
    if (work.reducing() || (!is_batch && work.extents[axis] <= multiple)) return std::nullopt;
    work.extents[axis] = round_up(divide_up(work.extents[axis], 2), is_batch ? 1 : multiple);
  }
  return work;
}

bool is_faster(const gemm_algorithm& a, const gemm_algorithm& b) { return a.time < b.time; }

// For clusters of the tile, in one wave.
index_t places_for(const gemm_tile& tile, const cost::machine& target) {
  return target.multiprocessors / tile.cluster_size() * tile.blocks;
}

// The fastest way to cut the depth, if there is one that gives idle multiprocessors work.
std::optional<gemm_algorithm> sliced(const gemm_algorithm& whole, const gemm_problem& problem) {
  const fusion::step& work = problem.first();
  const gemm_tile& tile = whole.tile;
  if (problem.is_group || whole.loop == main_loop::tiny || work.extents.rank == max_rank)
    return std::nullopt;
  const index_t places = places_for(tile, problem.target);
  const index_t clusters =
      tile_count(work, tile.rows * tile.cluster_rows, tile.columns * tile.cluster_columns);
  std::optional<gemm_algorithm> best;
  for (const index_t wanted : {places / 2 / clusters, places / clusters, 2 * places / clusters}) {
    const index_t blocks =
        divide_up(work.product()->depth, std::max<index_t>(wanted, 1) * tile.depth);
    gemm_algorithm candidate = whole;
    candidate.slice_depth = std::max<index_t>(blocks, 2) * tile.depth;
    candidate.slices = divide_up(work.product()->depth, candidate.slice_depth);
    if (candidate.slices < 2) continue;
    candidate.workspace_bytes = candidate.slice_bytes(work);
    candidate.time = multiplying_time(candidate, problem);
    if (!best || is_faster(candidate, *best)) best = candidate;
  }
  return best;
}

// Each tile, with the depth whole and in slices. The copies are not counted yet.
std::vector<gemm_algorithm> tilings(gemm_algorithm algorithm, std::span<const gemm_tile> tiles,
                                    const gemm_problem& problem) {
  std::vector<gemm_algorithm> found;
  algorithm.panel = problem.first().extents;
  for (const gemm_tile& tile : tiles) {
    algorithm.tile = tile;
    algorithm.time = multiplying_time(algorithm, problem);
    found.push_back(algorithm);
    if (const auto cut = sliced(algorithm, problem)) found.push_back(*cut);
  }
  return found;
}

// A last wave that is mostly empty takes as long as a full one. Its rows can be a product of their
// own, with smaller tiles or in slices.
std::optional<gemm_algorithm> with_tail(const gemm_algorithm& whole,
                                        std::span<const gemm_tile> tiles,
                                        const gemm_problem& problem) {
  const fusion::step& work = problem.first();
  if (problem.is_group || whole.slices > 1 || work.extents.rank > 2 || work.reducing() ||
      work.mask || work.product()->has_formula() || work.product()->has_triangular())
    return std::nullopt;
  const gemm_tile& tile = whole.tile;
  const index_t height = tile.rows * tile.cluster_rows;
  const index_t across = divide_up(work.columns(), tile.columns * tile.cluster_columns);
  const index_t places = places_for(tile, problem.target);
  const index_t rows = divide_up(work.rows(), height) * across / places * places / across * height;
  if (rows >= work.rows() || 2 * rows <= work.rows()) return std::nullopt;

  const std::vector<fusion::step> parts = cut_into_panels(work, {2, {rows, work.columns()}});
  const std::vector<gemm_algorithm> tails =
      tilings(whole, tiles, {problem.memory, {&parts[1], 1}, problem.target});
  gemm_algorithm head = whole;
  head.panel = parts[0].extents;
  head.tail =
      std::make_shared<gemm_algorithm>(*std::min_element(tails.begin(), tails.end(), is_faster));
  head.workspace_bytes = head.tail->workspace_bytes;
  head.time =
      multiplying_time(head, {problem.memory, {&parts[0], 1}, problem.target}) + head.tail->time;
  // Under a power limit, busy multiprocessors run faster while others idle, so a small gain is
  // none.
  constexpr double needed_gain = 1.04;
  if (whole.time < needed_gain * head.time) return std::nullopt;
  return head;
}

std::vector<gemm_algorithm> algorithms_of(main_loop loop, const gemm_problem& problem) {
  const std::vector<gemm_tile> tiles = tiles_of(loop, problem);
  if (tiles.empty()) return {};
  const gemm_algorithm model{
      loop, {}, {copy_for(loop, problem, side::left), copy_for(loop, problem, side::right)}};
  // A copy would be a further launch.
  if (problem.is_group)
    return model.copies[0] || model.copies[1] ? std::vector<gemm_algorithm>{}
                                              : tilings(model, tiles, problem);
  const std::optional<fusion::step> panel = largest_panel(model, problem.first());
  if (!panel) return {};

  const double panels = double(problem.first().extents.size()) / double(panel->extents.size());
  std::vector<gemm_algorithm> found =
      tilings(model, tiles, {problem.memory, {&*panel, 1}, problem.target});
  for (std::size_t i = 0, count = found.size(); i < count && panels == 1; ++i) {
    if (auto parted = with_tail(found[i], tiles, problem)) found.push_back(std::move(*parted));
  }
  for (gemm_algorithm& each : found) {
    each.workspace_bytes += each.copied_bytes(*panel);
    each.time =
        panels * each.time + copying_time(each, problem.first(), panel->extents, problem.target);
  }
  return found;
}

}  // namespace

std::vector<gemm_algorithm> gemm_algorithms(const gemm_problem& problem) {
  using enum main_loop;
  std::vector<gemm_algorithm> found;
  for (const main_loop loop : {wgmma, split_float, tensor, fp64_tensor, simt, tiny}) {
    const std::vector<gemm_algorithm> own = algorithms_of(loop, problem);
    found.insert(found.end(), own.begin(), own.end());
  }
  return found;
}

}  // namespace gx::detail::ops
