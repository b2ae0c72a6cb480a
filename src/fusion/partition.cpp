#include "fusion/passes.hpp"
#include "fusion/product_fusion.hpp"

#include <range/v3/view/enumerate.hpp>

#include <map>

namespace gx::detail::fusion {
namespace {

namespace reasons {
constexpr std::string_view shared = "the product is used in more than one place or position";
constexpr std::string_view no_slice = "the product is broadcast, reshaped or cut diagonally";
constexpr std::string_view second = "a kernel has one product, and its user has a larger one";
}  // namespace reasons

// A value that some step writes.
struct root {
  node_id value;
  shape extents;
  std::optional<node_id> stored;  // the temporary it becomes, if it is not an output
  std::size_t output = 0;
  std::vector<node_id> values;
  std::optional<node_id> fused_read;  // the read of the product whose epilogue this is
};

class partitioner {
 public:
  partitioner(const graph& values, const tape& source) : graph_(values), tape_(source) {}

  plan run() && {
    for (const auto& [index, input] : ranges::views::enumerate(tape_.inputs)) {
      plan_.buffers.push_back({buffer_role::input, int(index), input.alignment});
    }
    for (const auto& [index, output] : ranges::views::enumerate(tape_.outputs)) {
      plan_.buffers.push_back({buffer_role::output, int(index), output.array.alignment});
    }
    find_roots();
    for (auto& [order, group] : roots_) choose_product(group);
    for (const auto& [order, group] : roots_) emit(group);
    return std::move(plan_);
  }

 private:
  // Roots are keyed by their array's number, and outputs come last: operands precede their users.
  void find_roots() {
    for (const auto& [index, value] : ranges::views::enumerate(graph_.outputs)) {
      const shape& extents = tape_.outputs[index].array.where.extents;
      if (extents.size() > 0) roots_[graph_.size() + int(index)] = {value, extents, {}, index};
    }
    std::vector<bool> live(graph_.size());
    for (const auto& [order, group] : roots_) live[group.value] = true;
    for (node_id id = graph_.size() - 1; id >= 0; --id) {
      if (!live[id]) continue;
      for (const node_id operand : graph_[id].operands) live[operand] = true;
      if (graph_[id].kind != node_kind::stored) continue;
      roots_[id] = {graph_[id].operands[0], graph_[id].where.extents, id};
      stored_as_[graph_[id].operands[0]] = id;
    }
    for (auto& [order, group] : roots_) {
      group.values = graph_.values_under(
          group.value, [&, &group = group](node_id id) { return reuse(id, group).has_value(); });
      for (const node_id id : group.values) {
        if (reads_product(id, group)) ++product_reads_[graph_[id].operands[0]];
      }
    }
  }

  // The temporary from which `group` can read an epilogue that an earlier step stores anyway.
  // Computing it again would take a second temporary, for the bare product.
  std::optional<node_id> reuse(node_id value, const root& group) const {
    const auto found = stored_as_.find(value);
    if (found == stored_as_.end() || graph_[found->second].where.extents != group.extents)
      return {};
    if (group.stored && found->second >= *group.stored) return {};
    return contains_product(value) ? std::optional(found->second) : std::nullopt;
  }

  bool contains_product(node_id value) const {
    for (const node_id id : graph_.values_under(value)) {
      if (graph_[id].kind == node_kind::read && graph_.array_of(id).kind == node_kind::product) {
        return true;
      }
    }
    return false;
  }

  bool reads_product(node_id value, const root& group) const {
    return graph_[value].kind == node_kind::read &&
           graph_.array_of(value).kind == node_kind::product && !reuse(value, group);
  }

  std::optional<index_map> slice_for(node_id read) const {
    return as_slice_of_product(graph_[read].where, graph_.array_of(read).where);
  }

  index_t depth_of(const node& product) const {
    const shape& left = graph_[product.operands[0]].where.extents;
    return left[left.rank - 1];
  }

