// Handing elements to a CUDA-aware MPI. This header is not part of <gx/gx.hpp>, and needs no MPI.
#pragma once

#include <gx/detail/foreign.hpp>
#include <gx/tensor.hpp>

namespace gx {

/// `source.data()`, as the buffer of `source.size()` elements, once gx's work on them is done.
/// Throws argument_error if they are not side by side, or are in memory that CUDA cannot share with
/// another process, as that of gx's pool is.
template <detail::in_memory E>
auto* mpi_data(E&& source) {
  static_assert(std::is_lvalue_reference_v<E> || detail::is_view<E>,
                "a pointer into a temporary tensor would dangle: give the tensor a name");
  detail::ready_for_mpi(detail::access::window_of(source));
  return source.data();
}

}  // namespace gx
