#include "fusion/loops/statement_loop.hpp"

#include <algorithm>
#include <set>

#include "fusion/loops/field_finder.hpp"
#include "fusion/loops/rolled_inputs.hpp"

namespace gx::detail::fusion {
namespace {

// A statement as one map, whose accesses are to the loop's arrays.
struct statement_map {
  struct load_facts {
    index_t round_stride = 0;
    layout window;  // whose axes are rolled by so many places
    per_axis places{};
  };

  step work;
  std::vector<load_facts> loads;
};

std::optional<statement_map> map_of(const loop_statement& source, const options& chosen) {
  const std::optional<without_rolls> plain = move_rolls_to_inputs(source.dag);
  if (!plain) return std::nullopt;
  plan draft = make_draft(plain->dag, chosen);
  if (draft.steps.size() != 1 || !draft.steps[0].kind.is<map_term>()) return std::nullopt;
  statement_map found{std::move(draft.steps[0])};
  const auto move_to = [](access& elements, const array_place& place) {
    elements.buffer = place.array;
    elements.offset += place.offset;
  };
  for (access& load : found.work.loads) {
    statement_map::load_facts& facts = found.loads.emplace_back();
    if (load.buffer == counter_buffer) continue;
    const auto& [original, places] = plain->inputs[load.buffer];
    facts = {source.inputs[original].round_stride, source.dag.inputs[original].where, places};
    move_to(load, source.inputs[original]);
  }
  for (store& result : found.work.stores)
    move_to(result.to, source.stores[result.to.buffer - plain->inputs.size()]);
  for (instruction& item : found.work.program) {
    if (item.kind == instruction_kind::scalar) item.source += source.first_scalar;
  }
  return found;
}

class sweep_maker {
 public:
  sweep_maker(const statement_loop& loop, std::span<const statement_map> maps)
      : loop_(loop), maps_(maps) {
    for (const statement_map& each : maps) {
      for (const store& result : each.work.stores) written_arrays_.insert(result.to.buffer);
    }
    for (const auto& [work, facts] : maps) {
      for (const store& result : work.stores) windows_.push_back({result.to, work.extents});
      for (const access& load : work.loads) {
        if (written_arrays_.contains(load.buffer)) windows_.push_back({load, work.extents});
      }
    }
  }

  std::optional<sweep_term> make() && {
    const std::optional<std::vector<grid_array>> fields = find_fields(windows_);
    if (!fields) return std::nullopt;
    for (const grid_array& each : *fields) {
      grid_ = around(grid_, each.box);
      term_.fields.push_back({.start = each, .is_uniform = each.box.size() == 1});
    }
    term_.extents = grid_.extents;
    for (grid_field& field : term_.fields) {
      if (!field.is_uniform) continue;
      field.start.box = grid_;
      field.start.elements.strides = {};
    }
    if (!std::all_of(maps_.begin(), maps_.end(), [&](const auto& each) { return add_stage(each); }))
      return std::nullopt;
    find_scratch_fields();
    if (!std::all_of(term_.fields.begin(), term_.fields.end(),
                     [&](const grid_field& each) { return can_be_loaded(each); }))
      return std::nullopt;
    return std::move(term_);
  }

 private:
  bool is_uniform(const field_window& window) const {
    return term_.fields[window.field].is_uniform;
  }
  grid_box box_of(const field_window& window) const {
    return is_uniform(window) ? grid_ : window.box;
  }

  bool add_stage(const statement_map& map) {
    const field_window& lead = windows_[next_window_];
    sweep_stage stage{std::make_shared<const step>(map.work), box_of(lead)};
    for (std::size_t i = 0; i < map.work.stores.size(); ++i) {
      const field_window& target = windows_[next_window_++];
      if (box_of(target) != stage.box || target.grid_axes != lead.grid_axes) return false;
      stage.writes.push_back(target.field);
      grid_box& written = term_.fields[target.field].written;
      written = around(written, stage.box);
    }
    for (std::size_t i = 0; i < map.loads.size(); ++i) {
      const access& load = map.work.loads[i];
      if (written_arrays_.contains(load.buffer)) {
        const auto near = neighbour_of(windows_[next_window_++], lead, map.loads[i]);
        if (!near) return false;
        stage.reads.emplace_back(*near);
      } else {
        if (map.loads[i].places != per_axis{}) return false;
        stage.reads.emplace_back(operand_number(load, lead, map.loads[i].round_stride));
      }
    }
    term_.stages.push_back(std::move(stage));
    return true;
  }

