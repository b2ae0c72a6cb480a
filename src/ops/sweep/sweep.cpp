// The family for loops of stencil statements.
#include <gx/core/error.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bit>

#include "ops/codegen/functor.hpp"
#include "ops/families.hpp"
#include "ops/sweep/tiling.hpp"

namespace gx::detail::ops {
namespace {

using fusion::grid_array, fusion::grid_box, fusion::sweep_term;

std::string triple_of(const grid_point& numbers) {
  return fmt::format("triple<{}>", fmt::join(numbers, ", "));
}

std::vector<int> scalars_of_a_round(const sweep_term& term) {
  std::vector<int> numbers;
  for (const fusion::sweep_stage& stage : term.stages)
    std::ranges::copy(scalars_of(*stage.work), std::back_inserter(numbers));
  return numbers;
}

// How many rounds' scalars the arguments have room for. 0 if they are too large even so.
index_t room_for_rounds(const sweep_term& term) {
  const auto words = index_t(17 + 26 * term.fields.size() + 6 * term.stages.size() +
                             11 * std::max<std::size_t>(term.operands.size(), 1));
  return std::max<index_t>(index_t{argument_block::max_bytes} / 8 - words, 0) /
         (2 * std::max<index_t>(std::ssize(scalars_of_a_round(term)), 1));
}

index_t tabled_rounds(const sweep_term& term) {
  return term.scalars_per_round > 0 ? room_for_rounds(term) : 1;
}

std::string stage_source(const sweep_term& term, std::size_t number, const tile_shape& shape,
                         std::size_t first_scalar) {
  const fusion::sweep_stage& stage = term.stages[number];
  const auto exchanged = exchange_of(term, stage, shape).borders;
  std::vector<std::string> reads, writes, borders;
  int bytes = 0;
  for (const auto& [field, points] : exchanged) {
    borders.push_back(fmt::format("field_border<{}, {:#x}, {}>", field, points, bytes));
    bytes +=
        std::popcount(points) * shape.threads() * size_of(term.fields[field].start.elements.type);
  }
  for (const auto& read : stage.reads) {
    reads.push_back(
        read.visit([](int operand) { return fmt::format("stage_read<{}>", operand); },
                   [&](const fusion::grid_neighbour& near) {
                     const auto border = exchanged.find(near.field);
                     return fmt::format(
                         "stage_read<{}, {}, {}>", near.field, triple_of(near.shift),
                         border == exchanged.end() ? -1 : std::distance(exchanged.begin(), border));
                   }));
  }
  for (const int field : stage.writes) writes.push_back(fmt::format("constant<{}>", field));
  const stage_window window = window_of(stage, shape);
  const bool is_rare = 2 * stage.box.size() < grid_box{{}, term.extents}.size();
  return fmt::format(R"(struct stage{} {{
  using window = {};
  using centre = {};
{}{}{}  static constexpr int first_scalar = {};
  static constexpr bool is_rare = {};
{}}};

)",
                     number, triple_of(window.extents), triple_of(window.centre),
                     tuple_member("read", reads), tuple_member("write", writes),
                     tuple_member("border", borders), first_scalar, is_rare,
                     apply_function(*stage.work));
}

bool has_short_offsets(const sweep_term& term) {
  const auto fits = [&](const grid_array& array) {
    const auto [planes, rows, columns] = term.extents;
    const auto [first, last] =
        span_of({{grid_rank, {planes, rows, columns + 16}}, array.elements.strides});
    return std::max(last - first, planes * rows * (columns + 16)) <= 1 << 30;
  };
  return std::ranges::all_of(term.fields, fits, &fusion::grid_field::start) &&
         std::ranges::all_of(term.operands, fits, &fusion::grid_operand::where);
}

int exchange_bytes(const sweep_term& term, const tile_shape& shape) {
  int bytes = 0;
  for (const fusion::sweep_stage& stage : term.stages)
    bytes = std::max(bytes, exchange_of(term, stage, shape).bytes * shape.threads());
  return bytes;
}

