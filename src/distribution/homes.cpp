#include "distribution/homes.hpp"

namespace gx::detail::distribution {
namespace {

constexpr axis_set all_axes = (1U << max_rank) - 1;

axis_set long_axes(const shape& extents) {
  axis_set axes = 0;
  for (int axis = 0; axis < extents.rank; ++axis) axes |= axis_set(extents[axis] > 1) << axis;
  return axes;
}

cuts each_changed(cuts parts, auto change) {
  for (interval& part : parts) part = change(part);
  return parts;
}

// Those of one kind become one, with the parts of the strongest.
void merge(std::vector<pull>& pulls) {
  std::ranges::stable_sort(pulls, std::greater{}, &pull::bytes);
  std::vector<pull> merged;
  for (pull& next : pulls) {
    const auto same = std::ranges::find_if(merged, [&](const pull& each) {
      return each.axis == next.axis && each.varies == next.varies;
    });
    if (same == merged.end()) {
      merged.push_back(std::move(next));
      continue;
    }
    // An array counts for each path to it, and in a deep formula those would overflow.
    constexpr double most_bytes = 0x1p100;
    same->bytes = std::min(same->bytes + next.bytes, most_bytes);
    for (std::size_t rank = 0; rank < next.parts.size(); ++rank)
      same->interior[rank] = same->interior[rank] & next.interior[rank];
  }
  std::ranges::stable_sort(merged, std::greater{}, &pull::bytes);
  pulls = std::move(merged);
}

}  // namespace

double traffic(std::span<const pull> pulls, const shape& extents, const region& wanted) {
  double most = 0;
  for (std::size_t rank = 0; rank < wanted.size(); ++rank) {
    double bytes = 0;
    for (const pull& each : wanted[rank] ? pulls : pulls.first(0)) {
      double missing = each.bytes;
      for (int axis = 0; axis < extents.rank; ++axis) {
        const interval indices = wanted[rank]->along(axis);
        const index_t own = axis == each.axis ? (indices & each.parts[rank]).length() : 0;
        if (detail::contains(each.varies, axis))
          missing *= double(indices.length() - own) / double(extents[axis]);
      }
      bytes += missing;
    }
    most = std::max(most, bytes);
  }
  return most;
}

region homed_statement::region_at_home(ir::value id) const {
  const region whole = everywhere(dag[id].extents, given_.ranks);
  const std::vector<pull>& pulls = homes[id].pulls;
  return pulls.empty() ? whole : narrowed(whole, pulls[0].axis, pulls[0].parts);
}

const pull* homed_statement::strongest_pull(ir::value id, axis_set axes) const {
  const auto found = std::ranges::find_if(
      homes[id].pulls, [&](const pull& each) { return detail::contains(axes, each.axis); });
  return found == homes[id].pulls.end() ? nullptr : &*found;
}

ir::value homed_statement::add(const ir::node& item) {
  home made = item.extents.size() > 0 ? home_of(item) : home{};
  if (!made.is_anchored)
    std::erase_if(made.pulls, [&](const pull& each) { return item.extents[each.axis] == 1; });
  if (is_costly(item) || made.how != method::direct) {
    for (pull& each : made.pulls) each.interior.assign(given_.ranks, {});
  }
  merge(made.pulls);
  // The rules recurse, down to values that have been worked out already.
  constexpr int max_depth = 128;
  for (const ir::value operand : item.operands)
    made.depth = std::max(made.depth, homes[operand].depth % max_depth + 1);
  made.is_landmark = made.depth == max_depth;
  made.is_anchored |= made.is_landmark;
  homes.push_back(std::move(made));
  return dag.add(item);
}

home homed_statement::home_of(const ir::node& item) const {
  return item.does.visit(
      [&](ir::input leaf) { return home_of_input(inputs[leaf.array]); },
      [&](one_of<ir::scalar, ir::constant> auto /*leaf*/) { return home{}; },
      [&](ir::iota /*leaf*/) {
        if (!is_work_to_share(item)) return home{};
        // It costs nothing to have elsewhere, so any array outweighs it.
        const pull even = even_pull(item, all_axes);
        return home{{{even.axis, even.parts, 1, even.varies,
                      cuts(given_.ranks, {0, item.extents[even.axis]})}}};
      },
      [&](one_of<ir::elementwise, ir::call, ir::best> auto /*applying*/) {
        return home{linked_pulls(item)};
      },
      [&](ir::view viewing) { return home_of_view(item, dag.maps[viewing.map]); },
      [&](ir::reshape /*reshaping*/) { return home_of_reshape(item); },
      [&](one_of<ir::roll, ir::concat> auto along) { return home_of_shift(item, along.axis); },
      [&](one_of<ir::product, ir::reduce> auto /*summing*/) { return home_of_sum(item); },
      [&](ir::take taking) { return home_of_take(item, taking.axis); },
      [&](ir::scatter scattering) { return home_of_scatter(item, scattering); },
      [&](ir::scan scanning) {
        const pull* const strongest = strongest_pull(item.operands[0], all_axes);
        if (strongest == nullptr || strongest->axis != scanning.axis)
          return home{linked_pulls(item)};
        const pull own{scanning.axis, strongest->parts, bytes_of(item), long_axes(item.extents)};
        return home{{own}, method::combined, own.parts, own.axis, true};
      },
      [&](ir::sparse_product /*multiplying*/) {
        const int offsets = inputs[dag[item.operands[0]].does.get<ir::input>()->array].array;
        const sparse_split* const split = given_.arrays[offsets].sparse;
        if (split == nullptr) return home_of_lines(item);
        return home{.pulls = {{0, split->rows, bytes_of(item), long_axes(item.extents)}},
                    .how = method::routed,
                    .is_anchored = true};
      },
      [&](one_of<ir::structured, ir::solve, ir::eliminate, ir::fourier, ir::sort> auto /*lines*/) {
        return home_of_lines(item);
      },
      [&](ir::result /*further*/) {
        return home{.pulls = linked_pulls(item),
                    .is_anchored = homes[item.operands[0]].is_anchored};
      });
}

std::vector<pull> homed_statement::linked_pulls(const ir::node& item) const {
  std::vector<pull> pulls;
  for (std::size_t operand = 0; operand < item.operands.size(); ++operand) {
    const axis_links links = links_of(dag, item, operand);
    for (pull each : homes[item.operands[operand]].pulls) {
      if (links[each.axis] < 0) continue;
      const axis_set varied = std::exchange(each.varies, 0);
      for (int axis = 0; axis < max_rank; ++axis) {
        if (detail::contains(varied, axis) && links[axis] >= 0) each.varies |= 1U << links[axis];
      }
      each.axis = links[each.axis];
      pulls.push_back(std::move(each));
    }
  }
  merge(pulls);
  return pulls;
}

// Along the first of the axes that is long enough for all ranks, or else the longest.
pull homed_statement::even_pull(const ir::node& item, axis_set axes) const {
  const auto served = [&](int axis) {
    return detail::contains(axes, axis) ? std::min<index_t>(item.extents[axis], given_.ranks) : 0;
  };
  int chosen = 0;
  for (int axis = 1; axis < item.extents.rank; ++axis) {
    if (served(axis) > served(chosen)) chosen = axis;
  }
  return {chosen, even_cuts(item.extents[chosen], given_.ranks), bytes_of(item),
          long_axes(item.extents), cuts(given_.ranks)};
}

// Every rank combines all of a tiny result, which takes one exchange. Of any other, each combines a
// part, so that a rank receives the result's bytes once.
home homed_statement::combined_home(const ir::node& item, const pull& shared) const {
  constexpr index_t tiny_bytes = 512;
  home made{{}, method::combined, shared.parts, shared.axis, true};
  if (item.extents.size() > 1 && bytes_of(item) > double(std::min(tiny_bytes, given_.large_bytes)))
    made.pulls = {even_pull(item, all_axes)};
  return made;
}

home homed_statement::home_of_input(const place& elements) const {
  const cuts& parts = given_.arrays[elements.array].parts;
  layout where = elements.where;
  pull made{.bytes = double(size_of(elements.type))};
  for (int axis = 0; axis < where.extents.rank; ++axis) {
    if (where.extents[axis] == 1) where.strides[axis] = 0;
    if (where.strides[axis] == 0) continue;
    made.varies |= 1U << axis;
    made.bytes *= double(where.extents[axis]);
  }
  if (parts.empty() || made.varies == 0) return {};
  // Sliding windows share their elements.
  made.bytes = std::min(made.bytes, double(offsets_of(where).length()) * size_of(elements.type));
  made.axis = outermost_axis(where);
  made.parts = each_changed(parts, [&](interval own) { return indices_starting_in(where, own); });
  const index_t reach =
      offsets_of(restricted(where, box{where.extents}.with(made.axis, {0, 1}))).length() - 1;
  made.interior = each_changed(parts, [&](interval own) {
    return indices_starting_in(where, {own.begin, own.end - reach});
  });
  return {{made}};
}

home homed_statement::home_of_view(const ir::node& item, const index_map& map) const {
  const shape& source = dag[item.operands[0]].extents;
  home made;
  for (pull each : homes[item.operands[0]].pulls) {
    const index_map::source_axis along = map.sources[each.axis];
    if (along.step == 0) continue;
    const axis_set varied = std::exchange(each.varies, 0);
    for (int axis = 0; axis < source.rank; ++axis) {
      if (!detail::contains(varied, axis)) continue;
      const auto [follows, start, step] = map.sources[axis];
      each.bytes *= double(step == 0 ? 1 : map.extents[follows]) / double(source[axis]);
      if (step != 0) each.varies |= 1U << follows;
    }
    const auto mapped = [&](interval part) {
      return preimage(part, along.start, along.step, map.extents[along.follows]);
    };
    const index_t reach = each.axis == map.sliding_axis ? map.extents[map.extents.rank - 1] - 1 : 0;
    made.pulls.push_back({along.follows, each_changed(each.parts, mapped), each.bytes, each.varies,
                          each_changed(each.interior, [&](interval part) {
                            return mapped({part.begin, part.end - reach});
                          })});
  }
  return made;
}

home homed_statement::home_of_reshape(const ir::node& item) const {
  const shape& source = dag[item.operands[0]].extents;
  home made;
  const auto groups = groups_of(source, item.extents);
  for (const pull& each : homes[item.operands[0]].pulls) {
    axis_set varies = 0;
    for (const auto& [from, to] : groups) {
      if ((each.varies >> from.begin & ((1U << from.length()) - 1)) != 0)
        varies |= ((1U << to.length()) - 1) << to.begin;
    }
    for (const auto& [from, to] : groups) {
      if (!from.contains({each.axis, each.axis + 1})) continue;
      const index_t before = size_of_axes(source, {from.begin + 1, from.end});
      const index_t after = size_of_axes(item.extents, {to.begin + 1, to.end});
      const auto scaled = [&](interval part) {
        return interval{divide_up(part.begin * before, after), divide_up(part.end * before, after)};
      };
      // An inner axis of the group is dealt out in turns, which no cut describes.
      made.pulls.push_back({int(to.begin),
                            each.axis == from.begin
                                ? each_changed(each.parts, scaled)
                                : even_cuts(item.extents[int(to.begin)], given_.ranks),
                            each.bytes, varies, cuts(given_.ranks)});
    }
  }
  return made;
}

home homed_statement::home_of_shift(const ir::node& item, int axis) const {
  home made{linked_pulls(item)};
  const index_t length = item.extents[axis];
  index_t start = 0;
  for (const ir::value operand : item.operands) {
    for (pull each : homes[operand].pulls) {
      if (each.axis != axis) continue;
      if (item.does.is<ir::roll>()) {
        start = shift_of(given_, dag, item);
        if (start > length / 2) start -= length;
      } else {
        each.parts = even_cuts(length, given_.ranks);
      }
      each.interior = each_changed(each.interior, [&](interval part) { return part + start; });
      made.pulls.push_back(std::move(each));
    }
    start += dag[operand].extents[axis];
  }
  return made;
}

home homed_statement::home_of_sum(const ir::node& item) const {
  const auto* const reducing = item.does.get<ir::reduce>();
  const pull* summed = nullptr;
  for (std::size_t operand = 0; operand < item.operands.size(); ++operand) {
    const pull* const next =
        strongest_pull(item.operands[operand],
                       reducing != nullptr ? reducing->axes : 1U << depth_axis(dag, item, operand));
    if (next != nullptr && (summed == nullptr || next->bytes > summed->bytes)) summed = next;
  }
  home made{linked_pulls(item)};
  if (summed == nullptr) return made;
  const double kept = made.pulls.empty() ? 0 : made.pulls[0].bytes;
  const bool fits =
      reducing != nullptr || (bytes_of(item) <= affordable_bytes && item.extents.rank < max_rank);
  if (fits && kept < summed->bytes && kept <= affordable_bytes) return combined_home(item, *summed);
  if (made.pulls.empty() && item.extents.rank > 0) made.pulls = {even_pull(item, all_axes)};
  return made;
}

home homed_statement::home_of_take(const ir::node& item, int axis) const {
  const ir::node& source = dag[item.operands[0]];
  const pull* const strongest = strongest_pull(item.operands[0], all_axes);
  if (strongest == nullptr || strongest->axis != axis) return {linked_pulls(item)};
  const bool picks_slices = dag[item.operands[1]].extents.rank == 1;
  if (!picks_slices && source.extents.rank > 1) return home_of_lines(item);
  // All of a small source costs less than the slices would, with their indices.
  if (bytes_of(source) * given_.ranks <= bytes_of(item)) return {linked_pulls(item)};
  home made{{}, method::routed, strongest->parts, axis, true};
  if (const pull* const indices = strongest_pull(item.operands[1], all_axes)) {
    made.pulls = {{picks_slices ? axis : indices->axis, indices->parts, bytes_of(item),
                   long_axes(item.extents), indices->interior}};
  } else if (bytes_of(item) >= double(given_.large_bytes)) {
    made.pulls = {even_pull(item, picks_slices ? 1U << axis : all_axes)};
  }
  return made;
}

home homed_statement::home_of_scatter(const ir::node& item, ir::scatter scattering) const {
  const auto [axis, rule] = scattering;
  const pull* terms = strongest_pull(item.operands[0], 1U << axis);
  if (terms == nullptr) terms = strongest_pull(item.operands[1], 1);
  const pull* const start =
      item.operands.size() > 3 ? strongest_pull(item.operands[3], 1U << axis) : nullptr;
  const index_t count = dag[item.operands[1]].extents.size();
  home made{linked_pulls(item)};
  if (!made.pulls.empty() || count == 0) return made;
  if (rule == ir::scatter_rule::append) return {.how = method::gathered};
  const bool is_affordable = bytes_of(item) <= affordable_bytes;
  if (terms == nullptr && start == nullptr && is_affordable) return made;
  const pull shared{axis, terms != nullptr ? terms->parts : even_cuts(count, given_.ranks)};
  if (terms != nullptr && is_affordable && rule != ir::scatter_rule::replace &&
      item.extents.rank < max_rank)
    return combined_home(item, shared);
  made = {{even_pull(item, 1U << axis)}, method::routed, shared.parts, axis, true};
  if (start != nullptr) made.pulls[0].parts = start->parts;
  if (terms == nullptr && bytes_of(dag[item.operands[0]]) <= affordable_bytes)
    made.how = method::filtered;
  return made;
}

// An operation that needs whole lines gets them by a transposition, if it has several.
home homed_statement::home_of_lines(const ir::node& item) const {
  home made{linked_pulls(item)};
  double crossing = 0;
  for (std::size_t operand = 0; operand < item.operands.size(); ++operand) {
    for (const pull& each : homes[item.operands[operand]].pulls) {
      if (links_of(dag, item, operand)[each.axis] < 0) crossing = std::max(crossing, each.bytes);
    }
  }
  if (crossing == 0 || (!made.pulls.empty() && made.pulls[0].bytes > crossing)) return made;
  const axis_set free = free_axes(dag, item) & long_axes(item.extents);
  if (free == 0) return {.how = method::gathered, .is_anchored = true};
  return {.pulls = {even_pull(item, free)},
          .how = item.does.is<ir::solve>() ? method::gathered : method::direct,
          .is_anchored = true};
}

}  // namespace gx::detail::distribution
