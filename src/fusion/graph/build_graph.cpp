#include "fusion/graph/product_operands.hpp"
#include "fusion/graph/structures.hpp"
#include "fusion/passes.hpp"

#include <range/v3/algorithm/any_of.hpp>
#include <range/v3/algorithm/max.hpp>

#include <limits>

namespace gx::detail::fusion {
namespace {

namespace reasons {
constexpr std::string_view oversized = "the graph is too large for one kernel";
constexpr std::string_view operand = "this product is faster reading its operands from memory";
constexpr std::string_view vector = "a matrix times a vector would compute it again for every row";
constexpr std::string_view taken = "its user gathers from memory, as take, roll and concat do";
constexpr std::string_view index = "take checks its indices, so they must be complete";
constexpr std::string_view solved = "solve reads its matrix from memory";
constexpr std::string_view gathered = "a sparse product gathers rows of its operand from memory";
constexpr std::string_view reshape = "no strides express the reshape of this layout";
constexpr std::string_view unfused = "GX_FUSION is off";
}  // namespace reasons

class builder {
 public:
  builder(const tape& source, const options& chosen) : tape_(source), options_(chosen) {}

  graph build() && {
    for (const entry& item : tape_.entries) {
      is_widened_.push_back(is_widened(item));
      value_of_.push_back(lower(item));
    }
    for (const tape::output& output : tape_.outputs) {
      graph_.outputs.push_back(graph_.convert(value_of_[output.value], output.array.type));
    }
    return std::move(graph_);
  }

 private:
  node_id lower(const entry& item) {
    switch (item.kind) {
      case entry_kind::input:
        return graph_.read(graph_.add({node_kind::input, item.type, {}, item.payload}),
                           tape_.inputs[item.payload].where);
      case entry_kind::scalar: return graph_.add({node_kind::scalar, item.type, {}, item.payload});
      case entry_kind::counter: return graph_.count(packed_layout(item.extents));
      case entry_kind::view:
        return graph_.mapped(value_of_[item.operands[0]], tape_.maps[item.payload]);
      case entry_kind::reshape: return lower_reshape(item);
      case entry_kind::elementwise: return lower_elementwise(item);
      case entry_kind::product: return lower_product(item);
      case entry_kind::reduction: return lower_reduction(item);
      case entry_kind::take: return lower_take(item);
      case entry_kind::scan: return lower_scan(item);
      case entry_kind::structure: return lower_structure(item);
      case entry_kind::solve: return lower_solve(item);
      case entry_kind::bundle: return {};
      case entry_kind::call: return lower_call(item);
      case entry_kind::sparse_product: return lower_sparse_product(item);
    }
    __builtin_unreachable();
  }

  node_id broadcast(node_id value, const shape& from, const shape& to) {
    return from == to ? value : graph_.mapped(value, broadcast_map(from, to));
  }

  // Later users of the entry read the temporary too.
  void cut(int entry_index, std::string_view reason) {
    node_id& value = value_of_[entry_index];
    value = graph_.store(value, packed_layout(tape_.entries[entry_index].extents), reason);
  }

  node_id lower_reshape(const entry& item) {
    const auto reshape = [&](const layout& where) { return reshaped_layout(where, item.extents); };
    if (const auto value = graph_.moved(value_of_[item.operands[0]], reshape)) return *value;
    cut(item.operands[0], reasons::reshape);
    return *graph_.moved(value_of_[item.operands[0]], reshape);
  }

  std::vector<int> operands_of(const entry& item) const {
    std::vector<int> all;
    for (const int operand : item.used()) {
      const entry& inner = tape_.entries[operand];
      if (inner.kind != entry_kind::bundle) all.push_back(operand);
      if (inner.kind == entry_kind::bundle)
        all.insert(all.end(), inner.used().begin(), inner.used().end());
    }
    return all;
  }

  // Builds the entry's value, and cuts off its largest operand until that fits one kernel.
  template <class Build>
  node_id fitting(const entry& item, Build build) {
    const auto size = [&](int operand) { return graph_.values_under({value_of_[operand]}).size(); };
    node_id result = build();
    while (!graph_.fit_one_kernel({result})) {
      cut(ranges::max(operands_of(item), {}, size), reasons::oversized);
      result = build();
    }
    return result;
  }

