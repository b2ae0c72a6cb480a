#include "runtime/distributed/rank_group.hpp"

#include <fmt/format.h>

#include <cstring>
#include <map>

#include "core/counters.hpp"
#include "distribution/plan.hpp"
#include "runtime/memory/storage.hpp"
#include "runtime/recording/term.hpp"

namespace gx::detail {
namespace {

thread_local bool works_on_own_parts = false;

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

own_work::own_work() : was_in_progress_(std::exchange(works_on_own_parts, true)) {}
own_work::~own_work() { works_on_own_parts = was_in_progress_; }
bool own_work::is_in_progress() { return works_on_own_parts; }

void rank_group::exchange(std::span<const host_message> sends,
                          std::span<const host_message> receives) const {
  link.post(sends, receives);
  link.wait();
}

// By Bruck's method, in which each exchange doubles what a rank has. MPI's own collectives have no
// tags, so they could not tell ranks that have gone different ways.
std::vector<std::byte> rank_group::all_gather(std::span<const std::byte> own) const {
  std::vector<std::byte> all(own.begin(), own.end());
  all.resize(own.size() * ranks());
  for (int known = 1; known < ranks(); known *= 2) {
    const std::size_t bytes = std::min(known, ranks() - known) * own.size();
    exchange(std::array{host_message{(rank() + ranks() - known) % ranks(), all.data(), bytes}},
             std::array{
                 host_message{(rank() + known) % ranks(), all.data() + known * own.size(), bytes}});
  }
  std::rotate(all.begin(), all.end() - rank() * std::ssize(own), all.end());
  return all;
}

std::vector<std::string> rank_group::from_every_rank(const std::string& own) const {
  std::vector<std::size_t> lengths(ranks());
  const std::array own_length{own.size()};
  std::ranges::copy(all_gather(std::as_bytes(std::span(own_length))),
                    std::as_writable_bytes(std::span(lengths)).begin());
  std::string padded = own;
  padded.resize(std::ranges::max(lengths));
  std::vector<std::string> texts(ranks());
  if (padded.empty()) return texts;
  const std::vector<std::byte> all = all_gather(std::as_bytes(std::span(padded)));
  for (int peer = 0; peer < ranks(); ++peer)
    texts[peer].assign(reinterpret_cast<const char*>(&all[peer * padded.size()]), lengths[peer]);
  return texts;
}

std::string rank_group::first_failure_of(const std::function<void()>& work) const {
  std::string own;
  try {
    work();
  } catch (const std::exception& failure) {
    own = fmt::format("on rank {} of {}, {}", rank(), ranks(), failure.what());
  }
  for (std::string& failure : from_every_rank(own)) {
    if (!failure.empty()) return std::move(failure);
  }
  return {};
}

void read_own(const window& source, void* host) {
  const placement where = placement_for(&source.owner->device());
  source.owner->begin_read(where.queue);
  where.device->copy(host, source.data(), source.size_in_bytes(), *where.queue);
}

window_exchange::window_exchange(const rank_group& group, std::span<const window_message> sends,
                                 std::span<const window_message> receives)
    : group_(group) {
  // A buffer for each message that cannot travel in place, and one for each peer's small ones.
  struct direction {
    std::vector<host_message> messages;
    std::map<int, std::size_t> bundles;
  } outgoing, incoming;
  const auto make_room = [&](direction& way, int peer, const window& packed) {
    arrival room{.packed = packed,
                 .buffer = buffers_.size(),
                 .is_buffered = is_small(packed) || !is_on_host(packed)};
    if (is_small(packed)) room.buffer = way.bundles.try_emplace(peer, room.buffer).first->second;
    if (room.is_buffered) {
      buffers_.resize(std::max(buffers_.size(), room.buffer + 1));
      room.offset = buffers_[room.buffer].size();
      buffers_[room.buffer].resize(room.offset + packed.size_in_bytes());
    }
    if (!is_small(packed))
      way.messages.push_back({peer, room.is_buffered ? buffers_[room.buffer].data() : packed.data(),
                              packed.size_in_bytes()});
    return room;
  };
  std::vector<const window*> kept;
  for (const auto& [peer, elements] : sends) {
    if (peer == group.rank()) {
      kept.push_back(&elements);
      continue;
    }
    const window& packed = packed_sends_.emplace_back(packed_like(elements));
    if (packed.owner != elements.owner) terms::write(packed, elements);
    if (peer == distribution::every_rank) {
      for_every_rank_.resize(for_every_rank_.size() + packed.size_in_bytes());
      read_own(packed, &for_every_rank_.end()[-index_t(packed.size_in_bytes())]);
      continue;
    }
    if (const arrival room = make_room(outgoing, peer, packed); room.is_buffered)
      read_own(packed, &buffers_[room.buffer][room.offset]);
    counters.bytes_sent.add(std::int64_t(packed.size_in_bytes()));
  }
  for (const auto& [peer, elements] : receives) {
    if (peer == distribution::every_rank) {
      from_every_rank_.push_back(elements);
    } else if (peer != group.rank()) {
      arrivals_.emplace_back(make_room(incoming, peer, packed_like(elements))).target = elements;
    }
  }
  for (direction* way : {&outgoing, &incoming}) {
    for (const auto& [peer, buffer] : way->bundles)
      way->messages.push_back({peer, buffers_[buffer].data(), buffers_[buffer].size()});
  }
  group.link.post(outgoing.messages, incoming.messages);
  auto next = kept.begin();
  for (const auto& [peer, elements] : receives) {
    if (peer == group.rank()) terms::write(elements, **next++);
  }
}

void window_exchange::finish() {
  group_.link.wait();
  for (const arrival& each : arrivals_) {
    if (each.is_buffered) {
      copy_from_host(each.packed, &buffers_[each.buffer][each.offset],
                     std::size_t(each.packed.where.extents.size()));
    }
    if (each.packed.owner != each.target.owner) terms::write(each.target, each.packed);
  }
  if (from_every_rank_.empty()) return;
  const std::vector<std::byte> all = group_.all_gather(for_every_rank_);
  counters.bytes_sent.add(std::ssize(all) - std::ssize(for_every_rank_));
  std::size_t offset = 0;
  for (const window& target : from_every_rank_) {
    std::vector<std::byte> lined(target.size_in_bytes());
    const std::size_t each = lined.size() / group_.ranks();
    for (int peer = 0; peer < group_.ranks(); ++peer)
      std::memcpy(&lined[peer * each], &all[peer * for_every_rank_.size() + offset], each);
    copy_from_host(target, lined.data(), std::size_t(target.where.extents.size()));
    offset += each;
  }
}

}  // namespace gx::detail
