#include <range/v3/view/enumerate.hpp>

#include <algorithm>

#include "fusion/graph/structures.hpp"
#include "fusion/passes.hpp"
#include "fusion/plan/axes.hpp"
#include "fusion/rules/product_fusion.hpp"
#include "fusion/rules/reduction_fusion.hpp"
#include "fusion/rules/sparse_fusion.hpp"

namespace gx::detail::fusion {
namespace {

class step_maker {
 public:
  step_maker(const graph& values, const tape& source) : graph_(values), tape_(source) {
    for (const auto& [index, input] : ranges::views::enumerate(source.inputs)) {
      plan_.buffers.push_back({.role = buffer_role::input,
                               .index = int(index),
                               .alignment = input.alignment,
                               .first_twin = input.first_twin});
    }
    for (const auto& [index, output] : ranges::views::enumerate(source.outputs)) {
      plan_.buffers.push_back({buffer_role::output, int(index), output.array.alignment});
    }
  }

  void add(const group& from) {
    step work{.extents = from.extents, .reason = from.reason};
    std::unordered_map<node_id, int> position;
    for (const node_id id : graph_.values_under(from.roots())) {
      instruction next = translate(id, from, work);
      for (int& operand : next.operands) operand = position.at(operand);
      position[id] = int(work.program.size());
      work.program.push_back(std::move(next));
    }
    for (const result& written : from.results) {
      const dtype type = graph_[written.value].type;
      int buffer = int(tape_.inputs.size() + written.output);
      if (written.array)
        buffer = buffer_of_[*written.array] =
            plan_.add_temporary(type, graph_.storage_layout(*written.array));
      work.stores.push_back({{buffer, type, written.where.offset, written.where.strides},
                             position.at(written.value),
                             written.is_reduced});
    }
    if (from.reduced_axes) {
      work.reducing = {
          {counter_buffer, dtype::int64, 0, kept_layout(from.extents, *from.reduced_axes).strides},
          needs_resident_rows(graph_, from)};
    }
    if (from.part)
      work.mask = {counter_buffer, dtype::int64, 0,
                   distance_layout(from.extents, *from.part).strides};
    if (const auto found = graph_.structures.find(from.results[0].array.value_or(-1));
        found != graph_.structures.end())
      work.triangle = {found->second.form, access_for(found->second.stored),
                       found->second.is_conjugated};
    if (from.scanned_axis) make_scan(work, *from.scanned_axis);
    if (from.product_read) attach(work, *from.product_read);
    plan_.steps.push_back(std::move(work));
    for (const result& written : from.results) {
      if (written.array && graph_[*written.array].kind == node_kind::solve)
        add_solve(*written.array);
    }
  }

  plan take() && { return std::move(plan_); }

 private:
  access access_for(node_id read) const {
    const node& array = graph_.array_of(read);
    int buffer = counter_buffer;
    if (array.kind == node_kind::input) {
      buffer = array.payload;
    } else if (array.kind != node_kind::counter) {
      buffer = buffer_of_.at(graph_[read].operands[0]);
    }
    const node& value = graph_[read];
    return {buffer, value.type, value.where.offset, value.where.strides, value.payload != 0};
  }

  instruction translate(node_id id, const group& from, step& work) const {
    const node& value = graph_[id];
    if (id == from.product_read) return {instruction_kind::product, value.type};
    switch (value.kind) {
      case node_kind::read:
        work.loads.push_back(access_for(id));
        return {instruction_kind::load, value.type, {}, int(work.loads.size()) - 1};
      case node_kind::scalar: return {instruction_kind::scalar, value.type, {}, value.payload};
      case node_kind::reduce:
        return {instruction_kind::reduce, value.type, {}, value.payload, value.operands};
      default:
        return {instruction_kind::apply,
                value.type,
                value.code,
                0,
                value.operands,
                value.code == operation::call ? tape_.functions[value.payload] : nullptr};
    }
  }

  void add_solve(node_id array) {
    const node& solve = graph_[array];
    const structure_payload payload = structure_payload::of(solve.payload);
    const index_t rows = solve.where.extents[0];
    const index_t columns = solve.where.extents.size() / rows;
    plan_.steps.push_back({.extents = {2, {rows, columns}},
                           .solve = {{access_for(solve.operands[1]), payload.form,
                                      payload.is_conjugated, payload.bandwidth.value_or(rows - 1)}},
                           .stores = {{{buffer_of_.at(array), solve.type, 0, {columns, 1}}}}});
  }

  void attach(step& work, node_id read) const {
    const node& product = graph_.array_of(read);
    if (product.kind == node_kind::sparse_product) {
      std::vector<access> operands(product.operands.size());
      std::transform(product.operands.begin(), product.operands.end(), operands.begin(),
                     [&](node_id operand) { return access_for(operand); });
      return attach_sparse_product(work, graph_, read, operands);
    }
    const int rank = product.where.extents.rank;
    const product_payload payload = product_payload::of(product.payload);
    const auto factor_at = [&](int side) {
      factor operand{access_for(product.operands[side]), 0, payload.conjugates[side]};
      operand.depth_stride = std::exchange(operand.elements.strides[rank - 1 - side], 0);
      return operand;
    };
    const product_term term{factor_at(0), factor_at(1), depth_of(graph_, product), payload.allowed};
    attach_product(work, *as_slice_of_product(graph_[read].where, product.where), rank, term);
  }

  const graph& graph_;
  const tape& tape_;
  plan plan_;
  std::unordered_map<node_id, int> buffer_of_;
};

}  // namespace

plan make_steps(const graph& values, const std::vector<group>& groups, const tape& source) {
  step_maker maker(values, source);
  for (const group& work : groups) maker.add(work);
  return std::move(maker).take();
}

}  // namespace gx::detail::fusion
