#include <range/v3/view/enumerate.hpp>

#include <algorithm>

#include "fusion/graph/chains.hpp"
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
  step_maker(const graph& values, const ir::dag& source)
      : graph_(values), dag_(source), plan_{.remarks = source.remarks} {
    for (const auto& [index, input] : ranges::views::enumerate(source.inputs)) {
      plan_.memory.buffers.push_back({.role = buffer_role::input,
                                      .index = int(index),
                                      .phase = input.phase,
                                      .first_twin = input.first_twin,
                                      .first_neighbour = input.first_neighbour});
      for (std::size_t store = 0; store < source.stores.size(); ++store)
        plan_.memory.buffers.back().is_overwritten |=
            source.overlap_of(index, store) != ir::overlap::none;
    }
    for (const auto& [index, effect] : ranges::views::enumerate(source.stores))
      plan_.memory.buffers.push_back({buffer_role::output, int(index), effect.array.phase});
  }

  void add(const group& from) {
    step work{.extents = from.extents, .reason = from.reason};
    const auto position = write_program(work, from.roots(), from.product_read);
    for (const result& written : from.results) {
      work.stores.push_back({{buffer_for(written), graph_[written.value].type, written.where.offset,
                              written.where.strides},
                             position.at(written.value),
                             written.is_reduced});
    }
    if (from.reduced_axes) {
      work.kind = reduce_term{
          {{counter_buffer, dtype::int64, 0, kept_layout(from.extents, *from.reduced_axes).strides},
           needs_resident_rows(graph_, from)}};
    }
    if (from.part)
      work.mask = {counter_buffer, dtype::int64, 0,
                   distance_layout(from.extents, *from.part).strides};
    if (const auto found = graph_.structures.find(from.results[0].array.value_or(-1));
        found != graph_.structures.end() && work.kind.is<map_term>()) {
      work.kind = map_term{
          {{found->second.form, access_for(found->second.stored), found->second.is_conjugated}}};
    }
    if (from.is_alone) give_own_kind(work, graph_[*from.results[0].array]);
    if (from.product_read) attach(work, *from.product_read);
    plan_.steps.push_back(std::move(work));
    for (const result& written : from.results) {
      if (written.array && graph_[*written.array].is<solved_array>()) add_solve(*written.array);
      if (written.array && graph_[*written.array].is<fourier_array>())
        add_fourier(*written.array, from.reason);
    }
  }

  plan take() && { return std::move(plan_); }

 private:
  // The results of one array have neighbouring buffers.
  int buffer_for(const result& written) {
    if (!written.array) return int(dag_.inputs.size() + written.number);
    const node& array = graph_[*written.array];
    if (written.number > 0 && array.is<scatter_array>()) return counter_buffer;
    const int buffer = plan_.memory.add_temporary(
        array.is<scatter_array>() ? array.type : graph_[written.value].type,
        graph_.storage_layout(*written.array));
    if (written.number == 0) buffer_of_[*written.array] = buffer;
    return buffer;
  }

  access access_for(node_id read) const {
    const node& value = graph_[read];
    const auto [result, is_address] = *value.does.get<read_value>();
    const int buffer =
        graph_.array_of(read).does.visit([](const ir::input& leaf) { return leaf.array; },
                                         [](const ir::iota& /*leaf*/) { return counter_buffer; },
                                         [&, result = result](const auto& /*computed*/) {
                                           return buffer_of_.at(value.operands[0]) + result;
                                         });
    return {buffer, value.type, value.where.offset, value.where.strides, is_address};
  }

  // Returns the instruction of each value.
  std::unordered_map<node_id, int> write_program(step& work, const std::vector<node_id>& roots,
                                                 std::optional<node_id> product_read) const {
    std::unordered_map<node_id, int> position;
    for (const node_id id : graph_.values_under(roots)) {
      instruction next = translate(id, product_read, work);
      for (int& operand : next.operands) operand = position.at(operand);
      position[id] = work.append(std::move(next));
    }
    return position;
  }

  instruction translate(node_id id, std::optional<node_id> product_read, step& work) const {
    using enum instruction_kind;
    const auto& [does, type, operands, where] = graph_[id];
    if (id == product_read) return {product, type};
    if (const auto* leaf = does.get<ir::scalar>()) return {scalar, type, {}, leaf->number};
    if (const auto* applying = does.get<applied_value>())
      return {apply, type, applying->code, 0, operands};
    if (const auto* calling = does.get<ir::call>())
      return {apply, type, operation::call, 0, operands, dag_.functions[calling->function]};
    if (const auto* reducing = does.get<reduced_value>())
      return {reduce, type, {}, int(reducing->kind), operands};
    work.loads.push_back(access_for(id));
    return {load, type, {}, int(work.loads.size()) - 1};
  }

  step starting_step(const node& scatter, int buffer) const {
    if (scatter.operands.size() == 2) {
      return clearing_step({1, {scatter.does.get<scatter_array>()->size}},
                           {buffer, scatter.type, 0, {1}});
    }
    const layout whole = normalized(packed_layout(graph_[scatter.operands[2]].where.extents));
    return copy_step(whole.extents, access_for(scatter.operands[2]),
                     {buffer, scatter.type, 0, whole.strides}, {});
  }

  // A step lacks the array's axes of extent 1.
  static int squeezed_axis(const node& array, int axis) {
    const per_axis& extents = array.where.extents.extents;
    return extents[axis] == 1 ? new_axis
                              : axis - int(std::count(extents.begin(), extents.begin() + axis, 1));
  }

  void give_own_kind(step& work, const node& array) {
    array.does.visit(
        [&](ir::line_operation auto along) {
          move_to_columns(work, squeezed_axis(array, along.axis));
          along.axis = work.column_axis();
          work.kind = along;
        },
        [&](scatter_array scattered) {
          if (scattered.rule != ir::scatter_rule::append)
            plan_.steps.push_back(starting_step(array, work.stores[0].to.buffer));
          work.stores[0].to.type = array.type;
          if (scattered.rule == ir::scatter_rule::binned_add) {
            move_to_rows(work, squeezed_axis(array, scattered.axis));
          } else {
            move_to_columns(work, work.extents.rank - 1);
          }
          work.kind =
              scatter_term{scattered.rule, scattered.length, scattered.stride, scattered.size};
        },
        [&](eliminated_array eliminated) { make_elimination(work, array, eliminated); },
        [](auto /*other*/) {});
  }

  void make_elimination(step& work, const node& array, const eliminated_array& eliminated) {
    const auto [goal, columns] = eliminated;
    select_axes(work, {squeezed_axis(array, 0), squeezed_axis(array, 1), squeezed_axis(array, 2)});
    work.stores[0].to.strides = {work.rows() * columns, columns, 1};
    const int failures =
        plan_.memory.add_temporary(dtype::int32, packed_layout({1, {work.batches()}}));
    work.stores.push_back(
        {{failures, dtype::int32, 0, {1}}, work.convert(work.stores[0].value, dtype::int32)});
    elimination_term term{goal, columns};
    if (array.operands.size() > 1) term.right_sides = access_for(array.operands[1]);
    work.kind = term;
  }

  void add_solve(node_id array) {
    const node& solve = graph_[array];
    const auto [form, bandwidth, is_conjugated] = *solve.does.get<solved_array>();
    const index_t rows = solve.where.extents[0];
    const index_t columns = solve.where.extents.size() / rows;
    plan_.steps.push_back({.extents = {2, {rows, columns}},
                           .kind = solve_term{access_for(solve.operands[1]), form, is_conjugated,
                                              bandwidth.value_or(rows - 1)},
                           .stores = {{{buffer_of_.at(array), solve.type, 0, {columns, 1}}}}});
  }

  void add_fourier(node_id array, std::string_view reason) {
    const node& item = graph_[array];
    const auto [kind, rank, length, is_interleaved] = *item.does.get<fourier_array>();
    const shape& given = item.where.extents;
    fourier_shape sizes{
        kind, real_type(item.type) == dtype::float64, rank, {}, given.size(), is_interleaved};
    for (int axis = 0; axis < rank; ++axis)
      sizes.batches /= sizes.lengths[axis] = given[given.rank - rank + axis];
    if (kind == fourier_kind::to_real) sizes.lengths[rank - 1] = length;
    const layout where = packed_layout({2, {sizes.lines(), length}});
    const access source{buffer_of_.at(array), graph_[item.operands[0]].type};
    buffer_of_[array] = plan_.memory.add_temporary(item.type, where);
    plan_.steps.push_back({.extents = where.extents,
                           .kind = fourier_term{sizes, source},
                           .stores = {{{buffer_of_[array], item.type, 0, where.strides}}},
                           .reason = reason});
  }

  void attach(step& work, node_id read) const {
    const node& product = graph_.array_of(read);
    if (product.is<sparse_product_array>()) {
      std::vector<access> operands(product.operands.size());
      std::transform(product.operands.begin(), product.operands.end(), operands.begin(),
                     [&](node_id operand) { return access_for(operand); });
      return attach_sparse_product(work, graph_, read, operands);
    }
    const int rank = product.where.extents.rank;
    const index_map slice = *as_slice_of_product(graph_[read].where, product.where);
    if (product.is<product_array>())
      return attach_product(work, slice, rank,
                            term_of(product, product.operands[0], product.operands[1]));
    take_axes_of_product(work, slice, rank);
    work.kind = chain_of(product);
  }

  product_term term_of(const node& product, node_id left, node_id right) const {
    const auto [allowed, conjugates_left, conjugates_right] = *product.does.get<product_array>();
    const int last = graph_[left].where.extents.rank - 1;
    product_term term{{access_for(left), 0, conjugates_left},
                      {access_for(right), 0, conjugates_right},
                      depth_of(graph_, product),
                      allowed};
    term.left.depth_stride = std::exchange(term.left.elements.strides[last], 0);
    term.right.depth_stride = std::exchange(term.right.elements.strides[last - 1], 0);
    return term;
  }

  step_kind chain_of(const node& array) const {
    const chain_parts parts(array);
    step weights{.extents = array.where.extents};
    const auto& scores = parts.scores;
    weights.extents[weights.column_axis()] =
        scores ? graph_[scores->sums].where.extents[weights.column_axis()]
               : graph_[parts.right].where.extents[weights.row_axis()];
    if (scores) weights.kind = term_of(graph_.array_of(scores->sums), scores->left, scores->right);
    const auto position =
        write_program(weights, parts.values, scores ? std::optional(scores->sums) : std::nullopt);
    for (const node_id value : parts.values)
      weights.stores.push_back({{counter_buffer, graph_[value].type}, position.at(value)});
    const auto shared = std::make_shared<const step>(std::move(weights));
    const auto* const chain = array.does.get<chained_array>();
    if (chain == nullptr) return best_term{shared};
    return chained_term{chain->form, shared, access_for(parts.right), chain->allowed,
                        chain->widened_from};
  }

  const graph& graph_;
  const ir::dag& dag_;
  plan plan_;
  std::unordered_map<node_id, int> buffer_of_;
};

}  // namespace

plan make_steps(graph& values, const ir::dag& source, const options& chosen) {
  const std::vector<group> groups = form_groups(values, source, chosen);
  step_maker maker(values, source);
  for (const group& work : groups) maker.add(work);
  return std::move(maker).take();
}

}  // namespace gx::detail::fusion
