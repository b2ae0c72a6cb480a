#include "cost/estimate.hpp"
#include "fusion/graph/gathers.hpp"
#include "fusion/graph/product_operands.hpp"
#include "fusion/graph/short_reductions.hpp"
#include "fusion/graph/structures.hpp"
#include "fusion/passes.hpp"

#include <range/v3/algorithm/any_of.hpp>
#include <range/v3/algorithm/max.hpp>

#include <limits>
#include <map>

namespace gx::detail::fusion {
namespace {

namespace reasons {
constexpr std::string_view oversized = "the graph is too large for one kernel";
constexpr std::string_view operand = "this product is faster reading its operands from memory";
constexpr std::string_view vector = "a matrix times a vector would compute it again for every row";
constexpr std::string_view sliding = "sliding windows would compute it again for each of them";
constexpr std::string_view taken = "its user gathers from memory, as take, roll and concat do";
constexpr std::string_view index = "take checks its indices, so they must be complete";
constexpr std::string_view solved = "solve reads its matrix from memory";
constexpr std::string_view gathered = "a sparse product gathers rows of its operand from memory";
constexpr std::string_view reshape = "no strides express the reshape of this layout";
constexpr std::string_view unfused = "GX_FUSION is off";
}  // namespace reasons

class builder {
 public:
  builder(const ir::dag& source, const options& chosen)
      : dag_(source), options_(chosen), is_nested_(feeds_a_reduction(source)) {}

  graph build() && {
    for (const ir::node& item : dag_.nodes) {
      is_widened_.push_back(is_widened(item));
      value_of_.push_back(item.does.visit([&](const auto& does) { return lower(does, item); }));
    }
    for (const ir::store& effect : dag_.stores)
      graph_.outputs.push_back(graph_.convert(value_of_[effect.source], effect.array.type));
    return std::move(graph_);
  }

 private:
  node_id lower(const ir::input& leaf, const ir::node& item) {
    const ir::array_facts& own = dag_.inputs[leaf.array];
    if (!is_read_through_neighbour(leaf.array))
      return graph_.read(graph_.add({leaf, item.type}), own.where);
    return graph_.read(graph_.add({ir::input{own.first_neighbour}, item.type}),
                       {own.where.extents, own.where.strides, own.distance});
  }
  node_id lower(const ir::scalar& leaf, const ir::node& item) {
    return graph_.add({leaf, item.type});
  }
  node_id lower(const ir::constant& leaf, const ir::node& item) {
    return constant(leaf.number, item.extents);
  }
  node_id lower(const ir::iota& /*leaf*/, const ir::node& item) {
    return graph_.count(packed_layout(item.extents));
  }
  node_id lower(const ir::view& viewing, const ir::node& item) {
    if (dag_.maps[viewing.map].sliding_axis >= 0 &&
        !is_worth_recomputing(value_of_[item.operands[0]], dag_[item.operands[0]].extents.size(),
                              item.extents.size(), item.type))
      cut(item.operands[0], reasons::sliding);
    return graph_.mapped(value_of_[item.operands[0]], dag_.maps[viewing.map]);
  }

  // Then equal windows of a stencil are one read, and kernels see how the others lie to each other.
  bool is_read_through_neighbour(int input) const {
    const ir::array_facts& own = dag_.inputs[input];
    for (std::size_t store = 0; own.distance != 0 && store < dag_.stores.size(); ++store) {
      const ir::overlap relation = dag_.overlap_of(input, store);
      if (relation == ir::overlap::same_start ||
          relation != dag_.overlap_of(own.first_neighbour, store))
        return false;
    }
    return own.distance != 0;
  }

  node_id constant(index_t number, const shape& extents, dtype type = dtype::int64) {
    return graph_.convert(graph_.count({extents, {}, number}), type);
  }

  node_id on_integers(operation code, std::vector<node_id> operands) {
    return graph_.apply(code, result_type(code, dtype::int64), std::move(operands));
  }