  node_id lower_elementwise(const entry& item) {
    if (!options_.fuse) separate_operands(item);
    return fitting(item, [&] {
      std::vector<node_id> operands;
      for (const int operand : item.used()) {
        const dtype type =
            is_condition(item.code, int(operands.size())) ? dtype::boolean : item.type;
        const node_id value = graph_.convert(value_of_[operand], type);
        operands.push_back(broadcast(value, tape_.entries[operand].extents, item.extents));
      }
      if (item.code == operation::cast) return operands[0];
      return graph_.apply(item.code, result_type(item.code, item.type), operands);
    });
  }

  node_id lower_call(const entry& item) {
    if (!options_.fuse) separate_operands(item);
    return fitting(item, [&] {
      node call{node_kind::apply, item.type, operation::call, item.payload};
      for (const int operand : operands_of(item)) {
        const dtype type = tape_.functions[item.payload]->parameter_types[call.operands.size()];
        call.operands.push_back(broadcast(graph_.convert(value_of_[operand], type),
                                          tape_.entries[operand].extents, item.extents));
      }
      return graph_.add(call);
    });
  }

  void separate_operands(const entry& item) {
    for (const int operand : operands_of(item)) {
      const node_id value = value_of_[operand];
      const bool is_leaf = graph_[value].kind == node_kind::scalar || graph_.is_in_memory(value);
      if (!is_leaf) cut(operand, reasons::unfused);
    }
  }

  // A fetch at a checked distance from the address of the first slice.
  node_id lower_take(const entry& item) {
    const int axis = item.payload;
    if (item.extents.size() == 0)
      return graph_.convert(graph_.count({item.extents}), graph_[value_of_[item.operands[0]]].type);
    if (!options_.fuse) separate_operands(item);
    if (!graph_.is_in_memory(value_of_[item.operands[0]])) cut(item.operands[0], reasons::taken);
    // Kernels also evaluate their formula with placeholders for products and reductions.
    if (graph_.has_costly_read(value_of_[item.operands[1]])) cut(item.operands[1], reasons::index);
    return fitting(item, [&] {
      const node source = graph_[value_of_[item.operands[0]]];
      layout first{item.extents, source.where.strides, source.where.offset * size_of(source.type)};
      first.strides[axis] = 0;
      for (index_t& stride : first.strides) stride *= size_of(source.type);
      const node_id address =
          graph_.add({node_kind::read, dtype::int64, {}, 1, source.operands, normalized(first)});

      const auto number = [&](index_t value) { return graph_.count({item.extents, {}, value}); };
      const auto on_integers = [&](operation code, std::vector<node_id> operands) {
        return graph_.apply(code, dtype::int64, std::move(operands));
      };
      node_id wanted = graph_.convert(value_of_[item.operands[1]], dtype::int64);
      if (source.where.extents.rank > 1) {
        const index_map spread = along_axis_map(item.extents[axis], item.extents.rank, axis);
        wanted = broadcast(graph_.mapped(wanted, spread), spread.extents, item.extents);
      }
      // Threads outside the step have no address, and their indices are nobody's fault.
      const node_id fault = on_integers(operation::where, {graph_.convert(address, dtype::boolean),
                                                           value_of_[item.operands[2]], address});
      const node_id index = on_integers(operation::checked_index,
                                        {wanted, number(source.where.extents[axis]), fault});
      if (item.code != operation::fetch) {
        const node_id found = on_integers(
            operation::fma,
            {index, number(source.where.strides[axis] * size_of(source.type)), address});
        const node_id in_range = graph_.apply(operation::equal, dtype::boolean, {index, wanted});
        const node_id usable = graph_.apply(operation::logical_and, dtype::boolean,
                                            {in_range, graph_.convert(address, dtype::boolean)});
        return on_integers(operation::where, {usable, found, number(0)});
      }
      return graph_.apply(
          operation::fetch, source.type,
          {address, on_integers(operation::mul, {index, number(source.where.strides[axis])})});
    });
  }

