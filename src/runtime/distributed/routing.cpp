// Takes and scatters between ranks. The host sorts the indices by the rank that they name, and the
// ranks tell each other how many there are, so each slice travels once.
#include <numeric>

#include "core/process/counters.hpp"
#include "runtime/distributed/exchange.hpp"
#include "runtime/distributed/shared_statement.hpp"
#include "runtime/recording/term.hpp"

namespace gx::detail {
namespace {

using distribution::box, distribution::cuts, distribution::interval;
using terms::term;

cuts runs_of(const std::vector<index_t>& counts) {
  cuts runs;
  index_t end = 0;
  for (const index_t count : counts) runs.push_back({std::exchange(end, end + count), end});
  return runs;
}

struct requests {
  std::vector<index_t> order;  // this rank's indices by their owners, as their places in its list
  cuts outgoing, incoming;     // in that order, and among those that have come
  std::vector<index_t> asked;  // of this rank, counted from its first slice
};

// A take reads slice 0 for a bad index, and a scatter drops its term.
requests exchange_indices(const rank_group& group, const distribution::routing& work,
                          std::vector<index_t> indices, math::index_fault* fault) {
  std::map<index_t, int> owner_by_end;
  for (int rank = 0; rank < group.ranks(); ++rank) {
    if (!work.parts[rank].is_empty()) owner_by_end[work.parts[rank].end] = rank;
  }
  const index_t extent = owner_by_end.rbegin()->first;
  std::vector<int> owners(indices.size(), -1);
  std::vector<index_t> sent(group.ranks()), received(group.ranks());
  for (std::size_t i = 0; i < indices.size(); ++i) {
    const index_t checked =
        math::checked_index(indices[i], extent, std::bit_cast<std::int64_t>(fault));
    if (std::exchange(indices[i], checked) != checked && work.rule) continue;
    ++sent[owners[i] = owner_by_end.upper_bound(checked)->second];
  }
  const auto exchange = [&](std::vector<index_t>& from, const cuts& outgoing,
                            std::vector<index_t>& to, const cuts& incoming) {
    std::vector<host_message> sends, receives;
    for (int peer = 0; peer < group.ranks(); ++peer) {
      sends.push_back(
          {peer, from.data() + outgoing[peer].begin, outgoing[peer].length() * sizeof(index_t)});
      receives.push_back(
          {peer, to.data() + incoming[peer].begin, incoming[peer].length() * sizeof(index_t)});
      if (peer != group.rank()) counters.bytes_sent.add(std::int64_t(sends.back().bytes));
    }
    group.exchange(sends, receives);
  };
  const cuts one_each = distribution::even_cuts(group.ranks(), group.ranks());
  exchange(sent, one_each, received, one_each);

  requests found{{}, runs_of(sent), runs_of(received)};
  found.order.resize(found.outgoing.back().end);
  found.asked.resize(found.incoming.back().end);
  std::vector<index_t> sorted(found.order.size());
  cuts unfilled = found.outgoing;
  for (std::size_t i = 0; i < indices.size(); ++i) {
    if (owners[i] < 0) continue;
    const index_t place = unfilled[owners[i]].begin++;
    found.order[place] = index_t(i);
    sorted[place] = indices[i] - work.parts[owners[i]].begin;
  }
  exchange(sorted, found.outgoing, found.asked, found.incoming);
  return found;
}

window uploaded(const window& model, const std::vector<index_t>& list) {
  window result = allocate_beside(model, dtype::int64, {1, {std::ssize(list)}});
  copy_from_host(result, list.data(), list.size());
  return result;
}

std::vector<window_message> messages_of(const window& slices, const cuts& runs) {
  std::vector<window_message> messages;
  const box whole{slices.where.extents};
  for (int peer = 0; peer < std::ssize(runs); ++peer) {
    if (!runs[peer].is_empty())
      messages.push_back({peer, slices.mapped(map_of(whole.with(0, runs[peer]), whole))});
  }
  return messages;
}

}  // namespace

void route(const rank_group& group, backend& device, const distribution::routing& work,
           const window& indexed, const window& indices, const window& slices,
           math::index_fault* fault) {
  std::vector<index_t> list(work.indices ? indices.where.extents.size() : 0);
  if (work.indices) read_own(is_packed(indices.where) ? indices : clone(indices), list.data());
  const requests found = exchange_indices(group, work, std::move(list), fault);

  const auto by_slices = [&](const window& array) {
    return array.mapped(move_map(array.where.extents, work.axis, 0));
  };
  // Sends the listed slices of one array, and returns those that are sent for the other.
  const auto traded = [&](const window& source, const std::vector<index_t>& picked,
                          const cuts& outgoing, const window& target, const cuts& incoming) {
    window sent, received;
    if (!picked.empty())
      sent = terms::evaluate(terms::take(by_slices(source), uploaded(source, picked)), work.type);
    if (const index_t count = incoming.back().end; count > 0)
      received = allocate_beside(
          target, work.type,
          box{move_map(work.slice, work.axis, 0).extents}.with(0, {0, count}).extents);
    window_exchange(group, device, messages_of(sent, outgoing), messages_of(received, incoming))
        .finish();
    return received;
  };
  if (work.rule) {
    const window received = traded(slices, found.order, found.outgoing, indexed, found.incoming);
    if (found.asked.empty()) return;
    const term arrived = received.mapped(move_map(received.where.extents, 0, work.axis));
    return write(indexed,
                 scatter(arrived, uploaded(indexed, found.asked), work.axis, indexed, *work.rule));
  }
  const window received = traded(indexed, found.asked, found.incoming, slices, found.outgoing);
  if (found.order.empty()) return;
  std::vector<index_t> places(found.order.size());
  for (std::size_t i = 0; i < places.size(); ++i) places[found.order[i]] = index_t(i);
  write(by_slices(slices), terms::take(received, uploaded(slices, places)));
}

}  // namespace gx::detail