  node_id broadcast(node_id value, const shape& from, const shape& to) {
    return from == to ? value : graph_.mapped(value, broadcast_map(from, to));
  }

  // Later users of the node read the temporary too.
  void cut(int operand, std::string_view reason) {
    node_id& value = value_of_[operand];
    value = graph_.store(value, packed_layout(dag_[operand].extents), reason);
  }

  node_id lower(const ir::reshape& /*reshaping*/, const ir::node& item) {
    const auto reshape = [&](const layout& where) { return reshaped_layout(where, item.extents); };
    if (const auto value = graph_.moved(value_of_[item.operands[0]], reshape)) return *value;
    cut(item.operands[0], reasons::reshape);
    return *graph_.moved(value_of_[item.operands[0]], reshape);
  }

  // Builds a node's values, and cuts off its largest operand until they fit one kernel.
  template <class Build>
  std::vector<node_id> all_fitting(const ir::node& item, Build build) {
    const auto size = [&](int operand) { return graph_.values_under({value_of_[operand]}).size(); };
    std::vector<node_id> values = build();
    while (!graph_.fit_one_kernel(values)) {
      cut(ranges::max(item.operands, {}, size), reasons::oversized);
      values = build();
    }
    return values;
  }

  template <class Build>
  node_id fitting(const ir::node& item, Build build) {
    return all_fitting(item, [&] { return std::vector{build()}; })[0];
  }

  node_id lower(const ir::elementwise& applying, const ir::node& item) {
    separate_operands(item);
    return fitting(item, [&] {
      std::vector<node_id> operands;
      for (const int operand : item.operands) {
        const dtype type = is_condition(applying.code, int(operands.size()))
                               ? dtype::boolean
                               : applying.operand_type;
        const node_id value = graph_.convert(value_of_[operand], type);
        operands.push_back(broadcast(value, dag_[operand].extents, item.extents));
      }
      if (applying.code == operation::cast) return operands[0];
      return graph_.apply(applying.code, item.type, operands);
    });
  }

  node_id lower(const ir::call& calling, const ir::node& item) {
    separate_operands(item);
    return fitting(item, [&] {
      node call{calling, item.type};
      for (const int operand : item.operands) {
        const dtype type = dag_.functions[calling.function]->parameter_types[call.operands.size()];
        call.operands.push_back(broadcast(graph_.convert(value_of_[operand], type),
                                          dag_[operand].extents, item.extents));
      }
      return graph_.add(call);
    });
  }

  // Under GX_FUSION=off.
  void separate_operands(const ir::node& item) {
    if (options_.fuse) return;
    for (const int operand : item.operands) {
      const node_id value = value_of_[operand];
      const bool is_leaf = graph_[value].is<ir::scalar>() || graph_.is_in_memory(value);
      if (!is_leaf) cut(operand, reasons::unfused);
    }
  }

  // The indices of a take or a scatter, at each index of `extents`.
  node_id spread_indices(const ir::node& item, int axis, const shape& extents) {
    const node_id indices = graph_.convert(value_of_[item.operands[1]], dtype::int64);
    if (dag_[item.operands[1]].extents.rank == extents.rank) return indices;
    const index_map spread = along_axis_map(extents[axis], extents.rank, axis);
    return broadcast(graph_.mapped(indices, spread), spread.extents, extents);
  }

  node_id lower(const ir::take& taking, const ir::node& item) {
    if (item.extents.size() == 0) return constant(0, item.extents, item.type);
    separate_operands(item);
    // Kernels also evaluate their formula with placeholders for products and reductions.
    if (graph_.has_costly_read(value_of_[item.operands[1]])) cut(item.operands[1], reasons::index);
    const int source = item.operands[0];
    const auto wanted = [&] {
      return gather{value_of_[source], dag_[source].extents, taking.axis,
                    spread_indices(item, taking.axis, item.extents), item.extents};
    };
    if (!graph_.is_in_memory(value_of_[source]) &&
        !is_worth_gathering_in_parts(graph_, wanted(), options_.target))
      cut(source, reasons::taken);
    return fitting(item, [&] { return gathered(graph_, wanted(), value_of_[item.operands[2]]); });
  }

