// Messages of strided elements between ranks: through NCCL if they lie on the group's GPUs, and
// otherwise through MPI and the host's memory.
#pragma once

#include "runtime/distributed/rank_group.hpp"

namespace gx::detail {

struct window_message {
  int peer;
  window elements;
};

class window_exchange {
 public:
  window_exchange(const rank_group& group, backend& device, std::span<const window_message> sends,
                  std::span<const window_message> receives);
  void finish();

 private:
  struct arrival {
    window target, packed;
    int peer = 0;
    std::size_t buffer = 0, offset = 0;  // if it comes through one
    bool is_buffered = false;
  };

  void start_on_gpus();
  void start_through_host();
  void gather_through_host();

  const rank_group& group_;
  bool is_on_gpus_;
  std::vector<window_message> packed_sends_;
  std::vector<arrival> arrivals_;
  std::vector<std::vector<std::byte>> buffers_;
  std::vector<std::byte> for_every_rank_;
};

}  // namespace gx::detail
