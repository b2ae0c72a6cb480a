#include "jit/libraries/nccl.hpp"

#include <gx/core/error.hpp>

#include <fmt/format.h>

#include <cstdlib>

#include "core/process/environment.hpp"
#include "jit/libraries/call_by_name.hpp"
#include "jit/toolkit.hpp"

namespace gx::detail::jit {
namespace {

constexpr int nccl_bytes = 1;  // ncclUint8

template <class Result, class... Arguments>
Result from_nccl(const char* name, Arguments... arguments) {
  static void* const library = open_toolkit_library("NCCL", {{12, "libnccl.so.2"}});
  return call_by_name<Result>(library, "NCCL", name, arguments...);
}

void call_nccl(const char* name, auto... arguments) {
  if (const int status = from_nccl<int>(name, arguments...); status != 0) {
    throw device_error(
        fmt::format("{} failed ({})", name, from_nccl<const char*>("ncclGetLastError", nullptr)));
  }
}

// A process that ended at once could take with it what a peer has yet to receive.
void finish_at_exit(std::function<void()> finish) {
  static auto& all = immortal<std::vector<std::function<void()>>>();
  all.push_back(std::move(finish));
  std::atexit([] {
    try {
      all.back()();
    } catch (const device_error& failure) {
      log_line(failure.what());
    }
    all.pop_back();
  });
}

}  // namespace

void nccl_link::load() {
  int version = 0;
  call_nccl("ncclGetVersion", &version);
  constexpr int oldest = 21300;  // for ncclGetLastError
  if (version < oldest) throw device_error("this NCCL is older than 2.13");
}

nccl_link::meeting_place nccl_link::new_meeting_place() {
  meeting_place place{};
  call_nccl("ncclGetUniqueId", &place);
  return place;
}

nccl_link::nccl_link(gpu& device, const meeting_place& place, int rank, int ranks)
    : device_(device), queue_(device.new_stream()) {
  device.run_foreign(*queue_,
                     [&] { call_nccl("ncclCommInitRank", &communicator_, ranks, place, rank); });
  finish_at_exit([link = *this] {
    link.device_.synchronize(*link.queue_);
    call_nccl("ncclCommDestroy", link.communicator_);
  });
}

void nccl_link::exchange(std::span<const device_message> sends,
                         std::span<const device_message> receives,
                         std::span<const device_gather> gathers) const {
  device_.run_foreign(*queue_, [&] {
    call_nccl("ncclGroupStart");
    for (const auto& [peer, memory, bytes] : sends)
      call_nccl("ncclSend", memory, bytes, nccl_bytes, peer, communicator_, queue_->handle);
    for (const auto& [peer, memory, bytes] : receives)
      call_nccl("ncclRecv", memory, bytes, nccl_bytes, peer, communicator_, queue_->handle);
    for (const auto& [own, all, bytes] : gathers)
      call_nccl("ncclAllGather", own, all, bytes, nccl_bytes, communicator_, queue_->handle);
    call_nccl("ncclGroupEnd");
  });
}

}  // namespace gx::detail::jit
