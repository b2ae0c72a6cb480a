#include "fusion/plan/step.hpp"

#include <algorithm>
#include <cmath>

#include "fusion/plan/axes.hpp"

namespace gx::detail::fusion {

stored_triangle stored_triangle::transposed() const {
  stored_triangle turned{form.transposed(), elements, is_conjugated};
  std::swap(turned.elements.strides[0], turned.elements.strides[1]);
  return turned;
}

double fourier_term::operations() const {
  const auto points = double(sizes.lines() * sizes.last_length());
  return (sizes.is_real() ? 2.5 : 5) * points * std::log2(points / double(sizes.batches));
}

std::vector<grid_neighbour> sweep_stage::neighbours() const {
  std::vector<grid_neighbour> found;
  for (const auto& read : reads) {
    if (const auto* const near = read.get<grid_neighbour>()) found.push_back(*near);
  }
  return found;
}

const reduction_axes* step::reducing() const {
  using found = const reduction_axes*;
  return kind.visit([](const reduce_term& term) -> found { return &term.reducing; },
                    [](const one_of<product_term, sparse_term> auto& term) -> found {
                      return term.reducing ? &*term.reducing : nullptr;
                    },
                    [](const auto& /*other*/) -> found { return nullptr; });
}

const step* step::scores() const {
  return kind.visit([](const chained_term& term) { return term.weights.get(); },
                    [](const best_term& term) { return term.scores.get(); },
                    [](const auto& /*other*/) -> const step* { return nullptr; });
}

void step::drop_product() {
  kind = reducing() != nullptr ? step_kind(reduce_term{*reducing()}) : map_term{};
}

index_t step::kept_count() const { return span_of({extents, reducing()->kept.strides}).last + 1; }

bool step::is_indexed() const {
  return std::any_of(loads.begin(), loads.end(),
                     [](const access& each) { return each.is_address; });
}

bool step::crosses_along(const access& load, int axis) const {
  const index_t along = std::abs(load.strides[axis]);
  // A slice of a short innermost axis leaves gaps, and its neighbours still share their sectors.
  constexpr index_t max_gap_bytes = 8;
  const auto is_shorter = [&](index_t other) { return other != 0 && std::abs(other) < along; };
  const auto is_close = [&](index_t bytes, dtype type) {
    return bytes == size_of(type) ||
           (bytes > 0 && bytes <= max_gap_bytes && std::ranges::none_of(load.strides, is_shorter));
  };
  if (!load.is_address)
    return load.touches_memory() && is_close(along * size_of(load.type), load.type) &&
           std::abs(load.strides[column_axis()]) > along;
  // What is fetched varies along the columns by its address, or else by its index.
  return along != std::abs(load.strides[column_axis()]) &&
         std::any_of(program.begin(), program.end(), [&](const instruction& item) {
           if (item.kind != instruction_kind::apply || item.code != operation::fetch) return false;
           const instruction& address = program[item.operands[0]];
           return address.kind == instruction_kind::load && loads[address.source] == load &&
                  is_close(along, item.type);
         });
}

int step::append(instruction next) {
  program.push_back(std::move(next));
  return int(program.size()) - 1;
}

int step::load(const access& elements) {
  loads.push_back(elements);
  return append({instruction_kind::load, elements.type, {}, int(loads.size()) - 1});
}

int step::apply(operation code, dtype type, std::vector<int> operands) {
  return append({instruction_kind::apply, type, code, 0, std::move(operands)});
}

int step::convert(int value, dtype type) {
  return program[value].type == type ? value : apply(operation::cast, type, {value});
}

step pruned(const step& work) {
  step kept{work.extents, work.kind, work.mask, {}, {}, work.stores, work.reason};
  std::vector<int> position(work.program.size(), -1);
  const auto copy = [&](const auto& self, int value) -> int {
    if (position[value] >= 0) return position[value];
    instruction item = work.program[value];
    for (int& operand : item.operands) operand = self(self, operand);
    return position[value] = item.kind == instruction_kind::load
                                 ? kept.load(work.loads[item.source])
                                 : kept.append(item);
  };
  for (store& result : kept.stores) result.value = copy(copy, result.value);
  return kept;
}

std::vector<int> phases_of(const step& work) {
  std::vector<int> phases;
  for (const instruction& item : work.program) {
    int phase = 0;
    for (const int operand : item.operands) {
      phase = std::max(
          phase, phases[operand] + int(work.program[operand].kind == instruction_kind::reduce));
    }
    phases.push_back(phase);
  }
  return phases;
}

std::vector<access> operand_reads(const step& work) {
  using reads = std::vector<access>;
  return work.kind.visit(
      [](const product_term& term) {
        reads all{term.left.elements, term.right.elements};
        for (const auto& formula : {term.left.formula, term.right.formula}) {
          if (formula) all.insert(all.end(), formula->loads.begin(), formula->loads.end());
        }
        return all;
      },
      [&](const one_of<chained_term, best_term> auto& term) {
        reads all = operand_reads(*work.scores());
        all.insert(all.end(), work.scores()->loads.begin(), work.scores()->loads.end());
        if constexpr (requires { term.right; }) all.push_back(term.right);
        return all;
      },
      [](const sparse_term& term) {
        return reads{term.offsets.first, term.columns.first, term.tiles.first, term.pieces.first,
                     term.order.first,   term.blocks.first,  term.dense};
      },
      [](const solve_term& term) { return reads{term.matrix}; },
      [](const elimination_term& term) {
        return term.right_sides ? reads{*term.right_sides} : reads{};
      },
      [](const fourier_term& term) { return reads{term.source}; },
      [](const sweep_term& term) {
        reads all;
        for (const grid_field& field : term.fields) all.push_back(field.start.elements);
        for (const grid_operand& operand : term.operands) all.push_back(operand.where.elements);
        return all;
      },
      [](const one_of<map_term, reduce_term, factor_term, scatter_term> auto& /*term*/) {
        return reads{};
      },
      [](const ir::line_operation auto& /*along*/) { return reads{}; });
}

std::vector<buffer_use> uses_of(const step& work) {
  std::vector<buffer_use> uses;
  for (const access& read : operand_reads(work)) uses.push_back({read.buffer});
  for (const access& read : work.loads) uses.push_back({read.buffer});
  for (const store& written : work.stores) uses.push_back({written.to.buffer, true});
  std::erase_if(uses, [](const buffer_use& use) { return use.buffer == counter_buffer; });
  return uses;
}

step epilogue_of(step work, const access& sums) {
  work.drop_product();
  for (instruction& item : work.program) {
    if (item.kind == instruction_kind::product)
      item = {instruction_kind::load, item.type, {}, int(work.loads.size())};
  }
  work.loads.push_back(sums);
  return work;
}

step copy_step(const shape& extents, const access& from, const access& to,
               std::string_view reason) {
  return {.extents = extents,
          .loads = {from},
          .program = {{instruction_kind::load, from.type}},
          .stores = {{to, 0}},
          .reason = reason};
}

step subtraction_step(const shape& extents, index_t depth, const access& from, const access& left,
                      const access& right) {
  product_term term{{left, left.strides[1]}, {right, right.strides[0]}, depth};
  term.left.elements.strides[1] = term.right.elements.strides[0] = 0;
  step work{.extents = extents, .kind = term};
  const int before = work.load(from);
  const int product = work.append({instruction_kind::product, from.type});
  work.stores = {{from, work.apply(operation::subtract, from.type, {before, product})}};
  return work;
}

step clearing_step(const shape& extents, const access& to) {
  step work{.extents = extents};
  work.stores = {{to, work.convert(work.load({counter_buffer, dtype::int64}), to.type)}};
  order_axes(work);
  return work;
}

}  // namespace gx::detail::fusion
