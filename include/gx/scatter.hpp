// scatter_add, with the same bits on every run.
#pragma once

#include <gx/elementwise.hpp>
#include <gx/tensor.hpp>

namespace gx {
namespace detail {

// The slices have the destination's compute type.
void add_at_indices(const window& destination, const window& indices, const window& slices,
                    index_t along);

}  // namespace detail

/// Adds slice i of `source`, which broadcasts, to slice `indices(i)` of the destination. Indices
/// may repeat. One out of range adds nothing, and argument_error is thrown by the next wait.
template <detail::in_memory Destination, expression Indices, detail::expression_or_scalar E>
void scatter_add(Destination&& destination, const Indices& indices, const E& source,
                 axis along = axis(0)) {
  using T = detail::value_t<Destination>;
  static_assert(Indices::rank == 1 &&
                    kind_of(detail::element_dtype<Indices>()) == detail::number_kind::integer,
                "scatter_add needs a vector of integers: reshape the indices, or gx::cast them");
  detail::check_conversion<T, E>();
  // Scalars and other formulas without operands must be computed beside the destination.
  const context_scope scope(context_of(destination));
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): a tensor converts here
  const view<T, detail::rank_of<Destination>> target = destination;
  // Several passes read these.
  const detail::window places = detail::materialized(indices);
  const detail::window terms = detail::materialized(
      cast<detail::compute_t<T>>(detail::as_expression<detail::compute_t<T>>(source)));
  detail::add_at_indices(detail::access::window_of(target), places, terms, along.index);
}

}  // namespace gx