  node_id lower_scan(const entry& item) {
    if (!options_.fuse) separate_operands(item);
    const node_id value = graph_.convert(value_of_[item.operands[0]], item.type);
    if (item.extents[item.payload] == 1) return value;
    const layout where = packed_layout(item.extents);
    return graph_.read(graph_.add({node_kind::scan, item.type, {}, item.payload, {value}, where}),
                       where);
  }

  node_id lower_structure(const entry& item) {
    if (!options_.fuse) separate_operands(item);
    return fitting(item, [&] {
      return structured_value(graph_, value_of_[item.operands[0]], item.extents,
                              structure_payload::of(item.payload).form);
    });
  }

  node_id lower_solve(const entry& item) {
    if (!options_.fuse) separate_operands(item);
    const node_id given = graph_.convert(value_of_[item.operands[0]], item.type);
    node_id matrix = graph_.unconjugated(given);
    structure_payload payload = structure_payload::of(item.payload);
    payload.is_conjugated = matrix != given;
    if (!graph_.is_in_memory(matrix))
      matrix = graph_.store(matrix, packed_layout(tape_.entries[item.operands[0]].extents),
                            reasons::solved);
    const node_id right_side = graph_.convert(value_of_[item.operands[1]], item.type);
    const layout where = packed_layout(item.extents);
    return graph_.read(
        graph_.add(
            {node_kind::solve, item.type, {}, payload.packed(), {right_side, matrix}, where}),
        where);
  }

  node_id lower_sparse_product(const entry& item) {
    std::vector<node_id> arrays;
    for (const int operand : operands_of(item)) arrays.push_back(value_of_[operand]);
    arrays.pop_back();  // the dense operand
    if (graph_[arrays.back()].where.extents.size() == 0 || item.extents.size() == 0)
      return graph_.convert(graph_.count(layout{item.extents}), item.type);

    shape extents = tape_.entries[item.operands[2]].extents;
    node_id dense = graph_.convert(value_of_[item.operands[2]], item.type);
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
        graph_.add({node_kind::sparse_product, item.type, {}, item.payload, arrays, where}),
        packed_layout(item.extents));
  }

