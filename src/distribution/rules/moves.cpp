// Brings each rank the boxes that it wants, from a split array or from a value that is held.
#include <fmt/format.h>

#include <numeric>

#include "distribution/distributor.hpp"

namespace gx::detail::distribution {
namespace {

place run_of(const place& array, interval offsets) {
  return {array.array, array.type, {{1, {offsets.length()}}, {1}, offsets.begin}};
}

// Each element once, with the axes in the order of memory.
index_map distinct_elements(const layout& where) {
  std::vector<int> order(where.extents.rank);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{},
                           [&](int axis) { return std::abs(where.strides[axis]); });
  index_map map;
  for (const int axis : order) {
    if (where.strides[axis] == 0) continue;
    map.sources[axis] = {map.extents.rank, 0, 1};
    map.extents.append(where.extents[axis]);
  }
  return map;
}

}  // namespace

piece distributor::read(const place& whole, const region& wanted) {
  const given_array& array = given_.arrays[whole.array];
  std::optional<place> result;
  if (own(wanted)) result = whole[*own(wanted)];
  if (array.parts.empty()) return local_.read(result);
  int own_round = 0, round = 0;
  for (int reader = 0; reader < given_.ranks; ++reader) {
    if (!wanted[reader]) continue;
    const place needed = whole[*wanted[reader]];
    const interval offsets = offsets_of(needed.where), has = array.parts[reader];
    if (has.contains(offsets)) continue;
    // A halo travels whole, so one that is wider than the margin must be mostly wanted.
    const bool is_dense =
        open_rings_ == 0 && 2 * distinct_elements(needed.where).extents.size() >= offsets.length();
    const index_t reach = std::max(array.margin, is_dense ? has.length() / 2 : 0);
    if (!has.is_empty() && interval{has.begin - reach, has.end + reach}.contains(offsets)) {
      interval& halo = halos_.try_emplace({array.storage, whole.type}, whole.array, array.parts)
                           .first->second.second[reader];
      halo = {std::min(halo.begin, offsets.begin), std::max(halo.end, offsets.end)};
      round = std::max(round, 1);
      if (reader == given_.rank) own_round = 1;
      continue;
    }
    local_.note_exchange(earliest_round_, purpose_of(whole.where.extents, wanted));
    round = earliest_round_ + 1;
    const place copy = fetch_from_array(needed, reader, earliest_round_);
    if (reader == given_.rank) result = copy;
  }
  return {local_.read(result, own_round).value, round};
}

// The result means something only on the reader.
place distributor::fetch_from_array(const place& wanted, int reader, int round) {
  const cuts& parts = given_.arrays[wanted.array].parts;
  const interval offsets = offsets_of(wanted.where);
  const index_map distinct = distinct_elements(wanted.where);
  // Elements without gaps, and windows that overlap, travel as they lie.
  const bool is_one_run = offsets.length() <= distinct.extents.size();
  const place source = is_one_run ? run_of(wanted, offsets)
                                  : place{wanted.array, wanted.type, apply(distinct, wanted.where)};
  const bool reads = reader == given_.rank;
  place copy =
      reads ? local_.new_temporary(wanted.type, packed_layout(source.where.extents)) : place{};
  for (int owner = 0; owner < given_.ranks; ++owner) {
    if (!reads && owner != given_.rank) continue;
    for (const box& each : boxes_within(source.where, parts[owner])) {
      if (owner == given_.rank) local_.send(round, reader, source[each]);
      if (reads) local_.receive(round, owner, copy[each]);
    }
  }
  layout where = wanted.where;
  where.offset = is_one_run ? where.offset - offsets.begin : 0;
  for (int axis = 0; !is_one_run && axis < where.extents.rank; ++axis)
    where.strides[axis] =
        distinct.sources[axis].step * copy.where.strides[distinct.sources[axis].follows];
  copy.where = where;
  return copy;
}

// However many windows of an array a statement reads, its halos travel once.
void distributor::exchange_halos() {
  for (const auto& [storage_and_type, reads] : halos_) {
    const place whole{reads.first, storage_and_type.second};
    const given_array& array = given_.arrays[whole.array];
    const interval has = array.parts[given_.rank], needs = reads.second[given_.rank];
    std::array homes{whole, whole};
    if (!interval{has.begin - array.margin, has.end + array.margin}.contains(needs))
      homes = copies_with_halos(whole, needs);
    local_.note_exchange(0, "halos");
    for (int peer = 0; peer < given_.ranks; ++peer) {
      if (peer == given_.rank) continue;
      const interval sent = reads.second[peer] & has, received = needs & array.parts[peer];
      const place& home = homes[int(peer > given_.rank)];
      if (!sent.is_empty()) local_.send(0, peer, run_of(whole, sent));
      if (!received.is_empty()) local_.receive(0, peer, run_of(home, received + home.where.offset));
    }
  }
}