  // Of a roll or a concat. Kernels also evaluate a formula with placeholders for its products and
  // reductions.
  void prepare_to_move(int operand, int axis) {
    const node_id value = value_of_[operand];
    if (graph_.has_costly_read(value) ||
        (graph_.work_of(value).arrays == 0 && !is_constant_along(graph_, value, axis)))
      cut(operand, reasons::taken);
  }

  node_id lower(const ir::roll& rolling, const ir::node& item) {
    const int source = item.operands[0];
    if (item.extents.size() == 0 || is_constant_along(graph_, value_of_[source], rolling.axis))
      return value_of_[source];
    if (!options_.fuse && !graph_.is_in_memory(value_of_[source])) cut(source, reasons::unfused);
    prepare_to_move(source, rolling.axis);
    const node_id indices =
        rolled_indices(graph_, item.extents, rolling.axis, value_of_[item.operands[1]]);
    return fitting(item, [&] {
      return gathered(graph_,
                      {value_of_[source], item.extents, rolling.axis, indices, item.extents},
                      std::nullopt);
    });
  }

  // A part that is itself joined along the same axis stands for its own parts.
  node_id lower(const ir::concat& joining, const ir::node& item) {
    if (item.extents.size() == 0) return constant(0, item.extents, item.type);
    separate_operands(item);
    for (const int operand : item.operands) prepare_to_move(operand, joining.axis);
    std::vector<part> parts;
    const node_id whole = fitting(item, [&] {
      parts.clear();
      for (const int operand : item.operands) {
        const auto inner = parts_of_.find({value_of_[operand], joining.axis});
        if (inner != parts_of_.end() && dag_[operand].type == item.type) {
          parts.insert(parts.end(), inner->second.begin(), inner->second.end());
        } else {
          parts.push_back({graph_.convert(value_of_[operand], item.type), dag_[operand].extents});
        }
      }
      return joined(graph_, parts, joining.axis, item.extents);
    });
    parts_of_[{whole, joining.axis}] = parts;
    return whole;
  }

  // Each term goes a distance along the axis, which is negative if its index is out of range.
  node_id lower(const ir::scatter& scattering, const ir::node& item) {
    const shape& extents = dag_[item.operands[0]].extents;
    if (extents.size() == 0) return constant(0, item.extents, item.type);
    separate_operands(item);
    layout starts{extents, packed_layout(item.extents).strides};
    const scatter_array array{scattering.axis, item.extents[scattering.axis],
                              std::exchange(starts.strides[scattering.axis], 0),
                              item.extents.size(), scattering.rule};
    const node_id stride = constant(array.stride, extents);
    std::vector<node_id> operands = all_fitting(item, [&]() -> std::vector<node_id> {
      const node_id wanted = spread_indices(item, scattering.axis, extents);
      const node_id index = on_integers(
          operation::checked_index,
          {wanted, constant(item.extents[scattering.axis], extents), value_of_[item.operands[2]]});
      const bool replaces = scattering.rule == ir::scatter_rule::replace;
      return {graph_.convert(value_of_[item.operands[0]],
                             replaces ? item.type : compute_type(item.type)),
              on_integers(operation::where,
                          {on_integers(operation::equal, {index, wanted}),
                           on_integers(operation::mul, {index, stride}), constant(-1, extents)})};
    });
    if (item.operands.size() > 3) operands.push_back(value_of_[item.operands[3]]);
    return graph_.read(graph_.add({array, item.type, operands, normalized(starts)}),
                       packed_layout(item.extents));
  }

