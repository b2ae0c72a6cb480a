// The family for chained products: one kernel where the rows fit a block, and otherwise panels.
#include <fmt/format.h>

#include "fusion/parts/chain_steps.hpp"
#include "ops/chain/chain_operands.hpp"
#include "ops/chain/masks.hpp"
#include "ops/codegen/functor.hpp"
#include "ops/contraction/sm90/instruction.hpp"
#include "ops/families.hpp"

namespace gx::detail::ops {
namespace {

constexpr index_t panel_weights = 1 << 26;

// As in weights.cuh.
struct chain_tile {
  bool uses_wgmma;
  int rows, keys;
  int steps, columns;
  int score_pieces, weight_pieces, value_pieces;
  int kept;  // see best.cuh
  int stages = 2;
  index_t slices = 1;  // of the keys

  int threads() const { return uses_wgmma ? 2 * rows + 128 : 2 * rows; }
  int line_bytes(int length) const {
    return length == 0 ? 0 : uses_wgmma ? 2 * round_up(length, 64) : 16 * (length / 8 | 1);
  }
  int shared_bytes() const {
    return (rows + stages * keys) * score_pieces * line_bytes(16 * steps) +
           stages * keys * value_pieces * line_bytes(columns) + (uses_wgmma ? 16 + 48 * stages : 0);
  }
  // For the sums, the scores with what is loaded beside them, and the rounded weights.
  int registers(const fusion::step& scores) const {
    int for_a_score = 4 * int(scores.stores.size()) +
                      (uses_wgmma && columns > 0 ? 2 * weight_pieces : 0);  // in bytes
    for (const fusion::access& load : scores.loads) {
      if (load.touches_memory() && load.strides[scores.column_axis()] != 0)
        for_a_score +=
            std::max(size_of(load.type), 2) / (load.strides[scores.row_axis()] == 0 ? 2 : 1);
    }
    return columns / 2 * (uses_wgmma && weight_pieces > 1 ? 2 : 1) + keys * for_a_score / 8 +
           4 * kept;
  }
};

index_t row_tiles(const fusion::step& work, const chain_tile& tile) {
  return work.batches() * divide_up(work.rows(), tile.rows);
}

// With the most keys and then the most stages that fit.
std::optional<chain_tile> tile_for(const request& wanted, const chain_operands& operands,
                                   bool uses_wgmma, int rows) {
  constexpr int max_instructions = 4096, max_stages = 3;
  const fusion::step& scores = *wanted.work().scores();
  chain_tile tile{uses_wgmma,
                  rows,
                  power_of_two(std::max<index_t>(scores.columns(), 32), uses_wgmma ? 128 : 64),
                  operands.keys ? int(divide_up(operands.keys->length(), 16)) : 0,
                  operands.values ? int(round_up(operands.values->length(), 16)) : 0,
                  operands.keys ? operands.keys->pieces : 1,
                  operands.weight_pieces,
                  operands.values ? operands.values->pieces : 1,
                  operands.values ? 0 : power_of_two(divide_up(wanted.work().columns(), 4), 16)};
  const int room = wanted.target.shared_bytes_per_block;
  while (tile.shared_bytes() > room || tile.registers(scores) > (rows > 128 ? 128 : 192) ||
         (tile.keys > 16 && tile.keys / 2 * program_cost(scores) > max_instructions)) {
    if (tile.keys == 16) return std::nullopt;
    tile.keys /= 2;
  }
  tile.stages = uses_wgmma ? max_stages : 2;
  while (tile.shared_bytes() > room) --tile.stages;
  return tile;
}

// Where weights are rounded to 16 bits, a division by a scalar need not be exact.
fusion::chained_term with_reciprocals(fusion::chained_term term) {
  if (size_of(term.right.type) > 2) return term;
  fusion::step weights = *term.weights;
  std::vector<int> place;
  for (fusion::instruction item : std::exchange(weights.program, {})) {
    for (int& operand : item.operands) operand = place[operand];
    if (item.kind == fusion::instruction_kind::apply && item.code == operation::divide &&
        weights.program[item.operands[1]].kind == fusion::instruction_kind::scalar) {
      item.code = operation::mul;
      item.operands[1] = weights.apply(operation::reciprocal, item.type, {item.operands[1]});
    }
    place.push_back(weights.append(item));
  }
  for (fusion::store& each : weights.stores) each.value = place[each.value];
  term.weights = std::make_shared<const fusion::step>(std::move(weights));
  return term;
}

argument_block arguments_for(const fusion::step& work, const fusion::step& weights,
                             const chain_operands& operands, const chain_tile& tile) {
  const std::array all = operands.all();
  argument_block arguments;
  if (tile.uses_wgmma) {
    for (const chain_operand& each : all)
      each.stack().add_map(arguments, {&each == all.data() ? tile.rows : tile.keys});
    for (const chain_operand& each : all) each.stack().add_plane_steps(arguments);
  }
  add_fused_arguments(arguments, weights);
  add_fused_arguments(arguments, work);
  if (tile.uses_wgmma) {
    arguments.add_zeros(round_up(arguments.bytes(), 64) - arguments.bytes());
    return arguments;
  }
  for (chain_operand each : all) {
    each.elements.strides[work.column_axis()] = each.piece_stride;
    arguments.add_operand(each.elements, work.extents.rank);
    arguments.add(each.lines());
    arguments.add(each.length());
  }
  return arguments;
}

// The widest in which every operand that could move in pairs still moves in packs.
int pack_of(const fusion::buffer_table& memory, const fusion::step& weights) {
  const bool suits_fours = std::ranges::all_of(weights.loads, [&](const fusion::access& load) {
    return is_packable(memory, load, weights.column_axis(), 4) ==
           is_packable(memory, load, weights.column_axis(), 2);
  });
  return weights.columns() % 4 == 0 && suits_fours ? 4 : weights.columns() % 2 == 0 ? 2 : 1;
}

std::string config_for(const fusion::weights_form& form, const chain_operands& operands,
                       const chain_tile& tile, bool has_masks, int pack) {
  const dtype score = operands.all()[1].multiplied_type(),
              weight = operands.all()[2].multiplied_type();
  std::string config = fmt::format(
      R"(  static constexpr int rows = {}, keys = {}, columns = {}, steps = {}, stages = {}, kept = {};
  using score_type = {};
  using weight_type = {};
  static constexpr int score_pieces = {}, weight_pieces = {}, value_pieces = {};
  static constexpr bool has_exponent = {}, has_factor = {}, is_normalised = {}, has_summand = {};
  static constexpr bool has_masks = {}, takes_turns = {}, is_sliced = {}, has_fours = {};
  using masks = {};
)",
      tile.rows, tile.keys, tile.columns, tile.steps, tile.stages, tile.kept,
      device_type_name(score), device_type_name(weight), tile.score_pieces, tile.weight_pieces,
      tile.value_pieces, form.has_exponent, form.has_factor, form.is_normalised, form.has_summand,
      has_masks, tile.rows > 128, tile.slices > 1, pack == 4, has_masks ? "tile_masks" : "void");
  if (!tile.uses_wgmma) return config;
  config +=
      wgmma_function("multiply_scores", {.left = score, .right = score, .columns = tile.keys});
  if (tile.columns == 0) return config;
  return config + wgmma_function("multiply_values", {.left = weight,
                                                     .right = weight,
                                                     .columns = tile.columns,
                                                     .transposes_right = true,
                                                     .left_is_in_registers = true});
}

void emit_kernel(emitter& out, const fusion::step& work, const chain_tile& tile) {
  chain_operands operands(work);
  for (const fusion::step& copying : operands.make_readable(out.memory))
    out.lower(copying, "copies an operand; ");
  const auto* const term = work.kind.get<fusion::chained_term>();
  const auto [weights, masks] =
      term != nullptr ? analyse_masks(with_reciprocals(*term)) : without_masks(*work.scores());
  const index_t tiles = row_tiles(work, tile);
  command result{
      .shape = {checked_block_count(
                    tile.uses_wgmma ? std::min<index_t>(tiles, out.target.multiprocessors) : tiles),
                tile.threads(), tile.shared_bytes()},
      .arguments = arguments_for(work, weights, operands, tile),
      .summary = fmt::format("{}, {} rows by {} keys{}", tile.uses_wgmma ? "wgmma" : "mma.sync",
                             tile.rows, tile.keys, masks.empty() ? "" : ", skips masked tiles")};
  const int pack = pack_of(out.memory, weights);
  generate_kernel(result, out.memory, work,
                  {"chain",
                   {tile.uses_wgmma ? "ops/chain/chain_wgmma.cuh" : "ops/chain/chain_mma.cuh",
                    term != nullptr ? "ops/chain/weights.cuh" : "ops/chain/best.cuh"},
                   config_for(term != nullptr ? term->form : fusion::weights_form{}, operands, tile,
                              !masks.empty(), pack),
                   fmt::format("{}<{}, config, weights, fused>",
                               tile.uses_wgmma ? "hopper::chain_wgmma" : "chain_mma",
                               term != nullptr ? "chained_tiles" : "selecting_tiles"),
                   {1, term != nullptr && work.columns() % 2 == 0 ? 2 : 1},
                   functor_source("weights", out.memory, {&weights, 1}, {1, pack}) + masks});
  add_definitions(result.kernel, weights);
  out.add(std::move(result));
}

cost::estimate kernel_time(const request& wanted, const chain_tile& tile) {
  constexpr double to_weigh = 6, for_a_piece = 2, for_a_tile = 100;  // instructions of a thread
  const fusion::step& work = wanted.work();
  const fusion::step& scores = *work.scores();
  const auto pairs = [](int left, int right) { return right * (2 * left - right + 1) / 2; };
  const double weights =
      tile.rows * double(divide_up(scores.columns(), tile.keys * tile.slices) * tile.keys);
  cost::demand asked = wanted.demand();
  asked.blocks = double(row_tiles(work, tile) * tile.slices);
  asked.bytes_in_flight = std::min<double>(asked.blocks, wanted.target.multiprocessors) *
                          tile.shared_bytes() / (2 * tile.stages);
  asked.instructions =
      weights * (program_cost(scores) + to_weigh + for_a_piece * (tile.weight_pieces - 1) +
                 2 * for_a_tile / tile.keys);
  asked.multiply_adds = weights * (16 * tile.steps * pairs(tile.score_pieces, tile.score_pieces) +
                                   tile.columns * pairs(tile.weight_pieces, tile.value_pieces));
  asked.multiply_add_rate =
      tile.uses_wgmma ? wanted.target.rate.wgmma : 0.7 * wanted.target.rate.mma;
  // Warps hide each other's exponentials as blocks would.
  const int groups = tile.rows / 64;
  asked.instructions -= std::min(asked.instructions, asked.multiply_adds / asked.multiply_add_rate *
                                                         wanted.target.rate.instructions) *
                        (tile.uses_wgmma ? std::array{0.0, 0.6, 0.75}[groups - 1] : 0.2 * groups);
  asked.start_nanoseconds = wanted.target.latency_nanoseconds;
  return time_for(asked, wanted.target);
}

candidate in_panels(const request& wanted) {
  const fusion::step& work = wanted.work();
  fusion::buffer_table memory = wanted.memory;
  std::optional<cost::estimate> each;
  candidate made{.emit = [&work](emitter& out) {
    for_each_panel(work, panel_weights, [&](const fusion::step& panel) {
      for (const fusion::step& next : unchained(panel, out.memory)) out.lower(next, "a panel; ");
    });
  }};
  for_each_panel(work, panel_weights, [&](const fusion::step& panel) {
    if (!each) {
      each.emplace();
      for (const fusion::step& next : unchained(panel, memory))
        *each += time_of(next, memory, wanted.target, nullptr);
    }
    made.time += *each;
  });
  return made;
}

bool has_kernel(const fusion::chained_term& term, const request& wanted) {
  constexpr index_t max_extent = index_t{1} << 30;  // TMA's coordinates have 32 bits
  constexpr std::size_t room_for_operands = 1024;
  const fusion::step& work = wanted.work();
  const fusion::product_term* const scores = term.weights->product();
  argument_block arguments;
  for (const fusion::step* each : {&work, term.weights.get(), term.weights.get()})
    add_fused_arguments(arguments, *each);
  return wanted.target.has_bfloat16_tensor_cores() &&
         fusion::fits_chained_kernel(term.right.type, work.columns()) &&
         (scores == nullptr || fusion::fits_chained_kernel(scores->type(), scores->depth)) &&
         std::max(work.batches() * work.rows(), term.weights->columns()) < max_extent &&
         arguments.bytes() + room_for_operands <= argument_block::max_bytes;
}

// They leave each thread few registers, and more of a tile at a mask's edge goes to waste.
bool suits_three_warpgroups(const fusion::step& work, const chain_tile& tile) {
  const auto* const term = work.kind.get<fusion::chained_term>();
  if (!tile.uses_wgmma || term == nullptr) return tile.uses_wgmma;
  return (tile.keys == 128 || tile.weight_pieces > 1) && analyse_masks(*term).source.empty();
}

// Where the rows are too few to fill the GPU, separate blocks take slices of the keys.
std::optional<candidate> sliced_kernel(const request& wanted, chain_tile tile) {
  constexpr index_t max_slices = 64, min_tiles = 4;
  const fusion::step& work = wanted.work();
  const index_t tiles = divide_up(work.scores()->columns(), tile.keys);
  const index_t places = index_t{wanted.target.multiprocessors} * (tile.uses_wgmma ? 1 : 2);
  const index_t most = std::min({places / row_tiles(work, tile), tiles / min_tiles, max_slices});
  if (most < 2 || tile.kept > 0 || work.extents.rank == max_rank) return std::nullopt;
  tile.slices = divide_up(tiles, divide_up(tiles, most));
  fusion::buffer_table memory = wanted.memory;
  const fusion::step merging = in_slices(work, tile.slices, memory)[1];
  return candidate{kernel_time(wanted, tile) + time_of(merging, memory, wanted.target, nullptr),
                   [&work, tile](emitter& out) {
                     const auto [first, last] = in_slices(work, tile.slices, out.memory);
                     emit_kernel(out, first, tile);
                     out.lower(last, "merges the slices of the keys; ");
                   }};
}

candidates kernels_for(const request& wanted) {
  fusion::buffer_table memory = wanted.memory;
  chain_operands operands(wanted.work());
  cost::estimate copies;
  for (const fusion::step& each : operands.make_readable(memory))
    copies += time_of(each, memory, wanted.target, nullptr);
  candidates found;
  const bool uses_wgmma = wanted.target.has_wgmma();
  for (const int rows : {64, 128, 192}) {
    const std::optional<chain_tile> tile = tile_for(wanted, operands, uses_wgmma, rows);
    if (!tile || (rows > 128 && !suits_three_warpgroups(wanted.work(), *tile))) continue;
    if (std::optional<candidate> sliced = sliced_kernel(wanted, *tile)) {
      sliced->time += copies;
      found.push_back(*sliced);
    }
    found.push_back(
        {copies + kernel_time(wanted, *tile),
         [&work = wanted.work(), tile](emitter& out) { emit_kernel(out, work, *tile); }});
  }
  return found;
}

}  // namespace

// A kernel is always taken where there is one, because it stores nothing large.
candidates offer(const fusion::chained_term& kind, const request& wanted) {
  const candidates found = has_kernel(kind, wanted) ? kernels_for(wanted) : candidates{};
  return found.empty() ? candidates{in_panels(wanted)} : found;
}

// The planner makes only those that fit.
candidates offer(const fusion::best_term& /*kind*/, const request& wanted) {
  return kernels_for(wanted);
}

}  // namespace gx::detail::ops
