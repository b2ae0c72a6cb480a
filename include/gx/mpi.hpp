// The same formulas on many ranks. This header is not part of <gx/gx.hpp>: link gx::mpi for it.
#pragma once

#include <gx/distribution.hpp>
#include <gx/gx.hpp>

#include <mpi.h>

namespace gx {

/// A context whose large tensors are split among the ranks, which must all run the same statements.
/// Each rank takes one GPU of its node, or else the host. Every rank must call this.
inline context distributed(MPI_Comm ranks) {
  const int handle = MPI_Comm_c2f(ranks);
  return detail::distributed_context(&handle, nullptr);
}

/// The same on the device and the stream that this rank names.
inline context distributed(MPI_Comm ranks, const context& device) {
  const int handle = MPI_Comm_c2f(ranks);
  return detail::distributed_context(&handle, &device);
}

}  // namespace gx