  template <ir::line_operation Operation>
  node_id lower(const Operation& along, const ir::node& item) {
    separate_operands(item);
    const std::vector<node_id> operands = all_fitting(item, [&] {
      std::vector<node_id> values;
      for (const int operand : item.operands) values.push_back(value_of_[operand]);
      values[0] = graph_.convert(values[0], item.type);
      return values;
    });
    if (item.extents[along.axis] == 1) return operands[0];
    const layout where = packed_layout(item.extents);
    return graph_.read(graph_.add({along, item.type, operands, where}), where);
  }

  node_id lower(const ir::result& further, const ir::node& item) {
    const ir::node& source = dag_[item.operands[0]];
    const node_id first = source.does.visit([&](const auto& does) -> node_id {
      if constexpr (ir::line_operation<std::remove_cvref_t<decltype(does)>>) {
        if (item.extents[does.axis] > 1) return lower(does, source);
      }
      return -1;
    });
    if (first < 0) return value_of_[source.operands[further.number]];
    return graph_.read(graph_[first].operands[0], packed_layout(item.extents), further.number);
  }

  node_id lower(const ir::structured& filling, const ir::node& item) {
    separate_operands(item);
    return fitting(item, [&] {
      return structured_value(graph_, value_of_[item.operands[0]], item.extents, filling.form);
    });
  }

  node_id lower(const ir::solve& solving, const ir::node& item) {
    separate_operands(item);
    const node_id given = graph_.convert(value_of_[item.operands[0]], item.type);
    node_id matrix = graph_.unconjugated(given);
    const solved_array solved{solving.form, solving.bandwidth, matrix != given};
    if (!graph_.is_in_memory(matrix))
      matrix = graph_.store(matrix, packed_layout(dag_[item.operands[0]].extents), reasons::solved);
    const node_id right_side = graph_.convert(value_of_[item.operands[1]], item.type);
    const layout where = packed_layout(item.extents);
    return graph_.read(graph_.add({solved, item.type, {right_side, matrix}, where}), where);
  }

  node_id lower(const ir::fourier& transforming, const ir::node& item) {
    if (item.extents.size() == 0) return constant(0, item.extents, item.type);
    const auto [kind, rank] = transforming;
    const dtype type = kind == fourier_kind::from_real ? real_type(item.type)
                                                       : promote(item.type, dtype::complex64);
    const node array{fourier_array{kind, rank, item.extents[item.extents.rank - 1]},
                     item.type,
                     {graph_.convert(value_of_[item.operands[0]], type)},
                     packed_layout(dag_[item.operands[0]].extents)};
    return graph_.read(graph_.add(array), packed_layout(item.extents));
  }

  node_id lower(const ir::sparse_product& multiplying, const ir::node& item) {
    std::vector<node_id> arrays;
    for (const int operand : item.operands) arrays.push_back(value_of_[operand]);
    arrays.pop_back();  // the dense operand
    if (graph_[arrays.back()].where.extents.size() == 0 || item.extents.size() == 0)
      return constant(0, item.extents, item.type);

    shape extents = dag_[item.operands.back()].extents;
    node_id dense = graph_.convert(value_of_[item.operands.back()], item.type);
    if (extents.rank == 1) {
      dense = graph_.mapped(dense, expand_map(extents, 1));
      extents.append(1);
    }
    // Neighbouring threads take neighbouring columns.
    const per_axis strides = graph_[dense].where.strides;
    if (!graph_.is_in_memory(dense) || std::abs(strides[1]) > std::abs(strides[0]))
      dense = graph_.store(dense, packed_layout(extents), reasons::gathered);
    arrays.push_back(dense);
    const layout where = packed_layout({2, {item.extents[0], extents[1]}});
    return graph_.read(
        graph_.add({sparse_product_array{multiplying.is_conjugated}, item.type, arrays, where}),
        packed_layout(item.extents));
  }

