#include "runtime/distributed/exchange.hpp"

#include <cstring>
#include <map>
#include <set>

#include "core/process/counters.hpp"
#include "distribution/plan.hpp"
#include "runtime/memory/storage.hpp"
#include "runtime/recording/term.hpp"

namespace gx::detail {
namespace {

using distribution::every_rank;

// Both ends of a message must decide alike, so only its size counts.
bool is_small(const window& elements) {
  constexpr std::size_t max_bytes = 2048;
  return elements.size_in_bytes() <= max_bytes;
}

bool is_on_host(const window& elements) { return !elements.owner->device().machine().is_gpu(); }

window packed_like(const window& model) {
  return is_packed(model.where) ? model : allocate_beside(model, model.type, model.where.extents);
}

}  // namespace

window_exchange::window_exchange(const rank_group& group, backend& device,
                                 std::span<const window_message> sends,
                                 std::span<const window_message> receives)
    : group_(group), is_on_gpus_(group.gpus && device.ordinal() == group.gpu_ordinal) {
  std::vector<const window*> kept;
  for (const auto& [peer, elements] : sends) {
    if (peer == group.rank()) {
      kept.push_back(&elements);
      continue;
    }
    const window& packed =
        packed_sends_.emplace_back(window_message{peer, packed_like(elements)}).elements;
    if (packed.owner != elements.owner) terms::write(packed, elements);
    counters.bytes_sent.add(index_t(packed.size_in_bytes()) *
                            (peer == every_rank ? group.ranks() - 1 : 1));
  }
  for (const auto& [peer, elements] : receives) {
    if (peer != group.rank()) arrivals_.push_back({elements, packed_like(elements), peer});
  }
  is_on_gpus_ ? start_on_gpus() : start_through_host();
  auto next = kept.begin();
  for (const auto& [peer, elements] : receives) {
    if (peer == group.rank()) terms::write(elements, **next++);
  }
}

// NCCL's messages have no tags, and a GPU would wait for a missing one for ever. So the hosts first
// greet their peers through MPI, which ends the job if those have gone another way.
void window_exchange::start_on_gpus() {
  const stream_pointer& queue = group_.gpus->queue();
  std::vector<jit::device_message> sends, receives;
  std::vector<jit::device_gather> gathers;
  std::set<int> peers;
  for (const auto& [peer, packed] : packed_sends_) {
    if (packed.size_in_bytes() == 0) continue;
    packed.owner->begin_read(queue);
    if (peer == every_rank) {
      gathers.push_back({packed.data(), nullptr, packed.size_in_bytes()});
      peers.insert({(group_.rank() + 1) % group_.ranks(),
                    (group_.rank() + group_.ranks() - 1) % group_.ranks()});
    } else {
      sends.push_back({*peers.insert(peer).first, packed.data(), packed.size_in_bytes()});
    }
  }
  auto gather = gathers.begin();
  for (const arrival& each : arrivals_) {
    if (each.packed.size_in_bytes() == 0) continue;
    each.packed.owner->begin_write(queue);
    if (each.peer == every_rank) {
      gather++->all = each.packed.data();
    } else {
      receives.push_back(
          {*peers.insert(each.peer).first, each.packed.data(), each.packed.size_in_bytes()});
    }
  }
  std::vector<std::byte> greetings(1 + peers.size());
  std::vector<host_message> outgoing, incoming;
  for (const int peer : peers) {
    outgoing.push_back({peer, greetings.data(), 1});
    incoming.push_back({peer, &greetings[outgoing.size()], 1});
  }
  group_.exchange(outgoing, incoming);
  if (!peers.empty()) group_.gpus->exchange(sends, receives, gathers);
}

// There is a buffer for each message that cannot travel in place, and one for each peer's small
// ones.
void window_exchange::start_through_host() {
  struct direction {
    std::vector<host_message> messages;
    std::map<int, std::size_t> bundles;
  } outgoing, incoming;
  const auto make_room = [&](direction& way, arrival& room) {
    const window& packed = room.packed;
    room.buffer = buffers_.size();
    room.is_buffered = is_small(packed) || !is_on_host(packed);
    if (is_small(packed))
      room.buffer = way.bundles.try_emplace(room.peer, room.buffer).first->second;
    if (room.is_buffered) {
      buffers_.resize(std::max(buffers_.size(), room.buffer + 1));
      room.offset = buffers_[room.buffer].size();
      buffers_[room.buffer].resize(room.offset + packed.size_in_bytes());
    }
    if (!is_small(packed))
      way.messages.push_back({room.peer,
                              room.is_buffered ? buffers_[room.buffer].data() : packed.data(),
                              packed.size_in_bytes()});
  };
  for (const auto& [peer, packed] : packed_sends_) {
    if (peer == every_rank) {
      for_every_rank_.resize(for_every_rank_.size() + packed.size_in_bytes());
      read_own(packed, &for_every_rank_.end()[-index_t(packed.size_in_bytes())]);
      continue;
    }
    arrival room{.packed = packed, .peer = peer};
    make_room(outgoing, room);
    if (room.is_buffered) read_own(packed, &buffers_[room.buffer][room.offset]);
  }
  for (arrival& each : arrivals_) {
    if (each.peer != every_rank) make_room(incoming, each);
  }
  for (direction* way : {&outgoing, &incoming}) {
    for (const auto& [peer, buffer] : way->bundles)
      way->messages.push_back({peer, buffers_[buffer].data(), buffers_[buffer].size()});
  }
  group_.link.post(outgoing.messages, incoming.messages);
}

// All that goes to every rank shares one collective.
void window_exchange::gather_through_host() {
  if (std::ranges::count(arrivals_, every_rank, &arrival::peer) == 0) return;
  const std::vector<std::byte> all = group_.all_gather(for_every_rank_);
  std::size_t offset = 0;
  for (arrival& each : arrivals_) {
    if (each.peer != every_rank) continue;
    each.is_buffered = true;
    each.buffer = buffers_.size();
    std::vector<std::byte>& lined = buffers_.emplace_back(each.packed.size_in_bytes());
    const std::size_t bytes = lined.size() / group_.ranks();
    for (int peer = 0; peer < group_.ranks(); ++peer)
      std::memcpy(&lined[peer * bytes], &all[peer * for_every_rank_.size() + offset], bytes);
    offset += bytes;
  }
}

// On GPUs nothing waits here, for each storage orders its next use after the messages.
void window_exchange::finish() {
  if (!is_on_gpus_) {
    group_.link.wait();
    gather_through_host();
  }
  for (const arrival& each : arrivals_) {
    if (each.is_buffered) {
      copy_from_host(each.packed, &buffers_[each.buffer][each.offset],
                     std::size_t(each.packed.where.extents.size()));
    }
    if (each.packed.owner != each.target.owner) terms::write(each.target, each.packed);
  }
}

}  // namespace gx::detail