skeleton skeleton_of(const sweep_term& term, const tile_shape& shape) {
  skeleton chosen{
      .family = "sweep",
      .headers = {shape.marches() ? "ops/sweep/marching.cuh" : "ops/sweep/standing.cuh"},
      .instantiation = shape.marches() ? "marching_sweep<config>" : "standing_sweep<config>"};
  std::vector<std::string> fields, operands, stages;
  for (const fusion::grid_field& field : term.fields)
    fields.emplace_back(device_type_name(field.start.elements.type));
  for (const fusion::grid_operand& operand : term.operands) {
    const fusion::access& elements = operand.where.elements;
    grid_point moving;
    for (int axis = 0; axis < grid_rank; ++axis)
      moving[axis] = index_t(elements.strides[axis] != 0);
    operands.push_back(fmt::format(
        "sweep_operand<{}, {}, finds::{}, {}>", device_type_name(elements.type), triple_of(moving),
        elements.touches_memory() ? "element" : "offset", shape.holds(operand)));
  }
  std::size_t scalars = 0;
  for (const fusion::sweep_stage& stage : term.stages) {
    chosen.preamble += stage_source(term, stages.size(), shape, scalars);
    stages.push_back(fmt::format("stage{}", stages.size()));
    scalars += scalars_of(*stage.work).size();
  }
  chosen.config = fmt::format(
      "  using index = {};\n  using team = {};\n  using shape = {};\n  static constexpr int "
      "min_blocks = {}, exchange_bytes = {}, tabled_rounds = {}, scalar_count = {};\n{}{}{}",
      has_short_offsets(term) ? "int" : "int64", triple_of(shape.team), triple_of(shape.patch),
      shape.resident, exchange_bytes(term, shape), tabled_rounds(term), scalars,
      tuple_member("field", fields), tuple_member("operand", operands),
      tuple_member("stage", stages));
  if (shape.marches()) {
    chosen.config +=
        fmt::format("  static constexpr int axis = {}, depth = {};\n", shape.axis, shape.depth);
  }
  return chosen;
}

void add_box(argument_block& arguments, const grid_box& box) {
  for (const index_t first : box.first) arguments.add(first);
  for (const index_t extent : box.extents) arguments.add(extent);
}

void add_array(argument_block& arguments, const grid_array& array, use how) {
  arguments.add_operand(array.elements, grid_rank, how);
  add_box(arguments, array.box);
}

class sweep_emitter {
 public:
  sweep_emitter(emitter& out, const sweep_term& term, const sweep_tiling& tiling,
                const sweep_tiling::choice& chosen)
      : term_(term), tiling_(tiling), chosen_(chosen) {
    const bool copies = tiling.needs_copies(chosen.shape, divide_up(term.rounds, chosen.launches));
    for (const fusion::grid_field& field : term.fields) {
      const bool is_carried = !field.is_scratch && field.written.size() > 0;
      copies_.push_back(copies && is_carried ? std::optional(copy_of(field, out.memory))
                                             : std::nullopt);
    }
  }

  // Without its kernel.
  command launch(index_t number) const {
    const index_t first = term_.rounds * number / chosen_.launches;
    const index_t rounds = term_.rounds * (number + 1) / chosen_.launches - first;
    const tile_shape& shape = chosen_.shape;
    const auto tiles = tiling_.spacing(shape, rounds);
    command result{.shape = {checked_block_count(tiles[0].count * tiles[1].count * tiles[2].count),
                             shape.threads(), 2 * exchange_bytes(term_, shape)},
                   .summary = fmt::format("{} rounds in registers, on {}tiles of {} patches of {}",
                                          rounds, shape.marches() ? "marching " : "",
                                          fmt::join(shape.team, "x"), fmt::join(shape.patch, "x"))};
    argument_block& arguments = result.arguments;
    for (const index_t extent : term_.extents) arguments.add(extent);
    for (const tile_spacing& along : tiles) {
      for (const index_t each : {along.count, along.margin, along.useful, along.first})
        arguments.add(each);
    }
    arguments.add(first);
    arguments.add(rounds);
    for (std::size_t field = 0; field < term_.fields.size(); ++field)
      add_field(arguments, field, number);
    for (const auto& [where, round_stride] : term_.operands) {
      add_array(arguments, where, use::read);
      arguments.add(round_stride);
    }
    if (term_.operands.empty()) arguments.add_zeros(8 * 11);
    for (const fusion::sweep_stage& stage : term_.stages) add_box(arguments, stage.box);
    const std::vector<int> scalars = scalars_of_a_round(term_);
    for (index_t round = 0; round < tabled_rounds(term_); ++round) {
      for (const int scalar : scalars)
        arguments.add_scalar(scalar + int(first + round % rounds) * term_.scalars_per_round);
      if (scalars.empty()) arguments.add_zeros(sizeof(host_value::bytes));
    }
    return result;
  }