  // Returns a read of the results, in row-major order under `extents`.
  node_id reduce(reduction kind, node_id value, const shape& domain, axis_set axes,
                 const shape& extents) {
    const bool finds_index = properties_of(kind).finds_index;
    if (domain.size() == 0) {
      const bool is_one =
          kind == reduction::prod || kind == reduction::min;  // the latter is all_of
      return constant(index_t(is_one), extents, finds_index ? dtype::int64 : graph_[value].type);
    }
    node array{reduction_array{kind}, graph_[value].type, {value}, kept_layout(domain, axes)};
    if (finds_index) {
      const bool is_short =
          domain.size() / extents.size() < std::numeric_limits<std::int32_t>::max();
      array.type = is_short ? dtype::int32 : dtype::int64;
      array.operands.push_back(
          graph_.convert(graph_.count(kept_layout(domain, ~axes)), array.type));
    }
    const node_id results = graph_.read(graph_.add(array), packed_layout(extents));
    return finds_index ? graph_.convert(results, dtype::int64) : results;
  }

  node_id lower(const ir::reduce& reducing, const ir::node& item) {
    separate_operands(item);
    const int operand = item.operands[0];
    const node_id value = graph_.convert(value_of_[operand], reducing.operand_type);
    const shape& domain = dag_[operand].extents;
    if (const auto written_out =
            unrolled(graph_, item, value, domain, is_nested_[value_of_.size()]))
      return *written_out;
    return reduce(reducing.kind, value, domain, reducing.axes, item.extents);
  }

  // With a single row or column there is nothing to reuse, so the product is a sum of elementwise
  // products, and whatever computes its operands fuses into it.
  node_id matrix_vector(const ir::node& item, dtype type, const shape& left, const shape& right) {
    separate_operands(item);
    const dtype sum_type = ir::accumulator_type(type);
    const shape whole = product_shape(left, right);
    const bool has_one_column = whole[whole.rank - 1] == 1;
    // The matrix's own index space, with the batches.
    shape domain = whole;
    domain[whole.rank - (has_one_column ? 1 : 2)] = left[left.rank - 1];
    const auto factor = [&](int side) {
      const int operand = item.operands[side];
      const shape& extents = side == 0 ? left : right;
      const shape& written = dag_[operand].extents;
      const bool is_vector = has_one_column == (side == 1);
      if (is_vector && extents.size() < domain.size() &&
          !is_worth_recomputing(value_of_[operand], extents.size(), domain.size(), type))
        cut(operand, reasons::vector);
      node_id value = graph_.convert(graph_.convert(value_of_[operand], type), sum_type);
      if (written.rank == 1) value = graph_.mapped(value, expand_map(written, side));
      if (!is_vector) return broadcast(value, extents, domain);
      return broadcast(graph_.mapped(value, transpose_map(extents)), transpose_map(extents).extents,
                       domain);
    };
    const node_id terms = fitting(item, [&] {
      return graph_.apply(operation::mul, sum_type, {factor(0), factor(1)});
    });
    return reduce(reduction::sum, terms, domain, 1U << (whole.rank - (has_one_column ? 1 : 2)),
                  item.extents);
  }

  // Whether computing `length` values again for each of `elements` uses, as a vector's beside a
  // matrix, is faster than a step of their own.
  bool is_worth_recomputing(node_id value, index_t length, index_t elements, dtype type) const {
    if (graph_.has_costly_read(value)) return graph_.is_costly_read(value);
    const auto [instructions, arrays, bytes] = graph_.work_of(value);
    // The vector's loads hit the nearest cache, so they cost only their instructions.
    const auto multiplying = [&](double for_the_vector) {
      constexpr double for_the_matrix = 3;
      return time_for(
          cost::pass_over(double(elements) * size_of(type),
                          double(elements) * (for_the_vector + for_the_matrix), options_.target),
          options_.target);
    };
    const cost::demand storing = cost::pass_over(double(length) * (bytes + size_of(type)),
                                                 double(length) * instructions, options_.target);
    return multiplying(instructions) < time_for(storing, options_.target) + multiplying(1);
  }

