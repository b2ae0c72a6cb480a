// Reductions and scans along a split axis. Each rank reduces its own terms to a state, and states
// are merged in the order of their terms, so every rank gets the same bits.
#include "distribution/distributor.hpp"

namespace gx::detail::distribution {
namespace {

using enum operation;

std::vector<dtype> state_types(const ir::reduce& reducing) {
  std::vector<dtype> types(
      reducing.kind == reduction::norm ? 1 : properties_of(reducing.kind).state_values,
      reducing.operand_type);
  if (properties_of(reducing.kind).finds_index) types.back() = dtype::int64;
  return types;
}

reduction extreme_for(reduction kind) {
  return kind == reduction::argmin ? reduction::min : reduction::max;
}

box reduced(box terms, axis_set axes) {
  for (int axis = 0; axis < terms.extents.rank; ++axis) {
    if (detail::contains(axes, axis)) terms = terms.with(axis, {0, 1});
  }
  return terms;
}

}  // namespace

piece distributor::reduce(ir::value id, const region& wanted) {
  const ir::node& item = source_[id];
  const ir::reduce reducing = *item.does.get<ir::reduce>();
  const home& where = source_.homes[id];
  const region terms = operand_region(item, 0, wanted);
  state result;
  if (where.how == method::combined) {
    const shape& extents = source_[item.operands[0]].extents;
    const int axis = where.shared_axis;
    result = state_over(item, narrowed(everywhere(extents, given_.ranks), axis, where.shares));
    const region all_states = changed(terms, [&](const box& each) {
      return reduced(each, reducing.axes).with(axis, {0, count_filled(where.shares)});
    });
    for (std::size_t i = 0; i < result.size(); ++i) {
      result[i] =
          lined_up(result[i], state_types(reducing)[i], reduced({extents}, reducing.axes).extents,
                   axis, where.shares, all_states);
    }
    result = merged(reducing, result, axis);
  } else if (pull_to_ring(item.operands[0], terms, reducing.axes) != nullptr) {
    result = state_over(item, terms);
  } else {
    return linked(id, wanted);
  }
  if (reducing.kind == reduction::normaliser) {
    // Zero times a maximum that is not finite is NaN.
    result.back() = local_.apply(fma, item.type, {result[0], local_.number(0), result[1]});
  }
  return local_.reshape(result.back(), own_extents(wanted));
}

// The same as state_of, but in panels if the terms need more of an array than a rank can afford.
distributor::state distributor::state_over(const ir::node& item, const region& terms) {
  const ir::reduce reducing = *item.does.get<ir::reduce>();
  const pull* along = nullptr;
  for (int axis = 0; along == nullptr && axis < max_rank; ++axis)
    along = pull_to_ring(item.operands[0], terms, reducing.axes & 1U << axis);
  if (along == nullptr) return state_of(item, terms);
  state so_far(state_types(reducing).size());
  ring(along->parts, [&](const cuts& panels) {
    state next = state_of(item, narrowed(terms, along->axis, panels));
    const bool merges = so_far[0].is_present() && next[0].is_present();
    for (std::size_t i = 0; i < next.size(); ++i)
      next[i] = local_.concat(state_types(reducing)[i], so_far[i], next[i], along->axis);
    const int round = next.back().round;
    if (merges) next = merged(reducing, next, along->axis);
    for (std::size_t i = 0; i < next.size(); ++i)
      so_far[i] = {local_.read(local_.in_memory(next[i])).value, round};
    return round;
  });
  return so_far;
}

distributor::state distributor::state_of(const ir::node& item, const region& terms) {
  const auto [kind, axes, type] = *item.does.get<ir::reduce>();
  const piece values = part(item.operands[0], terms);
  if (!own(terms)) return {state_types({kind, axes, type}).size(), values};
  const box& own_terms = *own(terms);
  const piece plain = local_.reduce(kind, type, values, axes);
  if (properties_of(kind).finds_index) {
    // The place among this rank's terms becomes one among them all.
    const auto on_integers = [&](operation code, piece a, index_t b) {
      return local_.apply(code, dtype::int64, {a, local_.number(b)});
    };
    const shape& extents = source_[item.operands[0]].extents;
    piece rest = plain, place = local_.number(0);
    index_t stride = 1;
    for (int axis = extents.rank - 1; axis >= 0; --axis) {
      if (!detail::contains(axes, axis)) continue;
      const piece index =
          on_integers(add, on_integers(mod, rest, own_terms.extents[axis]), own_terms.begin[axis]);
      place = local_.apply(add, dtype::int64, {place, on_integers(mul, index, stride)});
      rest = on_integers(floor_divide, rest, own_terms.extents[axis]);
      stride *= extents[axis];
    }
    return {local_.reduce(extreme_for(kind), type, values, axes), place};
  }
  if (kind == reduction::exponentials || kind == reduction::normaliser) {
    return {local_.reduce(reduction::max, type, values, axes),
            local_.reduce(reduction::exponentials, type, values, axes)};
  }
  if (kind != reduction::deviations) return {plain};
  // The mean is measured from the first term, so that equal terms give it exactly.
  const box whole{own_terms.extents}, firsts = reduced(whole, axes);
  const piece count =
      local_.filled(type, firsts.extents, whole.extents.size() / firsts.extents.size());
  const piece first = local_.cast(type, local_.mapped(values, map_of(firsts, whole)));
  const piece total =
      local_.reduce(reduction::sum, type, local_.apply(subtract, type, {values, first}), axes);
  return {{count.value, values.round},
          local_.apply(add, type, {first, local_.apply(divide, type, {total, count})}),
          plain};
}

distributor::state distributor::merged(const ir::reduce& reducing, const state& lined, int axis) {
  const reduction kind = reducing.kind;
  const dtype type = reducing.operand_type;
  const auto apply = [&](operation code, auto... operands) {
    return local_.apply(code, type, {operands...});
  };
  const auto over = [&](reduction chosen, piece values) {
    return local_.reduce(chosen, type, values, 1U << axis);
  };
  if (lined.size() == 1) return {over(kind, lined[0])};
  if (properties_of(kind).finds_index) {
    const piece best = over(extreme_for(kind), lined[0]);
    const piece wins = local_.apply(logical_or, dtype::boolean,
                                    {apply(equal, lined[0], best), apply(isnan, lined[0])});
    const piece places = local_.apply(
        where, dtype::int64, {wins, lined[1], local_.number(std::numeric_limits<index_t>::max())});
    return {best, local_.reduce(reduction::min, dtype::int64, places, 1U << axis)};
  }
  if (kind == reduction::deviations) {
    const piece count = over(reduction::sum, lined[0]),
                first = local_.slice(lined[1], axis, {0, 1});
    const piece distances = apply(subtract, lined[1], first);
    const piece shift = over(reduction::sum, apply(mul, apply(divide, lined[0], count), distances));
    const piece squares =
        apply(fma, lined[0], apply(square, apply(subtract, distances, shift)), lined[2]);
    return {count, apply(add, first, shift), over(reduction::sum, squares)};
  }
  // Equal infinities are no distance apart.
  const piece largest = over(reduction::max, lined[0]);
  const piece distances = apply(where, apply(equal, lined[0], largest), local_.number(0),
                                apply(subtract, lined[0], largest));
  return {largest, over(reduction::sum, apply(mul, lined[1], apply(exp, distances)))};
}

// Each rank scans its own part, and then applies what the parts before it come to.
piece distributor::scan(ir::value id, const region& wanted) {
  ir::node item = source_[id];
  const ir::scan scanning = *item.does.get<ir::scan>();
  const int axis = scanning.axis;
  const cuts& shares = source_.homes[id].shares;
  const box totals = box{item.extents}.with(axis, {0, 1});
  const auto scanned = [&](piece values) {
    if (values.is_present()) item.extents = local_[values].extents;
    return local_.add(item, {values});
  };
  const auto last_of = [&](piece values) {
    const index_t length = values.is_present() ? local_[values].extents[axis] : 0;
    return local_.slice(values, axis, {length - 1, length});
  };
  const piece values = scanned(part(item.operands[0], wanted));
  const std::vector<index_t> positions = positions_of(shares);
  region earlier(given_.ranks);
  for (int rank = 0; rank < given_.ranks; ++rank) {
    if (wanted[rank] && positions[rank] > 0)
      earlier[rank] = totals.with(axis, {0, positions[rank]});
  }
  const piece carried =
      last_of(scanned(lined_up(last_of(values), item.type, totals.extents, axis, shares, earlier)));
  if (!carried.is_present()) return {values.value, carried.round};
  if (scanning.kind != reduction::recurrence)
    return local_.apply(scanning.kind == reduction::sum ? add : mul, item.type, {carried, values});
  // As recurrence_reducer composes two maps.
  const auto apply = [&](operation code, auto... operands) {
    return local_.apply(code, real_type(item.type), {operands...});
  };
  const piece zero = local_.number(0);
  const piece factor = local_.apply(real, item.type, {values}),
              term = local_.apply(imag, item.type, {values});
  const piece scale = local_.apply(real, item.type, {carried}),
              start = local_.apply(imag, item.type, {carried});
  return local_.apply(
      with_imag, item.type,
      {apply(where, apply(equal, scale, zero), scale, apply(mul, scale, factor)),
       apply(where, apply(equal, start, zero), term, apply(fma, factor, start, term))});
}

piece distributor::combined(ir::value id, piece partial, dtype type, reduction kind,
                            const region& wanted) {
  const cuts& shares = source_.homes[id].shares;
  const auto with_first_axis = [](const box& each, index_t length) {
    box longer{{1, {length}}};
    for (int axis = 0; axis < each.extents.rank; ++axis) {
      ++longer.extents.rank;
      longer = longer.with(axis + 1, each.along(axis));
    }
    return longer;
  };
  const region all_partials =
      changed(wanted, [&](const box& each) { return with_first_axis(each, count_filled(shares)); });
  const piece lined = lined_up(partial, type, with_first_axis({source_[id].extents}, 1).extents, 0,
                               shares, all_partials);
  if (type == dtype::boolean && kind == reduction::sum) kind = reduction::max;
  return local_.reshape(local_.reduce(kind, compute_type(type), lined, 1), own_extents(wanted));
}

}  // namespace gx::detail::distribution
