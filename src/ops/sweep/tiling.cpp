#include "ops/sweep/tiling.hpp"

#include <algorithm>
#include <cmath>

#include "fusion/plan/demand.hpp"

namespace gx::detail::ops {
namespace {

constexpr int max_registers = 255;
constexpr index_t max_rounds_with_margins = 512;

// On a multiprocessor, each of whose four parts has registers of its own.
int warps_with(int registers) { return 4 * (512 / round_up(registers, 8)); }

// Calls `use` with all extents that are powers of two up to those limits, and have so many points.
void for_each_shape(const grid_point& limits, index_t fewest, index_t most, const auto& use) {
  for (index_t planes = 1; planes <= limits[0]; planes *= 2) {
    for (index_t rows = 1; rows <= limits[1]; rows *= 2) {
      for (index_t columns = 1; columns <= limits[2]; columns *= 2) {
        const index_t size = planes * rows * columns;
        if (size >= fewest && size <= most) use(grid_point{planes, rows, columns});
      }
    }
  }
}

double bytes_in(const fusion::grid_array& array) {
  if (!array.elements.touches_memory()) return 0;
  const auto [planes, rows, columns] = array.box.extents;
  return fusion::bytes_of(array.elements, {grid_rank, {planes, rows, columns}});
}

}  // namespace

// Of each thread.
struct sweep_tiling::patch_needs {
  int registers = 0, exchange_bytes = 0, code = 0;
  // In each round.
  double instructions = 0, barriers = 0, serial_nanoseconds = 0;
};

sweep_tiling::sweep_tiling(const fusion::sweep_term& term, const cost::machine& target,
                           index_t most_rounds)
    : term_(term), target_(target), most_rounds_(std::min(most_rounds, term.rounds)) {
  follow_wrong_values(std::min(most_rounds_, max_rounds_with_margins));
  for (const fusion::sweep_stage& stage : term.stages) {
    for (const auto& [field, shift] : stage.neighbours()) {
      for (int axis = 0; axis < grid_rank; ++axis) {
        const index_t first = stage.box.first[axis] + shift[axis];
        is_periodic_[axis] |= first < 0 || first + stage.box.extents[axis] > term.extents[axis];
      }
    }
  }
}

void sweep_tiling::follow_wrong_values(index_t rounds) {
  const auto widen = [](reach& own, const reach& other, const grid_point& shift) {
    for (int axis = 0; axis < grid_rank; ++axis) {
      own[axis] = {std::max(own[axis].first, other[axis].first - shift[axis]),
                   std::max(own[axis].second, other[axis].second + shift[axis])};
    }
  };
  std::vector<reach> of_fields(term_.fields.size());
  reach of_all{};
  while (std::ssize(reaches_) < rounds) {
    for (const fusion::sweep_stage& stage : term_.stages) {
      reach own{};
      for (const auto& [field, shift] : stage.neighbours()) widen(own, of_fields[field], shift);
      for (const int field : stage.writes) widen(of_fields[field], own, {});
      widen(of_all, own, {});
    }
    reaches_.push_back(of_all);
  }
}

// The layers that are in the pipeline.
index_t sweep_tiling::lag_of(const tile_shape& shape) const {
  index_t lag = 0;
  for (const fusion::sweep_stage& stage : term_.stages)
    lag += window_of(stage, shape).ahead(shape.axis);
  return shape.depth * lag;
}

// A march is cut so that the blocks make whole waves, with as little as possible done twice.
tile_spacing sweep_tiling::segments(const tile_shape& shape, index_t margin,
                                    index_t tiles_across) const {
  constexpr index_t max_waves = 8;
  const index_t extent = term_.extents[shape.axis], wasted = margin + lag_of(shape);
  const index_t in_a_wave = index_t{shape.resident} * target_.multiprocessors;
  std::pair best{std::numeric_limits<index_t>::max(), extent};
  for (index_t waves = 1; waves <= max_waves; ++waves) {
    const index_t length =
        divide_up(extent, std::max<index_t>(waves * in_a_wave / tiles_across, 1));
    const index_t blocks = divide_up(extent, length) * tiles_across;
    best = std::min(best, {divide_up(blocks, in_a_wave) * (length + wasted), length});
  }
  return {divide_up(extent, best.second), margin, best.second};
}

std::array<tile_spacing, grid_rank> sweep_tiling::spacing(const tile_shape& shape,
                                                          index_t rounds) const {
  const reach& wrong = reaches_[std::min(rounds, std::ssize(reaches_)) - 1];
  std::array<tile_spacing, grid_rank> tiles;
  for (int axis = 0; axis < grid_rank; ++axis) {
    const index_t length = shape.team[axis] * shape.patch[axis];
    const auto [before, after] = wrong[axis];
    tiles[axis].useful = length;
    if (axis == shape.axis || (length >= term_.extents[axis] && !is_periodic_[axis])) continue;
    // Rows start at whole packs.
    const index_t unit = axis == grid_rank - 1 ? shape.patch[axis] : 1;
    const index_t margin = round_up(before, unit);
    const bool is_known = rounds <= std::ssize(reaches_) || before + after == 0;
    const index_t useful = is_known ? length - margin - round_up(after, unit) : 0;
    // Nothing wrong comes in from the grid's own ends, so the outer tiles store their margins too.
    const index_t shared = term_.extents[axis] - (is_periodic_[axis] ? 0 : length - useful);
    tiles[axis] = {divide_up(shared, std::max<index_t>(useful, 1)), margin, useful,
                   is_periodic_[axis] ? 0 : margin};
  }
  if (shape.marches())
    tiles[shape.axis] = segments(shape, wrong[shape.axis].first, tiles[1].count * tiles[2].count);
  return tiles;
}

bool sweep_tiling::needs_copies(const tile_shape& shape, index_t rounds) const {
  if (shape.marches()) return true;
  const auto tiles = spacing(shape, rounds);
  bool is_divided = false;
  for (int axis = 0; axis < grid_rank; ++axis) {
    if (tiles[axis].count == 1) continue;
    if (reaches_.back()[axis] != std::pair<index_t, index_t>{}) return true;
    is_divided = true;
  }
  return is_divided && std::ranges::any_of(term_.fields, &fusion::grid_field::is_uniform);
}

sweep_tiling::patch_needs sweep_tiling::needs_of(const tile_shape& shape) const {
  // Shared memory and the nearest cache serve a quarter of the lanes that an instruction has.
  constexpr double for_a_moved_word = 4, to_pass_a_stage = 12;
  constexpr double load_nanoseconds = 45, branch_nanoseconds = 15;
  patch_needs needs;
  int field_words = 0, passing_words = 0;
  for (const fusion::grid_field& field : term_.fields)
    field_words += words_of(field.start.elements.type);
  int held_words = shape.marches() ? 2 * field_words : field_words;
  for (const fusion::grid_operand& operand : term_.operands) {
    if (shape.holds(operand) && operand.where.elements.strides != per_axis{})
      held_words += words_of(operand.where.elements.type);
  }
  for (const fusion::sweep_stage& stage : term_.stages) {
    const stage_exchange exchange = exchange_of(term_, stage, shape);
    const int kept_words = shape.marches() ? words_in_window(term_, stage, shape) : 0;
    held_words += int(shape.depth) * kept_words;
    int written = 0, loaded = 0;
    for (const int field : stage.writes)
      written += words_of(term_.fields[field].start.elements.type);
    for (const auto& read : stage.reads) {
      const int* const number = read.get<int>();
      if (number != nullptr && !shape.holds(term_.operands[*number]))
        loaded += words_of(term_.operands[*number].where.elements.type);
    }
    passing_words = std::max(passing_words, written + 2 * loaded);
    needs.exchange_bytes = std::max(needs.exchange_bytes, exchange.bytes);
    const int code = shape.points() *
                     (fusion::program_cost(*stage.work) - int(stage.reads.size()) + written + 1);
    needs.code += code;
    const double moving = for_a_moved_word * (exchange.moved_words + 2 * loaded * shape.points());
    const double share =
        double(stage.box.size()) / double(fusion::grid_box{{}, term_.extents}.size());
    needs.instructions += shape.points() * kept_words + (shape.marches() ? to_pass_a_stage : 0);
    needs.instructions +=
        share * (std::max<double>(code, moving) + std::min<double>(code, moving) / 2);
    // One warp starts an instruction in each other cycle.
    needs.serial_nanoseconds +=
        branch_nanoseconds + share * code + (loaded > 0 ? load_nanoseconds : 0);
    needs.barriers += int(exchange.bytes > 0);
  }
  // Fitted to what the compiler takes. In a march it overlaps the stages, which needs more.
  const int for_points = shape.points() * (2 * held_words + passing_words) / 2;
  needs.registers =
      int(term_.stages.size()) + (shape.marches() ? 26 + for_points * 5 / 4 : 30 + for_points);
  return needs;
}

// Of each launch.
cost::demand sweep_tiling::demand_of(const tile_shape& shape, const patch_needs& needs,
                                     index_t launches) const {
  double loaded = 0, stored = 0;
  for (const fusion::grid_field& field : term_.fields) {
    if (field.is_scratch) continue;
    loaded += bytes_in(field.start);
    if (field.written.size() > 0) stored += bytes_in(field.start);
  }
  for (const fusion::grid_operand& operand : term_.operands) loaded += bytes_in(operand.where);
  const auto points = double(fusion::grid_box{{}, term_.extents}.size());
  // A row's ends share their sectors with other tiles.
  const double tile_bytes = shape.threads() * shape.points() * loaded / points *
                            (1 + 4 / double(shape.team[2] * shape.patch[2]));

  const auto tiles = spacing(shape, divide_up(term_.rounds, launches));
  const double rounds = double(term_.rounds) / double(launches);
  const double steps =
      shape.marches() ? double(tiles[shape.axis].margin + tiles[shape.axis].useful + lag_of(shape))
                      : 1;
  cost::demand asked{.blocks = double(tiles[0].count * tiles[1].count * tiles[2].count)};
  asked.cached_bytes = std::max(asked.blocks * steps * tile_bytes - loaded, 0.0);
  (loaded + stored < double(target_.cache_bytes) / 2 ? asked.cached_bytes : asked.memory_bytes) +=
      loaded + stored;
  asked.resident = std::min(shape.resident,
                            int(std::ceil(std::min(asked.blocks / target_.multiprocessors, 8.0))));
  constexpr double to_set_out = 150, to_move_a_point = 30, to_take_a_step = 200;
  // A row of several packs asks for each of its sectors more than once.
  const double packs = std::max(double(shape.patch[2]) * loaded / points / 16, 1.0);
  const double moving = shape.marches()
                            ? to_take_a_step + to_move_a_point * packs * shape.points() / 3
                            : to_move_a_point * shape.points() * std::max(packs / 2, 1.0);
  const double barrier_nanoseconds = shape.threads() / 8.0;
  asked.instructions =
      shape.threads() * (to_set_out + steps * (moving + rounds * needs.instructions));
  asked.start_nanoseconds =
      target_.latency_nanoseconds +
      steps * rounds * (needs.serial_nanoseconds + needs.barriers * barrier_nanoseconds) +
      tile_bytes * target_.multiprocessors / target_.rate.cache_bytes;
  if (shape.marches()) {
    const double at_once = std::min<double>(asked.blocks, asked.resident * target_.multiprocessors);
    // Its scattered pieces of rows reach about half of the memory's rate.
    asked.bytes_in_flight =
        std::min(at_once * tile_bytes, target_.rate.memory_bytes * target_.latency_nanoseconds / 2);
  }
  return asked;
}

// With at most so many rounds in each.
void sweep_tiling::try_launches(choice& best, const tile_shape& shape, const patch_needs& needs,
                                index_t rounds) const {
  const index_t launches =
      round_up(divide_up(term_.rounds, rounds), needs_copies(shape, rounds) ? 2 : 1);
  if (launches > term_.rounds) return;
  // As measured on an H200, where a standing tile's warps overlap more than the demand says.
  const double share = shape.marches() ? 1 : 0.72;
  const cost::estimate time =
      share * double(launches) * time_for(demand_of(shape, needs, launches), target_);
  if (time < best.time) best = {shape, launches, time};
}

void sweep_tiling::try_teams(choice& best, tile_shape shape) const {
  constexpr index_t max_code = 4096;  // keeps the compile short
  constexpr index_t max_window = 64;  // the bits of a border
  if (std::ranges::any_of(term_.stages, [&](const fusion::sweep_stage& stage) {
        return window_of(stage, shape).size() > max_window;
      }))
    return;
  const patch_needs needs = needs_of(shape);
  const index_t code = needs.code * std::max<index_t>(shape.depth, 1);
  if (needs.registers > max_registers ||
      (code > max_code && (shape.points() > 1 || shape.marches())))
    return;
  grid_point widest{term_.extents[0] > 1 ? 32 : 1, term_.extents[1] > 1 ? 128 : 1, 1024};
  if (shape.marches()) widest[shape.axis] = 1;
  for_each_shape(widest, 32, 1024, [&](const grid_point& team) {
    shape.team = team;
    shape.resident = std::min(
        {warps_with(needs.registers) * 32 / shape.threads(),
         target_.shared_bytes_per_block / (2 * needs.exchange_bytes * shape.threads() + 1024),
         1024 / shape.threads(), 8});
    const index_t most = shape.marches() ? shape.depth : most_rounds_;
    for (index_t tried = 0; shape.resident > 0 && tried < most;) {
      tried = shape.marches() ? most : std::min(tried + 1 + tried / 4, most);
      if (std::ranges::any_of(spacing(shape, tried), [](auto along) { return along.useful <= 0; }))
        return;
      try_launches(best, shape, needs, tried);
    }
  });
}

sweep_tiling::choice sweep_tiling::fastest(bool marches) const {
  constexpr index_t max_depth = 10, max_stations = 32;
  choice best;
  const grid_point& grid = term_.extents;
  const grid_point longest{std::min<index_t>(grid[0], 8), std::min<index_t>(grid[1], 8),
                           std::min<index_t>(grid[2], 8)};
  const int outermost = grid[0] > 1 ? 0 : 1;
  const index_t deepest =
      std::min({max_depth, most_rounds_, max_stations / std::ssize(term_.stages)});
  for_each_shape(longest, 1, 64, [&](const grid_point& patch) {
    if (!marches) {
      for (const bool holds : {true, false})
        try_teams(best, {.patch = patch, .holds_operands = holds});
    } else if (patch[outermost] == 1 && grid[outermost] > 1) {
      for (index_t depth = 1; depth <= deepest; ++depth)
        try_teams(best, {.patch = patch, .axis = outermost, .depth = depth});
    }
  });
  return best;
}

}  // namespace gx::detail::ops
