#include "runtime/recording/recording.hpp"

#include <gx/core/error.hpp>

#include <fmt/format.h>
#include <range/v3/view/reverse.hpp>

#include <algorithm>
#include <set>

namespace gx::detail {

namespace {

std::shared_ptr<recording> keep(formula source) {
  auto kept = std::make_shared<recording>(recording::purpose::keep);
  kept->result = source.record(source.expression, *kept);
  return kept;
}

}  // namespace

// A graph built in a loop is a chain as long as the loop, so nothing here may recurse along it.
recording::~recording() {
  std::vector<part> pending = std::move(parts_);
  while (!pending.empty()) {
    const std::shared_ptr<const recording> last = std::move(pending.back().contents);
    pending.pop_back();
    if (last.use_count() > 1) continue;
    std::move(last->parts_.begin(), last->parts_.end(), std::back_inserter(pending));
    last->parts_.clear();
  }
}

value_id recording::add_input(const window& elements, std::uint64_t version) {
  if (!elements.owner && elements.where.extents.size() != 0) {
    throw argument_error("a scalar was used after it was moved from; assign to it first");
  }
  if (purpose_ == purpose::run && version != version_of(elements)) {
    throw stale_expression(
        fmt::format("this expression is stale: its operand of {} {} was written after the "
                    "expression was formed; "
                    "keep the old value with gx::eval(e), or read the new one with gx::live(e)",
                    to_string(elements.where.extents), name_of(elements.type)));
  }
  operands.push_back({elements, version});
  return dag.emplace(ir::input{int(operands.size()) - 1}, elements.type, elements.where.extents);
}

value_id recording::add_scalar(const host_value& value) {
  scalars.push_back(value);
  return dag.emplace(ir::scalar{int(scalars.size()) - 1}, value.type, {});
}

value_id recording::add_part(const std::shared_ptr<const recording>& added, bool live) {
  if (!added) throw argument_error("a gx::expr was used while it held nothing; assign to it first");
  if (purpose_ == purpose::keep) {
    parts_.push_back({added, live});
    const ir::node& whole = added->dag[added->result];
    return dag.add({ir::input{-int(parts_.size())}, whole.type, whole.extents});
  }
  std::vector<part_key> pending{{added.get(), live}};
  while (!pending.empty()) {
    const auto [next, is_live] = pending.back();
    const std::size_t waiting = pending.size();
    for (const part& inner : next->parts_ | ranges::views::reverse) {
      const part_key key{inner.contents.get(), is_live || inner.live};
      if (!copied_.contains(key)) pending.push_back(key);
    }
    if (pending.size() > waiting) continue;
    if (!copied_.contains(pending.back())) copied_[pending.back()] = copy_in(*next, is_live);
    pending.pop_back();
  }
  return copied_.at({added.get(), live});
}

void recording::hold_operands() {
  std::vector<const recording*> pending{this};
  std::set<const recording*> seen;
  while (!pending.empty()) {
    const recording& next = *pending.back();
    pending.pop_back();
    for (const operand& each : next.operands) holds_.add(each.elements.owner);
    for (const part& inner : next.parts_) {
      // A live part holds its own.
      if (!inner.live && seen.insert(inner.contents.get()).second)
        pending.push_back(inner.contents.get());
    }
  }
}

// The parts of `source` have been copied already.
value_id recording::copy_in(const recording& source, bool live) {
  source.holds_.check("live formula", "gx::live");
  dag.remarks |= source.dag.remarks;
  const auto copy = [&](ir::node item) {
    if (const auto* leaf = item.does.get<ir::scalar>())
      return add_scalar(source.scalars[leaf->number]);
    const auto* const leaf = item.does.get<ir::input>();
    if (leaf == nullptr) {
      for (value_id& value : item.operands) value = renumbered_[value];
      return dag.add_from(source.dag, item);
    }
    if (leaf->array < 0) {
      const part& inner = source.parts_[-1 - leaf->array];
      return copied_.at({inner.contents.get(), live || inner.live});
    }
    const auto& [elements, version] = source.operands[leaf->array];
    return add_input(elements, live ? version_of(elements) : version);
  };
  renumbered_.clear();
  for (const ir::node& item : source.dag.nodes) renumbered_.push_back(copy(item));
  return renumbered_[source.result];
}

void recording::clear() {
  dag.clear();
  operands.clear();
  scalars.clear();
  copied_.clear();
}

value_id record_input(recording& out, const window& source, std::uint64_t version) {
  return out.add_input(source, version);
}

value_id record_scalar(recording& out, const host_value& value) { return out.add_scalar(value); }

value_id record_elementwise(recording& out, operation code, dtype type, const shape& extents,
                            std::initializer_list<value_id> operands) {
  return out.dag.emplace(ir::elementwise{code, type}, result_type(code, type), extents, operands);
}

value_id record_view(recording& out, const index_map& map, value_id operand) {
  return out.dag.add_view(map, operand);
}

value_id record_reshape(recording& out, const shape& extents, value_id operand) {
  return out.dag.add({ir::reshape{}, out.dag[operand].type, extents, {operand}});
}

value_id record_product(recording& out, dtype type, std::optional<precision> requested,
                        const shape& extents, value_id left, value_id right) {
  // Kernels multiply 8-bit integers, int32 and int64. The last gives the bits of uint64 too.
  if (kind_of(type) == number_kind::integer && size_of(type) > 1 && type != dtype::int32 &&
      type != dtype::int64) {
    const dtype wide = size_of(type) < 4 ? dtype::int32 : dtype::int64;
    return record_elementwise(out, operation::cast, product_type(type), extents,
                              {record_product(out, wide, requested, extents, left, right)});
  }
  return out.dag.add(
      {ir::product{type, requested}, ir::product_result_type(type), extents, {left, right}});
}

value_id record_reduction(recording& out, reduction kind, dtype type, axis_set axes,
                          const shape& extents, value_id operand) {
  const dtype result = properties_of(kind).finds_index ? dtype::int64 : type;
  return out.dag.add({ir::reduce{kind, axes, type}, result, extents, {operand}});
}

value_id record_take(recording& out, int axis, const shape& extents, value_id source,
                     value_id indices) {
  const value_id fault = out.add_scalar(fault_address);
  return out.dag.add({ir::take{axis}, out.dag[source].type, extents, {source, indices, fault}});
}

value_id record_roll(recording& out, int axis, index_t shift, value_id source) {
  const shape extents = out.dag[source].extents;
  const index_t length = extents[axis];
  if (length == 0) return source;
  const index_t places = (shift % length + length) % length;
  // A plan for each shift pays only if the elements take longer than the planning.
  constexpr index_t min_elements_for_a_plan = 1 << 16;
  const value_id distance = extents.size() >= min_elements_for_a_plan
                                ? out.dag.add({ir::constant{places}, dtype::int64})
                                : out.add_scalar(make_host_value(dtype::int64, &places));
  return out.dag.add({ir::roll{axis}, out.dag[source].type, extents, {source, distance}});
}

value_id record_concat(recording& out, dtype type, int axis, const shape& extents,
                       std::initializer_list<value_id> parts) {
  return out.dag.add({ir::concat{axis}, type, extents, parts});
}

value_id record_scan(recording& out, reduction kind, dtype type, int axis, value_id operand) {
  return out.dag.add({ir::scan{axis, kind}, type, out.dag[operand].extents, {operand}});
}

value_id record_structure(recording& out, structure form, value_id source) {
  const ir::node& stored = out.dag[source];
  return out.dag.add({ir::structured{form}, compute_type(stored.type), stored.extents, {source}});
}

value_id record_solve(recording& out, structure form, dtype type, value_id matrix,
                      value_id right_side) {
  return out.dag.add(
      {ir::solve{form}, compute_type(type), out.dag[right_side].extents, {matrix, right_side}});
}

value_id record_sparse_product(recording& out, dtype type, bool conjugates, const shape& extents,
                               std::initializer_list<value_id> operands) {
  return out.dag.add({ir::sparse_product{conjugates}, type, extents, operands});
}

value_id record_shared(recording& out, const std::shared_ptr<const recording>& part, bool live) {
  return out.add_part(part, live);
}

void record_remark(recording& out, remark kind) { out.dag.remarks.set(std::size_t(kind)); }

std::shared_ptr<const recording> share(formula source) { return keep(source); }

std::shared_ptr<const recording> share_live(formula source) {
  const std::shared_ptr<recording> kept = keep(source);
  kept->hold_operands();
  return kept;
}

}  // namespace gx::detail
