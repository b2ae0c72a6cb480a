#include "runtime/distributed/rank_group.hpp"

#include <fmt/format.h>

#include "runtime/memory/storage.hpp"

namespace gx::detail {
namespace {

thread_local bool works_on_own_parts = false;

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

}  // namespace gx::detail
