#include "fusion/plan/plan.hpp"

#include "fusion/passes.hpp"
#include "fusion/plan/axes.hpp"

#include <algorithm>
#include <numeric>

namespace gx::detail::fusion {

int plan::add_temporary(dtype type, const layout& where) {
  const bool first = buffers.empty() || buffers.back().role != buffer_role::temporary;
  const auto bytes = std::size_t(span_of(where).last + 1) * size_of(type);
  buffers.push_back(
      {buffer_role::temporary, first ? 0 : buffers.back().index + 1, max_alignment, bytes});
  return int(buffers.size()) - 1;
}

int plan::alignment_of(const access& elements) const {
  if (elements.buffer == counter_buffer) return max_alignment;
  return int(std::gcd<index_t>(buffers[elements.buffer].alignment,
                               elements.offset * size_of(elements.type)));
}

bool plan::are_same(access a, access b) const {
  for (access* elements : {&a, &b}) {
    if (elements->buffer != counter_buffer)
      elements->buffer = buffers[elements->buffer].first_twin.value_or(elements->buffer);
  }
  return a == b;
}

stored_triangle stored_triangle::transposed() const {
  stored_triangle turned{form.transposed(), elements, is_conjugated};
  std::swap(turned.elements.strides[0], turned.elements.strides[1]);
  return turned;
}

index_t step::kept_count() const { return span_of({extents, reducing->kept.strides}).last + 1; }

bool step::is_indexed() const {
  return std::any_of(loads.begin(), loads.end(),
                     [](const access& each) { return each.is_address; });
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
  if (work.solve) return {work.solve->matrix};
  if (const auto& term = work.sparse) {
    return {term->offsets.first, term->columns.first, term->tiles.first, term->pieces.first,
            term->order.first,   term->blocks.first,  term->dense};
  }
  if (!work.product) return {};
  std::vector<access> reads{work.product->left.elements, work.product->right.elements};
  for (const auto& formula : {work.product->left.formula, work.product->right.formula}) {
    if (formula) reads.insert(reads.end(), formula->loads.begin(), formula->loads.end());
  }
  return reads;
}

step copy_step(const shape& extents, const access& from, const access& to,
               std::string_view reason) {
  return {.extents = extents,
          .loads = {from},
          .program = {{instruction_kind::load, from.type}},
          .stores = {{to, 0}},
          .reason = reason};
}

step clearing_step(const shape& extents, const access& to) {
  step work{.extents = extents};
  work.stores = {{to, work.convert(work.load({counter_buffer, dtype::int64}), to.type)}};
  order_axes(work);
  return work;
}

plan make_plan(const tape& source, const options& chosen) {
  tape operations = merge_equal_entries(source);
  if (chosen.fuse) operations = contract_multiply_adds(order_product_chains(operations));
  graph values = build_graph(operations, chosen);
  const std::vector<group> groups = form_groups(values, operations, chosen.fuse);
  plan result = make_steps(values, groups, operations);
  if (chosen.fuse) fuse_operands(result);
  for (step& work : result.steps) order_axes(work);
  protect_overlapping_inputs(result, operations);
  place_temporaries(result);
  result.remarks = source.remarks;
  return result;
}

}  // namespace gx::detail::fusion