// For halos that the margins cannot hold. The windows that reach into them are moved to a copy of
// the array's lower or upper end. The offset of each result is that of the array's first element.
std::array<place, 2> distributor::copies_with_halos(const place& whole, interval needs) {
  const given_array& array = given_.arrays[whole.array];
  const interval has = array.parts[given_.rank];
  std::array<interval, 2> ends{{{needs.begin, has.begin}, {has.end, needs.end}}};
  std::vector<place*> windows;
  for (place& each : local_.inputs()) {
    if (each.array >= std::ssize(given_.arrays) ||
        given_.arrays[each.array].storage != array.storage || each.type != whole.type ||
        each.where.extents.size() == 0 || has.contains(offsets_of(each.where)))
      continue;
    const interval offsets = offsets_of(windows.emplace_back(&each)->where);
    if (offsets.begin < has.begin) ends[0].end = std::max(ends[0].end, offsets.end);
    if (offsets.end > has.end) ends[1].begin = std::min(ends[1].begin, offsets.begin);
  }
  const auto copy_of = [&](interval offsets) {
    place copy = local_.new_temporary(whole.type, packed_layout({1, {offsets.length()}}));
    copy.where.offset = -offsets.begin;
    if (const interval own = offsets & has; !own.is_empty()) {
      local_.send(0, given_.rank, run_of(whole, own));
      local_.receive(0, given_.rank, run_of(copy, own + -offsets.begin));
    }
    return copy;
  };
  const bool are_one = ends[0].end > ends[1].begin;
  const place lower = copy_of(are_one ? needs : ends[0]);
  const std::array copies{lower, are_one ? lower : copy_of(ends[1])};
  for (place* each : windows) {
    const place& copy = copies[int(offsets_of(each->where).begin >= has.begin)];
    each->array = copy.array;
    each->where.offset += copy.where.offset;
  }
  return copies;
}

distributor::held distributor::hold(piece source, const region& boxes, dtype type) {
  return {local_.in_memory(local_.cast(type, source)), boxes, type, source.round};
}

piece distributor::fetch(const held& source, const region& wanted, const std::string& purpose) {
  const auto has_it = [&](int rank) {
    return !wanted[rank] || (source.boxes[rank] && source.boxes[rank]->contains(*wanted[rank]));
  };
  const auto within = [](const place& array, const box& holds, const box& part) {
    return place{array.array, array.type, apply(map_of(part, holds), array.where)};
  };
  if (contains(source.boxes, wanted))
    return local_.slice({local_.read(source.own).value, source.round}, source.boxes, wanted);
  const int round = std::max(source.round, earliest_round_);
  local_.note_exchange(
      round, purpose.empty() ? purpose_of(hull_of(source.boxes).extents, wanted) : purpose);
  std::optional<place> result;
  if (own(wanted)) {
    result = has_it(given_.rank)
                 ? within(*source.own, *own(source.boxes), *own(wanted))
                 : local_.new_temporary(source.type, packed_layout(own_extents(wanted)));
  }
  for (int peer = 0; peer < given_.ranks; ++peer) {
    if (own(source.boxes) && !has_it(peer)) {
      if (const std::optional<box> sent = intersection(*own(source.boxes), *wanted[peer]))
        local_.send(round, peer, within(*source.own, *own(source.boxes), *sent));
    }
    if (source.boxes[peer] && !has_it(given_.rank)) {
      if (const std::optional<box> received = intersection(*source.boxes[peer], *own(wanted)))
        local_.receive(round, peer, within(*result, *own(wanted), *received));
    }
  }
  return {local_.read(result).value, round + 1};
}

std::string distributor::purpose_of(const shape& extents, const region& wanted) const {
  const bool is_whole =
      std::ranges::any_of(wanted, [&](const auto& each) { return each == box{extents}; });
  if (is_whole && gathering_ != nullptr) {
    return gathering_->does.visit([&](const auto& kind) {
      return fmt::format("gather of {} for {}, which needs all of it", to_string(extents),
                         kind.name);
    });
  }
  return fmt::format("{} of {}",
                     is_whole          ? "broadcast"
                     : open_rings_ > 0 ? "ring"
                                       : "redistribution",
                     extents.rank > 0 ? to_string(extents) : "one element");
}

piece distributor::lined_up(piece source, dtype type, const shape& extents, int axis,
                            const cuts& shares, const region& wanted) {
  const std::vector<index_t> positions = positions_of(shares);
  region boxes(given_.ranks);
  for (int rank = 0; rank < given_.ranks; ++rank) {
    if (!shares[rank].is_empty())
      boxes[rank] = box{extents}.with(axis, {positions[rank], positions[rank] + 1});
  }
  const held partials = hold(local_.reshape(source, extents), boxes, type);
  layout lined = packed_layout(extents);
  lined.extents[axis] = given_.ranks;
  lined.strides[axis] = extents.size();
  if (count_filled(shares) < given_.ranks || !std::ranges::is_sorted(positions) ||
      wanted != everywhere(lined.extents, given_.ranks))
    return fetch(partials, wanted, "partial results");
  const int round = std::max(partials.round, earliest_round_);
  const place all = local_.new_temporary(type, lined);
  local_.note_exchange(round, "partial results");
  local_.send(round, every_rank, *partials.own);
  local_.receive(round, every_rank, run_of(all, {0, lined.extents.size()}));
  return local_.read(all, round + 1);
}

}  // namespace gx::detail::distribution