  void choose_product(root& group) const {
    index_t deepest = 0;
    for (const node_id id : group.values) {
      if (!reads_product(id, group) || product_reads_.at(graph_[id].operands[0]) > 1) continue;
      if (depth_of(graph_.array_of(id)) < deepest || !slice_for(id)) continue;
      deepest = depth_of(graph_.array_of(id));
      group.fused_read = id;
    }
  }

  access access_to(node_id array, const layout& where) const {
    const node& source = graph_[array];
    int buffer = counter_buffer;
    if (source.kind == node_kind::input) {
      buffer = source.payload;
    } else if (source.kind != node_kind::counter) {
      buffer = buffer_of_.at(array);
    }
    return {buffer, source.type, where.offset, normalized(where).strides};
  }

  access access_for(node_id read) const {
    return access_to(graph_[read].operands[0], graph_[read].where);
  }

  access allocate(node_id array) {
    buffer_of_[array] = plan_.add_temporary(graph_[array].type, graph_[array].where);
    return access_to(array, graph_[array].where);
  }

  void attach(step& work, const node& product, const index_map& slice) const {
    const int rank = product.where.extents.rank;
    product_term term{access_for(product.operands[0]), access_for(product.operands[1])};
    term.left_stride = std::exchange(term.left.strides[rank - 1], 0);
    term.right_stride = std::exchange(term.right.strides[rank - 2], 0);
    term.depth = depth_of(product);
    term.allowed = precision(product.payload);
    attach_product(work, slice, rank, term);
  }

  // Gives the product behind `read` a step of its own, unless it has one.
  void store_product(node_id read) {
    const node_id array = graph_[read].operands[0];
    if (buffer_of_.contains(array)) return;
    const node& product = graph_[array];
    step work{.extents = product.where.extents,
              .program = {{instruction_kind::product, product.type}},
              .stores = {{allocate(array), 0}},
              .reason = slice_for(read) ? reasons::second : reasons::no_slice};
    if (product_reads_.at(array) > 1) work.reason = reasons::shared;
    attach(work, product, broadcast_map(work.extents, work.extents));
    plan_.steps.push_back(std::move(work));
  }

  instruction translate(node_id id, const root& group, step& work) {
    const node& value = graph_[id];
    if (id == group.fused_read) return {instruction_kind::product, value.type};
    if (const auto stored = reuse(id, group)) {
      work.loads.push_back(access_to(*stored, graph_[*stored].where));
    } else if (value.kind == node_kind::read) {
      if (reads_product(id, group)) store_product(id);
      work.loads.push_back(access_for(id));
    } else if (value.kind == node_kind::scalar) {
      return {instruction_kind::scalar, value.type, {}, value.payload};
    } else {
      return {instruction_kind::apply, value.type, value.code, 0, value.operands};
    }
    return {instruction_kind::load, value.type, {}, int(work.loads.size()) - 1};
  }

  void emit(const root& group) {
    step work{.extents = group.extents};
    std::unordered_map<node_id, int> position;
    for (const node_id id : group.values) {
      instruction next = translate(id, group, work);
      for (int& operand : next.operands) operand = position.at(operand);
      position[id] = int(work.program.size());
      work.program.push_back(std::move(next));
    }
    access destination;
    if (group.stored) {
      destination = allocate(*group.stored);
      work.reason = graph_.reason_for(*group.stored);
    } else {
      const array_facts& array = tape_.outputs[group.output].array;
      destination = {int(tape_.inputs.size() + group.output), array.type, 0,
                     normalized(array.where).strides};
    }
    work.stores.push_back({destination, position.at(group.value)});
    if (group.fused_read)
      attach(work, graph_.array_of(*group.fused_read), *slice_for(*group.fused_read));
    plan_.steps.push_back(std::move(work));
  }

  const graph& graph_;
  const tape& tape_;
  plan plan_;
  std::map<node_id, root> roots_;
  std::unordered_map<node_id, node_id> stored_as_;  // from a value to its first temporary
  std::unordered_map<node_id, int> product_reads_;  // over all roots
  std::unordered_map<node_id, int> buffer_of_;
};

}  // namespace

plan partition(const graph& values, const tape& source) {
  return partitioner(values, source).run();
}

}  // namespace gx::detail::fusion
