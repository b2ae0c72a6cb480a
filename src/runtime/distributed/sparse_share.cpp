#include "runtime/distributed/sparse_share.hpp"

#include "runtime/distributed/split_storage.hpp"
#include "runtime/recording/term.hpp"

namespace gx::detail {
namespace {

using distribution::cuts, distribution::interval, distribution::sparse_split;

cuts scaled(cuts parts, index_t factor) {
  for (interval& part : parts) part = {part.begin * factor, part.end * factor};
  return parts;
}

struct renumbering {
  distribution::ghost_counts counts;
  std::vector<index_t> own_indices, sent;
};

// Each rank's entries name items that `owned` deals out, and each item is `width` slices.
renumbering renumbered(std::span<const index_t> indices, const cuts& entries, const cuts& owned,
                       int rank, index_t width) {
  const auto distinct = [&](int reader, auto is_wanted) {
    std::vector<index_t> found;
    std::ranges::copy_if(indices.subspan(entries[reader].begin, entries[reader].length()),
                         std::back_inserter(found), is_wanted);
    std::ranges::sort(found);
    found.erase(std::unique(found.begin(), found.end()), found.end());
    return found;
  };
  const interval own = owned[rank];
  const auto is_own = [&](index_t index) { return own.contains({index, index + 1}); };
  const std::vector<index_t> ghosts = distinct(rank, std::not_fn(is_own));
  const auto ghosts_before = [&](index_t index) {
    return std::ranges::lower_bound(ghosts, index) - ghosts.begin();
  };
  renumbering made{{scaled(owned, width)}};
  for (int peer = 0; peer < std::ssize(owned); ++peer) {
    const std::vector<index_t> needed =
        peer == rank ? std::vector<index_t>() : distinct(peer, is_own);
    for (const index_t item : needed) {
      for (index_t slice = 0; slice < width; ++slice)
        made.sent.push_back((item - own.begin) * width + slice);
    }
    made.counts.sent.push_back(std::ssize(needed) * width);
    made.counts.received.push_back(
        (ghosts_before(owned[peer].end) - ghosts_before(owned[peer].begin)) * width);
  }
  for (const index_t index : indices.subspan(entries[rank].begin, entries[rank].length()))
    made.own_indices.push_back(is_own(index) ? index - own.begin
                                             : own.length() + ghosts_before(index));
  return made;
}

}  // namespace

bool splits_pattern(const window& model, index_t elements) {
  return partition_for(placement_beside(model).group, dtype::float64, {1, {elements}}).has_value();
}

window allocate_split_offsets(const window& model, dtype index_type, const host_pattern& source,
                              std::span<const index_t> value_order) {
  static std::atomic<std::int64_t> serials = 0;
  const placement where = placement_beside(model);
  const int rank = where.group->rank(), ranks = where.group->ranks();
  const cuts rows = distribution::even_cuts(source.rows / source.block, ranks);
  auto share = std::make_shared<sparse_share>();
  share->serial = ++serials;
  for (const interval& part : rows)
    share->entries.push_back({source.offsets[part.begin], source.offsets[part.end]});

  const renumbering columns =
      renumbered(source.indices, share->entries,
                 distribution::even_cuts(source.columns / source.block, ranks), rank, source.block);
  renumbering values{{share->entries}};
  if (!value_order.empty()) {
    const split_storage* const origin = split_storage::of(model);
    values = renumbered(value_order, share->entries,
                        origin != nullptr && origin->sparse
                            ? origin->sparse->entries
                            : distribution::even_cuts(std::ssize(value_order), ranks),
                        rank, 1);
  }
  share->split = {scaled(rows, source.block), columns.counts, values.counts};

  std::vector<index_t> offsets;
  for (const index_t offset : source.offsets.subspan(rows[rank].begin, rows[rank].length() + 1))
    offsets.push_back(offset - share->entries[rank].begin);
  const sparse_schedule schedule(offsets);
  const auto uploaded = [&](const std::vector<index_t>& list, dtype type) {
    const window wide = allocate_on({where.device, where.queue}, dtype::int64,
                                    packed_layout({1, {std::ssize(list)}}));
    copy_from_host(wide, list.data(), list.size());
    return terms::evaluate(wide, type);
  };
  share->arrays = {uploaded(offsets, index_type),
                   uploaded(columns.own_indices, index_type),
                   uploaded(schedule.tiles, index_type),
                   uploaded(schedule.pieces, index_type),
                   uploaded(values.own_indices, index_type),
                   uploaded(columns.sent, dtype::int64),
                   uploaded(values.sent, dtype::int64)};

  window whole = allocate_spread(where, index_type, {1, {std::ssize(source.offsets)}}, row_major,
                                 {spread_kind::split});
  split_storage::of(whole)->sparse = std::move(share);
  return whole;
}

window allocate_for_entries(const window& offsets, dtype type, index_t entries, index_t each) {
  const shape extents{1, {entries * each}};
  const split_storage* const split = split_storage::of(offsets);
  if (split == nullptr || !split->sparse || entries == 0)
    return allocate_beside(offsets, type, extents);
  return allocate_split(placement_beside(offsets), type,
                        {packed_layout(extents), 0, scaled(split->sparse->entries, each)});
}

}  // namespace gx::detail
