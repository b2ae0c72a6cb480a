#include "distribution/distributor.hpp"

namespace gx::detail::distribution {
namespace {

bool takes_all_of(const region& boxes, const shape& extents, int axis) {
  return std::ranges::all_of(
      boxes, [&](const auto& each) { return !each || each->extents[axis] == extents[axis]; });
}

bool is_cut_at(const region& boxes, const pull& along) {
  return std::ranges::equal(boxes, along.parts, [&](const std::optional<box>& each, interval part) {
    return each ? each->along(along.axis) == part : part.is_empty();
  });
}

}  // namespace

distributor::distributor(const problem& given)
    : given_(given), source_(given), local_(given), computed_(source_.homes.size()) {}

plan distributor::run() && {
  for (ir::value id = 0; id < std::ssize(source_.homes); ++id) {
    if (source_.homes[id].is_landmark) part(id, source_.region_at_home(id));
  }
  for (std::size_t number = 0; number < source_.dag.stores.size(); ++number) store(number);
  exchange_halos();
  return std::move(local_).finish();
}

// Each rank computes the elements that it has. Those of a reshaped view may be several boxes.
void distributor::store(std::size_t number) {
  const std::span inputs(given_.arrays.data(), given_.source.inputs.size());
  const given_array& array = given_.arrays[inputs.size() + number];
  const ir::value value = source_.dag.stores[number].source;
  if (array.where.extents.size() == 0) return;
  std::vector<region> regions;
  if (array.parts.empty()) regions.push_back(everywhere(array.where.extents, given_.ranks));
  for (std::size_t rank = 0; rank < array.parts.size(); ++rank) {
    const std::vector<box> boxes = boxes_within(array.where, array.parts[rank]);
    regions.resize(std::max(regions.size(), boxes.size()), region(given_.ranks));
    for (std::size_t i = 0; i < boxes.size(); ++i) regions[i][rank] = boxes[i];
  }
  if (regions.size() == 1 && !array.parts.empty() &&
      std::ranges::count(inputs, array.storage, &given_array::storage) == 0)
    regions = interior_and_edges(value, regions[0]);
  const place whole{int(inputs.size() + number), array.type, array.where};
  for (const region& wanted : regions) {
    const piece result = part(value, wanted);
    if (own(wanted)) local_.store(result, whole[*own(wanted)]);
  }
}

// The interior needs no message, so it is computed while the halos travel.
std::vector<region> distributor::interior_and_edges(ir::value id, const region& wanted) const {
  constexpr index_t min_large_tensors = 16;  // for a share to repay the further launches
  const std::vector<pull>& pulls = source_.homes[id].pulls;
  // A reduction of the same values would no longer share their pass.
  if (pulls.empty() || has_costly_nodes_ ||
      bytes_of(source_[id]) < double(min_large_tensors * given_.large_bytes * given_.ranks))
    return {wanted};
  const int axis = pulls[0].axis;
  cuts before, interior, after;
  for (std::size_t rank = 0; rank < wanted.size(); ++rank) {
    const interval whole = wanted[rank] ? wanted[rank]->along(axis) : interval{};
    interval inner = whole;
    for (const pull& each : pulls)
      inner = inner & (each.axis == axis ? each.interior[rank] : interval{});
    if (2 * inner.length() < whole.length()) return {wanted};
    before.push_back({whole.begin, inner.begin});
    interior.push_back(inner);
    after.push_back({inner.end, whole.end});
  }
  return {narrowed(wanted, axis, interior), narrowed(wanted, axis, before),
          narrowed(wanted, axis, after)};
}

piece distributor::part(ir::value id, const region& wanted) {
  const ir::node& item = source_[id];
  if (is_nowhere(wanted)) return {};
  if (item.extents.size() == 0) {
    if (!own(wanted)) return {};
    const layout nothing = packed_layout(own_extents(wanted));
    return local_.read(local_.new_temporary(item.type, nothing));
  }
  return is_worth_moving(id, wanted) ? moved_from_home(id, wanted) : computed(id, wanted);
}

bool distributor::is_worth_moving(ir::value id, const region& wanted) const {
  const ir::node& item = source_[id];
  const home& where = source_.homes[id];
  if (item.operands.empty() || (where.pulls.empty() && !where.is_anchored)) return false;
  const region at_home = source_.region_at_home(id);
  if (wanted == at_home) return false;
  if (where.is_anchored) return true;
  if (is_costly(item)) {
    // It is computed elsewhere only if no rank repeats another's work, or an exchange within it.
    for (int axis = 0; axis < item.extents.rank; ++axis) {
      if (!takes_all_of(wanted, item.extents, axis) &&
          source_.strongest_pull(id, 1U << axis) == nullptr)
        return true;
    }
    return std::ranges::none_of(where.pulls,
                                [&](const pull& each) { return is_cut_at(wanted, each); });
  }
  const pull value{where.pulls[0].axis, where.pulls[0].parts, bytes_of(item), ~0U};
  const double moving = traffic({&value, 1}, item.extents, wanted);
  // Near its home it needs only halos, which cost less than the pass that would store it.
  if (2 * moving <= bytes_of(item) / given_.ranks &&
      !takes_all_of(wanted, item.extents, value.axis))
    return false;
  constexpr double margin = 1.125;
  return traffic(where.pulls, item.extents, at_home) + moving <
         traffic(where.pulls, item.extents, wanted) / margin;
}

piece distributor::moved_from_home(ir::value id, const region& wanted) {
  region at_home = source_.region_at_home(id);
  const box hull = hull_of(wanted);
  if (!source_.homes[id].is_anchored && 2 * hull.extents.size() <= source_[id].extents.size())
    at_home = changed(at_home, [&](const box& each) { return intersection(each, hull); });
  if (contains(at_home, wanted)) return local_.slice(computed(id, at_home), at_home, wanted);
  auto [found, end] = held_.equal_range(id);
  while (found != end && !hull_of(found->second.boxes).contains(hull)) ++found;
  if (found == end)
    found = held_.emplace(id, hold(computed(id, at_home), at_home, source_[id].type));
  return fetch(found->second, wanted);
}

piece distributor::computed(ir::value id, const region& wanted) {
  const bool is_at_home = wanted == source_.region_at_home(id);
  if (const auto found = computed_at_home_.find(id); is_at_home && found != computed_at_home_.end())
    return found->second;
  for (const auto& [earlier, found] : computed_[id]) {
    if (earlier == wanted) return found;
  }
  const home& where = source_.homes[id];
  const ir::node* const outer = gathering_;
  if (where.how == method::gathered) gathering_ = &source_[id];
  const piece result = by_rule(id, wanted);
  gathering_ = outer;
  if (is_at_home && (is_costly(source_[id]) || where.is_anchored))
    return computed_at_home_[id] = result;
  to_forget_.push_back(id);
  return computed_[id].emplace_back(wanted, result).second;
}

piece distributor::by_rule(ir::value id, const region& wanted) {
  const ir::node& item = source_[id];
  const method how = source_.homes[id].how;
  return item.does.visit(
      [&](ir::input leaf) { return read(source_.inputs[leaf.array], wanted); },
      [&](one_of<ir::scalar, ir::constant, ir::iota> auto /*leaf*/) {
        return local_.slice(local_.add(item), everywhere(item.extents, given_.ranks), wanted);
      },
      [&](ir::view viewing) { return view(item, source_.dag.maps[viewing.map], wanted); },
      [&](ir::reshape /*reshaping*/) { return reshape(item, wanted); },
      [&](ir::roll rolling) {
        return takes_all_of(wanted, item.extents, rolling.axis) ? linked(id, wanted)
                                                                : roll(id, rolling.axis, wanted);
      },
      [&](ir::concat joining) { return concat(item, joining.axis, wanted); },
      [&](ir::reduce /*reducing*/) { return reduce(id, wanted); },
      [&](ir::product /*multiplying*/) { return product(id, wanted); },
      [&](ir::scan /*scanning*/) {
        return how == method::combined ? scan(id, wanted) : linked(id, wanted);
      },
      [&](ir::take /*taking*/) {
        return how == method::routed ? take(id, wanted) : linked(id, wanted);
      },
      [&](ir::scatter /*scattering*/) {
        if (how == method::filtered) return filtered_scatter(item, wanted);
        return how == method::routed || how == method::combined ? scatter(id, wanted)
                                                                : linked(id, wanted);
      },
      [&](ir::sparse_product /*multiplying*/) {
        return how == method::routed ? sparse_product(item, wanted) : linked(id, wanted);
      },
      [&](one_of<ir::elementwise, ir::call, ir::structured, ir::solve, ir::eliminate, ir::best,
                 ir::fourier, ir::sort, ir::result> auto /*whole_lines*/) {
        return linked(id, wanted);
      });
}

region distributor::operand_region(const ir::node& item, std::size_t operand,
                                   const region& wanted) const {
  const axis_links links = links_of(source_.dag, item, operand);
  return changed(wanted, [&](const box& result) {
    box needed{source_[item.operands[operand]].extents};
    for (int axis = 0; axis < needed.extents.rank; ++axis) {
      if (links[axis] >= 0) needed = needed.with(axis, result.along(links[axis]));
    }
    return needed;
  });
}

// The same operation on parts of its operands. Without free axes, that is all of them.
piece distributor::linked(ir::value id, const region& wanted) {
  ir::node item = source_[id];
  const axis_set free = free_axes(source_.dag, item);
  const region lines = changed(wanted, [&](box result) {
    for (int axis = 0; axis < item.extents.rank; ++axis) {
      if (!detail::contains(free, axis)) result = result.with(axis, {0, item.extents[axis]});
    }
    return result;
  });
  if (lines != wanted) return local_.slice(computed(id, lines), lines, wanted);
  std::vector<piece> operands;
  for (const ir::value operand : item.operands) {
    const region needed = operand_region(item, operands.size(), wanted);
    operands.push_back(item.does.is<ir::result>() ? computed(operand, needed)
                                                  : part(operand, needed));
  }
  item.extents = own_extents(wanted);
  return local_.add(source_.dag, item, operands);
}

const pull* distributor::pull_to_ring(ir::value id, const region& wanted, axis_set axes) const {
  const shape& extents = source_[id].extents;
  const pull* const strongest = source_.strongest_pull(id, axes);
  if (strongest == nullptr || count_filled(strongest->parts) < 2 ||
      !takes_all_of(wanted, extents, strongest->axis))
    return nullptr;
  return traffic({strongest, 1}, extents, wanted) > source_.affordable_bytes ? strongest : nullptr;
}

void distributor::ring(const cuts& parts, const std::function<int(const cuts&)>& step) {
  // Two panels are in memory at a time, so long parts go in several.
  constexpr index_t min_length = 256, max_panels = 4;
  const index_t longest = std::ranges::max(parts, {}, &interval::length).length();
  const auto count = int(std::clamp<index_t>(longest / min_length, 1, max_panels));
  const int outer_round = earliest_round_;
  const std::size_t remembered = to_forget_.size();
  ++open_rings_;
  for (int turn = 0; turn < given_.ranks; ++turn) {
    for (int number = 0; number < (turn == 0 ? 1 : count); ++number) {
      cuts panels;
      for (int rank = 0; rank < given_.ranks; ++rank) {
        const interval whole = parts[(rank + turn) % given_.ranks];
        panels.push_back(turn == 0 ? whole
                                   : even_cuts(whole.length(), count)[number] + whole.begin);
      }
      earliest_round_ = std::max(earliest_round_, step(panels));
    }
  }
  --open_rings_;
  earliest_round_ = outer_round;
  // Another ring fetches its panels afresh, for otherwise they would all have to stay.
  for (; to_forget_.size() > remembered; to_forget_.pop_back())
    computed_[to_forget_.back()].pop_back();
}

plan distribute(const problem& given) { return distributor(given).run(); }

}  // namespace gx::detail::distribution
