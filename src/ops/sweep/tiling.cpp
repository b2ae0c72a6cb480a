#include "ops/sweep/tiling.hpp"

#include <algorithm>
#include <bit>
#include <set>

#include "fusion/plan/demand.hpp"

namespace gx::detail::ops {
namespace {

constexpr int registers_on_a_multiprocessor = 1 << 16, max_registers = 255;
constexpr index_t max_rounds_with_margins = 512;

int words_of(dtype type) { return std::max(size_of(type) / 4, 1); }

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

stage_exchange exchange_of(const fusion::sweep_term& term, const fusion::sweep_stage& stage,
                           const grid_point& patch) {
  stage_exchange found;
  std::set<std::pair<int, grid_point>> outside;
  for (const auto& [field, shift] : stage.neighbours()) {
    const dtype type = term.fields[field].start.elements.type;
    for (index_t point = 0; point < patch[0] * patch[1] * patch[2]; ++point) {
      grid_point place{point / patch[2] / patch[1], point / patch[2] % patch[1], point % patch[2]};
      index_t theirs = 0;
      bool is_own = true;
      for (int axis = 0; axis < grid_rank; ++axis) {
        place[axis] += shift[axis];
        is_own &= place[axis] >= 0 && place[axis] < patch[axis];
        theirs = theirs * patch[axis] + (place[axis] & (patch[axis] - 1));
      }
      if (is_own || !outside.insert({field, place}).second) continue;
      std::uint64_t& border = found.borders[field];
      const auto is_new = int((border >> theirs & 1) == 0);
      border |= std::uint64_t{1} << theirs;
      found.bytes += is_new * size_of(type);
      found.moved_words += (1 + is_new) * words_of(type);
    }
  }
  return found;
}

// Of each thread.
struct sweep_tiling::patch_needs {
  int registers = 0, exchange_bytes = 0, code = 0;
  // In each round.
  double instructions = 0, serial_nanoseconds = 0;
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

std::array<tile_spacing, grid_rank> sweep_tiling::spacing(const tile_shape& shape,
                                                          index_t rounds) const {
  std::array<tile_spacing, grid_rank> tiles;
  for (int axis = 0; axis < grid_rank; ++axis) {
    const index_t length = shape.team[axis] * shape.patch[axis];
    const auto [before, after] = reaches_[std::min(rounds, std::ssize(reaches_)) - 1][axis];
    tiles[axis].useful = length;
    if (length >= term_.extents[axis] && !is_periodic_[axis]) continue;
    // Rows start at whole packs.
    const index_t unit = axis == grid_rank - 1 ? shape.patch[axis] : 1;
    const index_t margin = round_up(before, unit);
    const bool is_known = rounds <= std::ssize(reaches_) || before + after == 0;
    const index_t useful = is_known ? length - margin - round_up(after, unit) : 0;
    tiles[axis] = {divide_up(term_.extents[axis], std::max<index_t>(useful, 1)), margin, useful};
  }
  return tiles;
}

bool sweep_tiling::needs_copies(const std::array<tile_spacing, grid_rank>& tiles) const {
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
  constexpr double for_a_moved_word = 4;
  constexpr double barrier_nanoseconds = 45, branch_nanoseconds = 15;
  constexpr int spare_registers = 40;
  patch_needs needs;
  int held_words = 0, passing_words = 0;
  for (const fusion::grid_field& field : term_.fields)
    held_words += words_of(field.start.elements.type);
  for (const fusion::grid_operand& operand : term_.operands) {
    if (shape.holds(operand) && operand.where.elements.strides != per_axis{})
      held_words += words_of(operand.where.elements.type);
  }
  for (const fusion::sweep_stage& stage : term_.stages) {
    const stage_exchange exchange = exchange_of(term_, stage, shape.patch);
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
    needs.instructions +=
        share * (std::max<double>(code, moving) + std::min<double>(code, moving) / 2);
    // One warp starts an instruction in each other cycle.
    needs.serial_nanoseconds += (exchange.bytes > 0 ? barrier_nanoseconds : branch_nanoseconds) +
                                share * code + (loaded > 0 ? barrier_nanoseconds : 0);
  }
  needs.registers = spare_registers + int(term_.stages.size()) +
                    shape.points() * (2 * held_words + passing_words) / 2;
  return needs;
}

void sweep_tiling::try_rounds(choice& best, const tile_shape& shape,
                              const patch_needs& needs) const {
  double loaded = 0, stored = 0;
  for (const fusion::grid_field& field : term_.fields) {
    if (field.is_scratch) continue;
    loaded += bytes_in(field.start);
    if (field.written.size() > 0) stored += bytes_in(field.start);
  }
  for (const fusion::grid_operand& operand : term_.operands) loaded += bytes_in(operand.where);
  const auto points = double(fusion::grid_box{{}, term_.extents}.size());
  const double tile_points = shape.threads() * shape.points();
  // A row's ends share their sectors with other tiles.
  const double tile_bytes =
      tile_points * loaded / points * (1 + 4 / double(shape.team[2] * shape.patch[2]));

  for (index_t tried = 0; tried < most_rounds_;) {
    tried = std::min(tried + 1 + tried / 4, most_rounds_);
    const auto widest = spacing(shape, tried);
    if (std::ranges::any_of(widest, [](const auto& along) { return along.useful <= 0; })) return;
    const index_t launches = round_up(divide_up(term_.rounds, tried), needs_copies(widest) ? 2 : 1);
    if (launches > term_.rounds) continue;
    const auto tiles = spacing(shape, divide_up(term_.rounds, launches));
    const double rounds = double(term_.rounds) / double(launches);
    cost::demand asked{.blocks = double(tiles[0].count * tiles[1].count * tiles[2].count)};
    asked.cached_bytes = std::max(asked.blocks * tile_bytes - loaded, 0.0);
    (loaded + stored < double(target_.cache_bytes) / 2 ? asked.cached_bytes : asked.memory_bytes) +=
        loaded + stored;
    asked.resident =
        std::min(shape.resident, int(std::min(asked.blocks / target_.multiprocessors, 8.0)) + 1);
    constexpr double to_set_out = 150, to_move_a_point = 30;
    asked.instructions = shape.threads() * (to_set_out + to_move_a_point * shape.points() +
                                            rounds * needs.instructions);
    asked.start_nanoseconds = target_.latency_nanoseconds + rounds * needs.serial_nanoseconds +
                              tile_bytes * target_.multiprocessors / target_.rate.cache_bytes;
    const cost::estimate time = double(launches) * time_for(asked, target_);
    if (time < best.time) best = {shape, launches, time};
  }
}

sweep_tiling::choice sweep_tiling::fastest() const {
  constexpr int max_code = 4096;  // keeps the compile short
  choice best;
  const grid_point& grid = term_.extents;
  const grid_point longest{std::min<index_t>(grid[0], 8), std::min<index_t>(grid[1], 8),
                           std::min<index_t>(grid[2], 8)};
  for_each_shape(longest, 1, 64, [&](const grid_point& patch) {
    for (const bool holds : {true, false}) {
      tile_shape shape{.patch = patch, .holds_operands = holds};
      const patch_needs needs = needs_of(shape);
      if (needs.registers > max_registers || (needs.code > max_code && shape.points() > 1))
        continue;
      const grid_point widest{grid[0] > 1 ? 32 : 1, grid[1] > 1 ? 128 : 1, 1024};
      for_each_shape(widest, 32, 1024, [&](const grid_point& team) {
        shape.team = team;
        shape.resident = std::min(
            {registers_on_a_multiprocessor / (round_up(needs.registers, 8) * shape.threads()),
             target_.shared_bytes_per_block / (2 * needs.exchange_bytes * shape.threads() + 1024),
             1024 / shape.threads(), 8});
        if (shape.resident > 0) try_rounds(best, shape, needs);
      });
    }
  });
  return best;
}

}  // namespace gx::detail::ops