  std::optional<grid_neighbour> neighbour_of(const field_window& read, const field_window& target,
                                             const statement_map::load_facts& facts) const {
    constexpr index_t max_shift = 16;
    grid_neighbour found{read.field};
    if (is_uniform(read)) return found;
    if (is_uniform(target) || read.grid_axes != target.grid_axes) return std::nullopt;
    const per_axis& strides = term_.fields[read.field].start.elements.strides;
    for (int axis = 0; axis < facts.window.extents.rank; ++axis) {
      if (facts.places[axis] == 0) continue;
      const auto along =
          std::find(strides.begin(), strides.end(), facts.window.strides[axis]) - strides.begin();
      if (along >= grid_rank || facts.window.extents[axis] != term_.extents[along])
        return std::nullopt;
      found.shift[along] = -facts.places[axis];
    }
    for (int axis = 0; axis < grid_rank; ++axis) {
      index_t& shift = found.shift[axis];
      shift += read.box.first[axis] - target.box.first[axis];
      shift = std::llround(std::remainder(shift, term_.extents[axis]));
      if (std::abs(shift) > max_shift) return std::nullopt;
    }
    return found;
  }

  int operand_number(const access& load, const field_window& target, index_t round_stride) {
    grid_operand wanted{{{load.buffer, load.type, load.offset}, box_of(target)}, round_stride};
    for (int axis = 0; axis < target.extents.rank; ++axis) {
      if (target.grid_axes[axis] >= 0)
        wanted.where.elements.strides[target.grid_axes[axis]] = load.strides[axis];
    }
    std::vector<grid_operand>& known = term_.operands;
    const auto number = std::find(known.begin(), known.end(), wanted) - known.begin();
    if (number == std::ssize(known)) known.push_back(wanted);
    return int(number);
  }

  void find_scratch_fields() {
    std::set<int> touched;
    for (const sweep_stage& stage : term_.stages) {
      for (const grid_neighbour& read : stage.neighbours()) touched.insert(read.field);
      for (const int number : stage.writes) {
        grid_field& field = term_.fields[number];
        if (touched.insert(number).second) field.is_scratch = field.written == stage.box;
      }
    }
  }

  // The corners of a field's box may lie in none of its windows.
  bool can_be_loaded(const grid_field& field) const {
    const auto& [elements, box] = field.start;
    const loop_array& array = loop_.arrays[elements.buffer];
    if (!array.has_memory) return field.is_scratch && field.written == box;
    const shape extents{grid_rank, {box.extents[0], box.extents[1], box.extents[2]}};
    return span_of({extents, elements.strides, elements.offset}).last < array.size;
  }

  const statement_loop& loop_;
  std::span<const statement_map> maps_;
  std::set<int> written_arrays_;
  std::vector<field_window> windows_;  // of each statement's stores, and then of its loads
  std::size_t next_window_ = 0;
  grid_box grid_;
  sweep_term term_;
};

}  // namespace

// Points near a tile's edge compute with wrong values, on which a user's function might never end.
bool may_be_swept(const ir::dag& source) {
  constexpr std::size_t max_nodes = 512;
  using namespace ir;
  return source.nodes.size() <= max_nodes &&
         std::ranges::all_of(source.nodes,
                             [](const node& item) {
                               return item.extents.size() > 0 &&
                                      item.does.is<input, ir::scalar, constant, iota, elementwise,
                                                   ir::view, reshape, roll>();
                             }) &&
         std::ranges::none_of(source.stores,
                              [](const ir::store& effect) { return effect.part.has_value(); });
}

std::optional<plan> make_sweep_plan(const statement_loop& loop, index_t rounds,
                                    const options& chosen) {
  std::vector<statement_map> maps;
  for (const loop_statement& each : loop.statements) {
    std::optional<statement_map> map = map_of(each, chosen);
    if (!map) return std::nullopt;
    maps.push_back(std::move(*map));
  }
  std::optional<sweep_term> term = sweep_maker(loop, maps).make();
  if (!term) return std::nullopt;
  term->rounds = rounds;
  term->scalars_per_round = loop.scalars_per_round;

  plan whole;
  std::vector<buffer>& buffers = whole.memory.buffers;
  const auto arrays = int(loop.arrays.size());
  for (int array = 0; array < arrays; ++array) buffers.push_back({buffer_role::input, array});
  step work{.extents = {grid_rank, {term->extents[0], term->extents[1], term->extents[2]}}};
  for (int array = 0; array < arrays; ++array) {
    if (!loop.arrays[array].is_result) continue;
    for (grid_field& field : term->fields) {
      if (field.start.elements.buffer != array || field.written.size() == 0) continue;
      field.output = int(buffers.size());
      work.stores.push_back({field.start.elements});
      work.stores.back().to.buffer = *field.output;
    }
    buffers.push_back({buffer_role::output, int(buffers.size()) - arrays});
  }
  if (work.stores.empty()) return std::nullopt;
  work.kind = std::move(*term);
  whole.steps.push_back(std::move(work));
  return whole;
}

}  // namespace gx::detail::fusion
