// Maps whose operands have their axes in different orders, whatever their lengths and alignment.
#include "ops/map/dealing.hpp"

#include <fmt/format.h>
#include <range/v3/algorithm/stable_sort.hpp>

#include <algorithm>
#include <bit>

#include "fusion/plan/axes.hpp"
#include "fusion/plan/demand.hpp"

namespace gx::detail::ops {
namespace {

constexpr int max_threads = 384;
constexpr index_t max_layers = 32;

// Those along which it varies, from the shortest stride.
std::vector<int> axes_of(const fusion::step& work, const fusion::access& elements) {
  std::vector<int> axes;
  for (int axis = 0; axis < work.extents.rank && elements.touches_memory(); ++axis) {
    if (elements.strides[axis] != 0) axes.push_back(axis);
  }
  ranges::stable_sort(axes, {}, [&](int axis) { return std::abs(elements.strides[axis]); });
  return axes;
}

// The last axes of a step whose tiles suit both the lead and this load. Empty if it needs none.
std::vector<int> tile_axes(const fusion::step& work, const fusion::access& lead,
                           const fusion::access& load) {
  const std::vector<int> read = axes_of(work, load);
  const std::vector<int> written = axes_of(work, lead);
  if (read.size() < 2 || written.size() < 2 ||
      8 * bytes_of(load, work.extents) <= double(work.extents.size()) * size_of(load.type))
    return {};
  const auto is_short = [&](int axis) {
    return work.extents[axis] <= max_layers && work.extents[axis] * size_of(load.type) < 128;
  };
  if (const int rows = read[read[0] == written[0] ? 1 : 0];
      is_short(written[0]) && rows != written[1])
    return {written[0], rows, written[1]};
  if (read[0] == written[0]) return {};
  if (is_short(read[0]) && read[1] != written[0]) return {read[0], read[1], written[0]};
  return {read[0], written[0]};
}

// What the step's only large operand would look like as a load, if it is gathered along one axis
// and is contiguous along another. The slices that are picked count as far apart.
std::optional<fusion::access> gathered_operand(const fusion::step& work) {
  const auto is_large = [&](const fusion::access& load) {
    return load.touches_memory() &&
           8 * bytes_of(load, work.extents) > double(work.extents.size()) * size_of(load.type);
  };
  if (std::ranges::any_of(work.loads, is_large) || work.stores.size() > 1) return std::nullopt;
  for (const fusion::instruction& item : work.program) {
    if (item.kind != fusion::instruction_kind::apply || item.code != operation::fetch) continue;
    const fusion::instruction& address = work.program[item.operands[0]];
    if (address.kind != fusion::instruction_kind::load) continue;
    fusion::access elements{work.loads[address.source].buffer, item.type, 0,
                            work.loads[address.source].strides};
    for (index_t& stride : std::span(elements.strides).first(work.extents.rank))
      stride = stride == 0 ? work.extents.size() : stride / size_of(item.type);
    const index_t shortest = std::abs(elements.strides[axes_of(work, elements)[0]]);
    if (shortest == 1 || work.crosses_along(work.loads[address.source], work.row_axis()))
      return elements;
  }
  return std::nullopt;
}

std::optional<dealing_shape> arranged(const fusion::step& work, const fusion::access& lead) {
  const std::optional<fusion::access> gathered =
      work.is_indexed() ? gathered_operand(work) : std::nullopt;
  const std::span<const fusion::access> read =
      gathered ? std::span(&*gathered, 1) : std::span(work.loads);
  const auto first = std::ranges::find_if(
      read, [&](const fusion::access& load) { return !tile_axes(work, lead, load).empty(); });
  if (first == read.end()) return std::nullopt;
  const std::vector<int> inner = tile_axes(work, lead, *first);
  dealing_shape chosen{work};
  if (inner.size() == 3) {
    chosen.layers = int(work.extents[inner[0]]);
    chosen.reads_layers_first = axes_of(work, *first)[0] == inner[0];
    chosen.writes_layers_first = axes_of(work, lead)[0] == inner[0];
  }
  chosen.deals_results = gathered.has_value();
  if (gathered) chosen.bytes = size_of(work.stores[0].to.type);
  for (std::size_t i = 0; i < work.loads.size() && !gathered; ++i) {
    if (tile_axes(work, lead, work.loads[i]) != inner) continue;
    chosen.dealt |= std::uint64_t{1} << i;
    chosen.bytes = std::max(chosen.bytes, size_of(work.loads[i].type));
  }
  std::vector<int> order;
  for (int axis = 0; axis < work.extents.rank; ++axis) {
    if (std::count(inner.begin(), inner.end(), axis) == 0) order.push_back(axis);
  }
  order.insert(order.end(), inner.begin(), inner.end());
  select_axes(chosen.work, order);
  renumber_results(chosen.work);
  return chosen;
}

// Makes the runs that are read about as long as those that are written.
void choose_tile(dealing_shape& chosen) {
  const auto at_most = [](int limit) { return int(std::bit_floor(unsigned(std::max(limit, 1)))); };
  const int threads = at_most(max_threads / chosen.layers);
  const int elements =
      threads *
      at_most(std::min({most_elements_per_thread(chosen.work), std::max(32 / chosen.bytes, 4)}));
  chosen.tile_rows = chosen.tile_columns = 1;
  while (chosen.tile_rows * chosen.tile_columns < elements) {
    const bool has_all_rows = chosen.tile_rows >= chosen.work.rows();
    const bool has_all_columns = chosen.tile_columns >= chosen.work.columns();
    if (has_all_rows && has_all_columns) break;
    const bool reads_less = chosen.tile_rows * (chosen.reads_layers_first ? chosen.layers : 1) <
                            chosen.tile_columns * (chosen.writes_layers_first ? chosen.layers : 1);
    (has_all_columns || (reads_less && !has_all_rows) ? chosen.tile_rows : chosen.tile_columns) *=
        2;
  }
  chosen.threads_in_layer = std::min(threads, chosen.tile_rows * chosen.tile_columns);
}

// Small matrices would leave much of a tile empty. A tile can be exactly one of them if its threads
// make whole rows and whole columns.
void fit_tile(dealing_shape& chosen) {
  constexpr index_t max_side = 64, min_threads = 48, min_each = 4;
  const index_t rows = chosen.work.rows(), columns = chosen.work.columns();
  const index_t covered = round_up(rows, chosen.tile_rows) * round_up(columns, chosen.tile_columns);
  if (std::max(rows, columns) > max_side || 4 * rows * columns > 3 * covered) return;
  const index_t most_each = std::min(most_elements_per_thread(chosen.work), 64 / chosen.bytes);
  for (index_t each = most_each; each >= min_each; --each) {
    const index_t in_layer = rows * columns / each;
    if (rows % each != 0 || columns % each != 0 || in_layer * chosen.layers < min_threads) continue;
    if (in_layer * chosen.layers > max_threads) return;
    chosen.tile_rows = int(rows);
    chosen.tile_columns = int(columns);
    chosen.threads_in_layer = int(in_layer);
    return;
  }
}

command dealing_command(const fusion::buffer_table& memory, const dealing_shape& chosen) {
  command result{
      .shape = {checked_block_count(chosen.tiles()), chosen.threads(), chosen.shared_bytes()},
      .summary = "transposing, " + chosen.summary()};
  add_fused_arguments(result.arguments, chosen.work);
  generate_kernel(
      result, memory, chosen.work,
      {"transpose", {"ops/map/dealing.cuh"}, chosen.config(), "dealing_kernel<config, fused>"});
  return result;
}

}  // namespace

int dealing_shape::pitch() const {
  const int per_bank = std::max(4 / bytes, 1);
  return (divide_up(tile_columns * layers, per_bank) | 1) * per_bank;
}

std::string dealing_shape::summary() const {
  return fmt::format("{}x{}x{} elements a block", tile_rows, tile_columns, layers);
}

std::string dealing_shape::config() const {
  return fmt::format(
      R"(  static constexpr int tile_rows = {}, tile_columns = {}, layers = {};
  static constexpr int threads_in_layer = {}, pitch = {}, tile_bytes = {};
  static constexpr uint64 dealt = {:#b};
  static constexpr bool reads_layers_first = {}, writes_layers_first = {}, deals_results = {};
)",
      tile_rows, tile_columns, layers, threads_in_layer, pitch(), shared_bytes(), dealt,
      reads_layers_first, writes_layers_first, deals_results);
}

cost::demand dealing_shape::demand(const request& wanted) const {
  // Each element passes through shared memory, whether or not it lies in the step. A thread with
  // only one or two spends most of its time on finding them.
  const index_t in_a_tile = index_t{tile_rows} * tile_columns * layers;
  const double instructions = in_a_tile >= index_t{4} * threads() ? 12 : 60;
  cost::demand asked = in_tiles(wanted.demand(), wanted.target, tiles(), threads());
  asked.instructions += instructions * double(tiles() * in_a_tile) / asked.blocks;
  return asked;
}

std::optional<dealing_shape> dealing_for(const fusion::step& work, const fusion::access& lead) {
  std::optional<dealing_shape> chosen = arranged(work, lead);
  if (chosen) {
    choose_tile(*chosen);
    fit_tile(*chosen);
  }
  return chosen;
}

std::optional<candidate> dealt_map(const request& wanted) {
  constexpr index_t min_elements = 1 << 19;  // fewer are not worth a kernel for their shape of tile
  const fusion::step& work = wanted.work();
  if (work.mask || work.extents.size() < min_elements) return std::nullopt;
  const std::optional<dealing_shape> chosen = dealing_for(work, work.stores[0].to);
  if (!chosen) return std::nullopt;
  return candidate{time_for(chosen->demand(wanted), wanted.target),
                   [chosen](emitter& out) { out.add(dealing_command(out.memory, *chosen)); }};
}

}  // namespace gx::detail::ops
