// Takes and scatters along a split axis.
#include "distribution/distributor.hpp"

namespace gx::detail::distribution {

routing distributor::routing_for(const ir::node& item, const ir::node& indexed, int axis,
                                 const cuts& parts, piece indices) {
  if (indices.is_present())
    indices = local_.reshape(indices, {1, {local_[indices].extents.size()}});
  return {.axis = axis,
          .parts = parts,
          .fault_scalar = source_[item.operands[2]].does.get<ir::scalar>()->number,
          .type = source_[item.operands[0]].type,
          .slice = box{indexed.extents}.with(axis, {0, 1}).extents,
          .indices = local_.in_memory(local_.cast(dtype::int64, indices))};
}

piece distributor::take(ir::value id, const region& wanted) {
  const ir::node &item = source_[id], &source = source_[item.operands[0]];
  const int axis = source_.homes[id].shared_axis;
  const cuts& parts = source_.homes[id].shares;
  const piece indexed =
      part(item.operands[0], narrowed(everywhere(source.extents, given_.ranks), axis, parts));
  const piece indices = part(item.operands[1], operand_region(item, 1, wanted));
  routing work = routing_for(item, source, axis, parts, indices);
  work.indexed = local_.in_memory(indexed);
  if (work.indices) {
    const box slices = box{work.slice}.with(axis, {0, work.indices->where.extents.size()});
    work.slices = local_.new_temporary(item.type, packed_layout(slices.extents));
  }
  const int round = std::max({indexed.round, indices.round, earliest_round_});
  local_.route(round, work);
  return local_.reshape(local_.read(work.slices, round + 1), own_extents(wanted));
}

piece distributor::filtered_scatter(const ir::node& item, const region& wanted) {
  const int axis = item.does.get<ir::scatter>()->axis;
  std::vector<piece> operands;
  for (const ir::value operand : item.operands) {
    const bool is_start = operands.size() == 3;
    operands.push_back(
        part(operand, is_start ? wanted : everywhere(source_[operand].extents, given_.ranks)));
  }
  const auto apply = [&](operation code, auto... given) {
    return local_.apply(code, dtype::int64, {given...});
  };
  const piece indices = local_.cast(dtype::int64, operands[1]);
  const piece checked =
      apply(operation::checked_index, indices, local_.number(item.extents[axis]), operands[2]);
  const piece first = local_.number(own(wanted).value_or(box{}).begin[axis]);
  operands[1] = apply(operation::where, apply(operation::equal, checked, indices),
                      apply(operation::subtract, indices, first), local_.number(-1));
  operands[2] = local_.number(0);
  if (!own(wanted)) operands[0].value = piece{}.value;
  return local_.add(source_.dag, {item.does, item.type, own_extents(wanted)}, operands);
}

piece distributor::scatter(ir::value id, const region& wanted) {
  const ir::node& item = source_[id];
  const home& where = source_.homes[id];
  const auto [axis, rule] = *item.does.get<ir::scatter>();
  const auto share_of = [&](std::size_t operand, int along) {
    const ir::value whole = item.operands[operand];
    return part(whole,
                narrowed(everywhere(source_[whole].extents, given_.ranks), along, where.shares));
  };
  const piece terms = share_of(0, axis), indices = share_of(1, 0);
  const bool has_start = item.operands.size() > 3;

  if (where.how == method::routed) {
    const piece start =
        has_start ? part(item.operands[3], wanted) : local_.filled(item.type, own_extents(wanted));
    cuts parts;
    for (const std::optional<box>& each : wanted)
      parts.push_back(each ? each->along(axis) : interval{});
    routing work = routing_for(item, item, axis, parts, indices);
    work.rule = rule;
    work.slices = local_.in_memory(terms);
    if (own(wanted)) {
      work.indexed = local_.new_temporary(item.type, packed_layout(own_extents(wanted)));
      local_.store(start, *work.indexed);
    }
    const int round = std::max({terms.round, indices.round, start.round, earliest_round_});
    local_.route(round, work);
    return local_.read(work.indexed, round + 1);
  }

  // The start may count for every rank's maximum or minimum, but only once in a sum.
  const bool sums = rule == ir::scatter_rule::add || rule == ir::scatter_rule::binned_add;
  const dtype type = sums ? compute_type(item.type) : item.type;
  std::vector operands{terms, indices, part(item.operands[2], everywhere({}, given_.ranks))};
  if (has_start && !sums)
    operands.push_back(part(item.operands[3], everywhere(item.extents, given_.ranks)));
  const reduction kind = sums                                ? reduction::sum
                         : rule == ir::scatter_rule::maximum ? reduction::max
                                                             : reduction::min;
  piece result = combined(id, local_.add(source_.dag, {item.does, type, item.extents}, operands),
                          type, kind, wanted);
  if (has_start && sums)
    result = local_.apply(operation::add, type, {part(item.operands[3], wanted), result});
  return local_.cast(item.type, result);
}

}  // namespace gx::detail::distribution