 private:
  static fusion::access copy_of(const fusion::grid_field& field, fusion::buffer_table& memory) {
    const auto [planes, rows, columns] = field.start.box.extents;
    const dtype type = field.start.elements.type;
    const layout where = field.is_uniform ? layout{}
                                          : padded_layout({grid_rank, {planes, rows, columns}},
                                                          fusion::max_alignment / size_of(type));
    return {memory.add_temporary(type, where), type, 0, where.strides};
  }

  // Even launches go from a field's array to its copy, and odd ones back.
  void add_field(argument_block& arguments, std::size_t number, index_t launch) const {
    const fusion::grid_field& field = term_.fields[number];
    const std::optional<fusion::access>& copy = copies_[number];
    grid_array from = field.start, to{field.start.elements, field.written};
    for (int axis = 0; axis < grid_rank; ++axis)
      to.elements.offset += to.box.first[axis] * to.elements.strides[axis];
    to.elements.buffer = field.output.value_or(to.elements.buffer);
    if (copy && launch % 2 == 0) to = {*copy, field.start.box};
    if (copy && launch % 2 == 1) from.elements = *copy;
    if (field.is_uniform) to.box.extents = {1, 1, 1};
    const bool is_wanted =
        launch + 1 == chosen_.launches ? field.output.has_value() : !field.is_scratch;
    if (!is_wanted || field.written.size() == 0) to = {{fusion::counter_buffer}};
    add_array(arguments, from, use::read);
    add_box(arguments, field.is_scratch ? field.written : grid_box{});
    add_array(arguments, to, use::write);
  }

  const sweep_term& term_;
  const sweep_tiling& tiling_;
  const sweep_tiling::choice& chosen_;
  std::vector<std::optional<fusion::access>> copies_;  // of each field
};

void emit_sweep(emitter& out, const sweep_term& term, const sweep_tiling& tiling,
                const sweep_tiling::choice& chosen) {
  if (chosen.launches == 0)
    throw argument_error("no tile of " + out.target.name() + " can hold this loop");
  const sweep_emitter launches(out, term, tiling, chosen);
  command first = launches.launch(0);
  generate_kernel(first, skeleton_of(term, chosen.shape));
  for (const fusion::sweep_stage& stage : term.stages) add_definitions(first.kernel, *stage.work);
  for (index_t number = 0; number < chosen.launches; ++number) {
    command next = launches.launch(number);
    next.kernel = first.kernel;
    out.add(std::move(next));
  }
}

}  // namespace

candidates offer(const sweep_term& kind, const request& wanted) {
  constexpr index_t max_extent = 1 << 30;
  const bool fits = room_for_rounds(kind) > 0 && std::ranges::max(kind.extents) <= max_extent;
  const sweep_tiling tiling(kind, wanted.target,
                            !fits                        ? 0
                            : kind.scalars_per_round > 0 ? tabled_rounds(kind)
                                                         : kind.rounds);
  candidates found;
  for (const bool marches : {false, true}) {
    const sweep_tiling::choice chosen = tiling.fastest(marches);
    if (marches && chosen.launches == 0) break;
    found.push_back(
        {chosen.time,
         [&kind, tiling, chosen](emitter& out) { emit_sweep(out, kind, tiling, chosen); },
         marches ? "marching" : "standing"});
  }
  return found;
}

}  // namespace gx::detail::ops
