#include "runtime/recording/recording.hpp"

#include <gx/core/error.hpp>

#include <fmt/format.h>
#include <range/v3/view/reverse.hpp>

#include <algorithm>
#include <set>

namespace gx::detail {

using fusion::entry;
using fusion::entry_kind;

namespace {

std::shared_ptr<recording> keep(formula source) {
  auto kept = std::make_shared<recording>(recording::purpose::keep);
  kept->result = source.record(source.expression, *kept);
  kept->result_extents = kept->extents_of(kept->result);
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

value_id recording::add(const entry& item) {
  if (tape.entries.size() == max_entries) {
    throw argument_error(fmt::format(
        "an expression has more than {} operations and operands; compute parts of it with gx::eval",
        max_entries));
  }
  tape.entries.push_back(item);
  return value_id(tape.entries.size()) - 1;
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
  return add({.kind = entry_kind::input,
              .type = elements.type,
              .payload = int(operands.size()) - 1,
              .extents = elements.where.extents});
}

value_id recording::add_scalar(const host_value& value) {
  scalars.push_back(value);
  return add({.kind = entry_kind::scalar, .type = value.type, .payload = int(scalars.size()) - 1});
}

value_id recording::add_view(const index_map& map, value_id source) {
  tape.maps.push_back(map);
  return add({.kind = entry_kind::view,
              .arity = 1,
              .payload = int(tape.maps.size()) - 1,
              .operands = {source},
              .extents = map.extents});
}

int recording::add_function(const std::shared_ptr<const user_function>& function) {
  const auto found = std::find(tape.functions.begin(), tape.functions.end(), function);
  const auto number = int(found - tape.functions.begin());
  if (found == tape.functions.end()) tape.functions.push_back(function);
  return number;
}

value_id recording::add_part(const std::shared_ptr<const recording>& added, bool live) {
  if (!added) throw argument_error("a gx::expr was used while it held nothing; assign to it first");
  if (purpose_ == purpose::keep) {
    parts_.push_back({added, live});
    return -value_id(parts_.size());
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
  tape.remarks |= source.tape.remarks;
  const auto first = value_id(tape.entries.size());
  const auto renumbered = [&](value_id value) {
    if (value >= 0) return first + value;
    const part& inner = source.parts_[-1 - value];
    return copied_.at({inner.contents.get(), live || inner.live});
  };
  for (entry item : source.tape.entries) {
    for (value_id& value : item.used()) value = renumbered(value);
    if (item.kind == entry_kind::input) {
      const auto& [elements, version] = source.operands[item.payload];
      add_input(elements, live ? version_of(elements) : version);
    } else if (item.kind == entry_kind::scalar) {
      add_scalar(source.scalars[item.payload]);
    } else if (item.kind == entry_kind::view) {
      add_view(source.tape.maps[item.payload], item.operands[0]);
    } else {
      if (item.kind == entry_kind::call)
        item.payload = add_function(source.tape.functions[item.payload]);
      add(item);
    }
  }
  return renumbered(source.result);
}

const shape& recording::extents_of(value_id value) const {
  return value >= 0 ? tape.entries[value].extents : parts_[-1 - value].contents->result_extents;
}

void recording::clear() {
  tape.entries.clear();
  tape.maps.clear();
  tape.functions.clear();
  tape.inputs.clear();
  tape.outputs.clear();
  tape.overlaps.clear();
  tape.remarks.reset();
  operands.clear();
  scalars.clear();
  copied_.clear();
}

value_id record_input(recording& out, const window& source, std::uint64_t version) {
  return out.add_input(source, version);
}

value_id record_scalar(recording& out, const host_value& value) { return out.add_scalar(value); }

value_id record_counter(recording& out, const shape& extents) {
  return out.add({.kind = entry_kind::counter, .type = dtype::int64, .extents = extents});
}

value_id record_elementwise(recording& out, operation code, dtype type, const shape& extents,
                            std::initializer_list<value_id> operands) {
  entry item{entry_kind::elementwise, code, type, std::uint8_t(operands.size()), 0, {}, extents};
  std::copy(operands.begin(), operands.end(), item.operands.begin());
  return out.add(item);
}

value_id record_view(recording& out, const index_map& map, value_id operand) {
  return out.add_view(map, operand);
}

value_id record_reshape(recording& out, const shape& extents, value_id operand) {
  return out.add(
      {.kind = entry_kind::reshape, .arity = 1, .operands = {operand}, .extents = extents});
}

value_id record_product(recording& out, dtype type, std::optional<precision> requested,
                        const shape& extents, value_id left, value_id right) {
  return out.add({entry_kind::product,
                  {},
                  type,
                  2,
                  requested ? int(*requested) : context_precision,
                  {left, right},
                  extents});
}

value_id record_reduction(recording& out, reduction kind, dtype type, axis_set axes,
                          const shape& extents, value_id operand) {
  return out.add({entry_kind::reduction,
                  {},
                  type,
                  1,
                  fusion::reduction_payload{kind, axes}.packed(),
                  {operand},
                  extents});
}

value_id record_take(recording& out, int axis, bool finds_addresses, const shape& extents,
                     value_id source, value_id indices) {
  const value_id fault = out.add_scalar({.type = dtype::int64, .identity = fault_address_identity});
  return out.add({entry_kind::take,
                  finds_addresses ? operation::add : operation::fetch,
                  dtype::int64,
                  3,
                  axis,
                  {source, indices, fault},
                  extents});
}

value_id record_scan(recording& out, dtype type, int axis, value_id operand) {
  return out.add({entry_kind::scan, {}, type, 1, axis, {operand}, out.extents_of(operand)});
}

value_id record_structure(recording& out, structure form, dtype type, value_id source) {
  return out.add({entry_kind::structure,
                  {},
                  type,
                  1,
                  fusion::structure_payload{form}.packed(),
                  {source},
                  out.extents_of(source)});
}

value_id record_solve(recording& out, structure form, std::optional<index_t> bandwidth, dtype type,
                      value_id matrix, value_id right_side) {
  return out.add({entry_kind::solve,
                  {},
                  compute_type(type),
                  2,
                  fusion::structure_payload{form, bandwidth}.packed(),
                  {matrix, right_side},
                  out.extents_of(right_side)});
}

value_id record_sparse_product(recording& out, dtype type, bool conjugates, const shape& extents,
                               const std::array<value_id, 6>& arrays, value_id dense) {
  const auto bundle = [&](int first) {
    return out.add({.kind = entry_kind::bundle,
                    .arity = 3,
                    .operands = {arrays[first], arrays[first + 1], arrays[first + 2]}});
  };
  return out.add({entry_kind::sparse_product,
                  {},
                  type,
                  3,
                  int(conjugates),
                  {bundle(0), bundle(3), dense},
                  extents});
}

value_id record_shared(recording& out, const std::shared_ptr<const recording>& part, bool live) {
  return out.add_part(part, live);
}

void record_remark(recording& out, remark kind) { out.tape.remarks.set(std::size_t(kind)); }

std::shared_ptr<const recording> share(formula source) { return keep(source); }

std::shared_ptr<const recording> share_live(formula source) {
  const std::shared_ptr<recording> kept = keep(source);
  kept->hold_operands();
  return kept;
}

}  // namespace gx::detail