  node_id lower(const ir::product& multiplying, const ir::node& item) {
    const dtype sum_type = ir::accumulator_type(multiplying.operand_type);
    const shape& left_extents = dag_[item.operands[0]].extents;
    const shape& right_extents = dag_[item.operands[1]].extents;
    const index_t depth = left_extents[left_extents.rank - 1];
    if (depth == 0) return constant(0, item.extents, item.type);

    // A vector becomes a row on the left and a column on the right. The extra axis has extent 1,
    // so it changes no element's offset.
    const shape left_matrix =
        left_extents.rank == 1 ? expand_map(left_extents, 0).extents : left_extents;
    const shape right_matrix =
        right_extents.rank == 1 ? expand_map(right_extents, 1).extents : right_extents;
    const shape whole = product_shape(left_matrix, right_matrix);
    const std::array<product_operand, 2> operands =
        product_operands(item, multiplying.operand_type);
    // A structured matrix has a kernel of its own for a vector.
    const bool is_structured =
        whole.rank == 2 && (operands[0].structured || operands[1].structured);
    if ((whole[whole.rank - 2] == 1 || whole[whole.rank - 1] == 1) && !is_structured)
      return graph_.convert(
          matrix_vector(item, multiplying.operand_type, left_matrix, right_matrix), item.type);

    std::vector<node_id> arrays;
    for (const int side : {0, 1}) {
      node_id value = operands[side].value;
      const shape& written = side == 0 ? left_matrix : right_matrix;
      if (!graph_.is_in_memory(value)) {
        // Aligned rows are what the fastest main loops ask for.
        const index_t multiple = ir::max_alignment / size_of(graph_[value].type);
        value = graph_.store(value, padded_layout(written, multiple), reasons::operand);
      }
      if (const std::optional<node_id>& formula = operands[side].structured)
        graph_.structures[graph_[value].operands[0]] = graph_.structures.at(*formula);
      shape extents = whole;
      extents[whole.rank - 1 - side] = depth;
      arrays.push_back(broadcast(value, written, extents));
    }
    const product_array array{*multiplying.allowed, operands[0].is_conjugated,
                              operands[1].is_conjugated};
    const node_id product = graph_.add({array, sum_type, arrays, packed_layout(whole)});
    node_id value = graph_.convert(graph_.read(product, packed_layout(whole)), item.type);
    for (const product_operand& operand : operands) value = operand.scaled(graph_, value, whole);
    return *graph_.moved(value,
                         [&](const layout& where) { return reshaped_layout(where, item.extents); });
  }

  std::array<product_operand, 2> product_operands(const ir::node& item, dtype type) {
    std::array values{value_of_[item.operands[0]], value_of_[item.operands[1]]};
    for (const int side : {0, 1}) {
      const shape& written = dag_[item.operands[side]].extents;
      if (written.rank == 1) values[side] = graph_.mapped(values[side], expand_map(written, side));
    }
    if (!options_.fuse)
      return {{{graph_.convert(values[0], type)}, {graph_.convert(values[1], type)}}};
    const bool may_narrow = !is_widened_[item.operands[0]] && !is_widened_[item.operands[1]];
    return peel_operands(graph_, values, type, may_narrow);
  }

  // Whether a small type was widened by a cast in the program's own text.
  bool is_widened(const ir::node& item) const {
    const auto* const applying = item.does.get<ir::elementwise>();
    if (applying != nullptr && applying->code == operation::cast) return size_of(item.type) > 2;
    return ranges::any_of(item.operands, [&](int operand) {
      return is_widened_[operand] && dag_[operand].extents.size() == item.extents.size();
    });
  }

  const ir::dag& dag_;
  const options& options_;
  const std::vector<bool> is_nested_;
  graph graph_;
  // For each node of the IR so far.
  std::vector<node_id> value_of_;
  std::vector<bool> is_widened_;
  std::map<std::pair<node_id, int>, std::vector<part>> parts_of_;  // by a concat's value and axis
};

}  // namespace

graph build_graph(const ir::dag& source, const options& chosen) {
  return builder(source, chosen).build();
}

}  // namespace gx::detail::fusion