  // Returns a read of the results, in row-major order under `extents`.
  node_id reduce(reduction kind, node_id value, const shape& domain, axis_set axes,
                 const shape& extents) {
    const bool finds_index = properties_of(kind).finds_index;
    if (domain.size() == 0) {
      const bool is_one =
          kind == reduction::prod || kind == reduction::min;  // the latter is all_of
      return graph_.convert(graph_.count({extents, {}, index_t(is_one)}),
                            finds_index ? dtype::int64 : graph_[value].type);
    }
    node array{node_kind::reduction,     graph_[value].type, {}, int(kind), {value},
               kept_layout(domain, axes)};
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

  node_id lower_reduction(const entry& item) {
    if (!options_.fuse) separate_operands(item);
    const auto [kind, axes] = reduction_payload::of(item.payload);
    const int operand = item.operands[0];
    return reduce(kind, graph_.convert(value_of_[operand], item.type),
                  tape_.entries[operand].extents, axes, item.extents);
  }

  // With a single row or column there is nothing to reuse, so the product is a sum of elementwise
  // products, and whatever computes its operands fuses into it.
  node_id lower_matrix_vector(const entry& item, const shape& left, const shape& right) {
    if (!options_.fuse) separate_operands(item);
    const dtype sum_type = accumulator_type(item.type);
    const shape whole = product_shape(left, right);
    const bool has_one_column = whole[whole.rank - 1] == 1;
    // The matrix's own index space, with the batches.
    shape domain = whole;
    domain[whole.rank - (has_one_column ? 1 : 2)] = left[left.rank - 1];
    const auto factor = [&](int side) {
      const int operand = item.operands[side];
      const shape& extents = side == 0 ? left : right;
      const shape& written = tape_.entries[operand].extents;
      const bool is_vector = has_one_column == (side == 1);
      if (is_vector && extents.size() < domain.size() && !is_cheap(value_of_[operand]))
        cut(operand, reasons::vector);
      node_id value = graph_.convert(graph_.convert(value_of_[operand], item.type), sum_type);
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

  // Whether computing a value again and again costs less than a step of its own.
  bool is_cheap(node_id value) const {
    constexpr int max_cost = 4;
    int cost = 0;
    for (const node_id id : graph_.values_under({value})) {
      if (graph_.is_costly_read(id)) return id == value;
      if (graph_[id].kind == node_kind::read) ++cost;
      if (graph_[id].kind == node_kind::apply) cost += properties_of(graph_[id].code).cost;
    }
    return cost <= max_cost;
  }

  node_id lower_product(const entry& item) {
    const dtype sum_type = accumulator_type(item.type);
    const shape& left_extents = tape_.entries[item.operands[0]].extents;
    const shape& right_extents = tape_.entries[item.operands[1]].extents;
    const index_t depth = left_extents[left_extents.rank - 1];
    const dtype result = item.type == dtype::boolean ? dtype::boolean : sum_type;
    if (depth == 0) return graph_.convert(graph_.count(layout{item.extents}), result);

    // A vector becomes a row on the left and a column on the right. The extra axis has extent 1,
    // so it changes no element's offset.
    const shape left_matrix =
        left_extents.rank == 1 ? expand_map(left_extents, 0).extents : left_extents;
    const shape right_matrix =
        right_extents.rank == 1 ? expand_map(right_extents, 1).extents : right_extents;
    const shape whole = product_shape(left_matrix, right_matrix);
    const std::array<product_operand, 2> operands = product_operands(item);
    // A structured matrix has a kernel of its own for a vector.
    const bool is_structured =
        whole.rank == 2 && (operands[0].structured || operands[1].structured);
    if ((whole[whole.rank - 2] == 1 || whole[whole.rank - 1] == 1) && !is_structured)
      return graph_.convert(lower_matrix_vector(item, left_matrix, right_matrix), result);

    std::vector<node_id> arrays;
    for (const int side : {0, 1}) {
      node_id value = operands[side].value;
      const shape& written = side == 0 ? left_matrix : right_matrix;
      if (!graph_.is_in_memory(value)) {
        // Aligned rows are what the fastest main loops ask for.
        const index_t multiple = max_alignment / size_of(graph_[value].type);
        value = graph_.store(value, padded_layout(written, multiple), reasons::operand);
      }
      if (const std::optional<node_id>& formula = operands[side].structured)
        graph_.structures[graph_[value].operands[0]] = graph_.structures.at(*formula);
      shape extents = whole;
      extents[whole.rank - 1 - side] = depth;
      arrays.push_back(broadcast(value, written, extents));
    }
    const product_payload payload{precision(item.payload),
                                  {operands[0].is_conjugated, operands[1].is_conjugated}};
    const node_id product = graph_.add(
        {node_kind::product, sum_type, {}, payload.packed(), arrays, packed_layout(whole)});
    node_id value = graph_.convert(graph_.read(product, packed_layout(whole)), result);
    for (const product_operand& operand : operands) value = operand.scaled(graph_, value, whole);
    return *graph_.moved(value,
                         [&](const layout& where) { return reshaped_layout(where, item.extents); });
  }

  std::array<product_operand, 2> product_operands(const entry& item) {
    std::array values{value_of_[item.operands[0]], value_of_[item.operands[1]]};
    for (const int side : {0, 1}) {
      const shape& written = tape_.entries[item.operands[side]].extents;
      if (written.rank == 1) values[side] = graph_.mapped(values[side], expand_map(written, side));
    }
    if (!options_.fuse)
      return {{{graph_.convert(values[0], item.type)}, {graph_.convert(values[1], item.type)}}};
    const bool may_narrow = !is_widened_[item.operands[0]] && !is_widened_[item.operands[1]];
    return peel_operands(graph_, values, item.type, may_narrow);
  }

  // Whether a small type was widened by a cast in the program's own text.
  bool is_widened(const entry& item) const {
    if (item.kind == entry_kind::elementwise && item.code == operation::cast)
      return size_of(item.type) > 2;
    return ranges::any_of(item.used(), [&](int operand) {
      return is_widened_[operand] && tape_.entries[operand].extents.size() == item.extents.size();
    });
  }

  const tape& tape_;
  const options& options_;
  graph graph_;
  // For each entry so far.
  std::vector<node_id> value_of_;
  std::vector<bool> is_widened_;
};

}  // namespace

graph build_graph(const tape& source, const options& chosen) {
  return builder(source, chosen).build();
}

}  // namespace gx::detail::fusion
