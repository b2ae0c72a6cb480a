// What gx asks of MPI. It is all in libgx_mpi, so that libgx loads where MPI is not installed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

namespace gx::detail {

struct host_message {
  int peer = 0;
  void* memory = nullptr;
  std::size_t bytes = 0;
};

// The ranks of one communicator. It lasts until MPI ends.
class transport {
 public:
  virtual ~transport() = default;

  int rank = 0, ranks = 1;
  int rank_on_node = 0, ranks_on_node = 1;

  // Ranks that have not noted the same work match no message, and end the job instead of waiting.
  virtual void note_work(std::uint64_t fingerprint) = 0;
  // Every rank posts every exchange, one at a time. Messages between two ranks match in their
  // order.
  virtual void post(std::span<const host_message> sends,
                    std::span<const host_message> receives) = 0;
  virtual void wait() = 0;
  // Prints the cause with this rank's number.
  [[noreturn]] virtual void end_job(const std::string& cause) = 0;
};

struct transport_request {
  const int* communicator =
      nullptr;  // Fortran's handle. Null starts MPI if need be, for the world.
  double timeout_seconds = 0;
};

// Null if MPI is not running.
extern "C" transport* gx_open_transport(const transport_request& request);

}  // namespace gx::detail
