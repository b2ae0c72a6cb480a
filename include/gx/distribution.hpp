// How a tensor lies among ranks. This header is not part of <gx/gx.hpp>, and needs no MPI.
#pragma once

#include <gx/detail/foreign.hpp>
#include <gx/tensor.hpp>

namespace gx {

/// The indices from `begin` up to, but not including, `end`.
struct index_range {
  index_t begin = 0, end = 0;
};

namespace detail {
// The communicator is Fortran's handle, and null is the world. Without a device, gx picks one.
context distributed_context(const int* communicator, const context* device);
window own_part(const window& elements);
index_range own_range(const window& elements);
}  // namespace detail

/// For a tensor's constructor: each rank holds some of the indices along this axis.
constexpr detail::spread split(std::integral auto axis) {
  return {detail::spread_kind::split, static_cast<index_t>(axis)};
}
constexpr detail::spread split(axis along) { return split(along.index); }
/// For a tensor's constructor: each rank holds all of it.
inline constexpr detail::spread replicated{detail::spread_kind::whole};

/// This rank's part of a tensor or a view. Statements on such parts involve no other rank.
template <detail::in_memory E>
auto local(E&& source) {
  using part = view<std::remove_pointer_t<decltype(source.data())>, detail::rank_of<E>>;
  return detail::access::make<part>(detail::own_part(detail::access::window_of(source)));
}

/// The indices that gx::local has along the split axis, or all those of axis 0 if there is none.
template <detail::in_memory E>
index_range local_range(const E& source) {
  static_assert(E::rank > 0, "a scalar has no indices");
  return detail::own_range(detail::access::window_of(source));
}

/// `source.data()`, as the buffer of `source.size()` elements, once gx's work on them is done.
/// Throws argument_error if they are not side by side, or are in memory that CUDA cannot share with
/// another process, as that of gx's pool is.
template <detail::in_memory E>
auto* mpi_data(E&& source) {
  static_assert(std::is_lvalue_reference_v<E> || detail::is_view<E>,
                "a pointer into a temporary tensor would dangle: give the tensor a name");
  auto* const first = source.data();
  detail::ready_for_mpi(detail::access::window_of(source));
  return first;
}

}  // namespace gx
