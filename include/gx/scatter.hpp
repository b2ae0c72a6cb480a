// scatter_add, which gives the same bits on every run unless it is told not to care.
#pragma once

#include <gx/blas/parameters.hpp>
#include <gx/elementwise.hpp>
#include <gx/tensor.hpp>

namespace gx {

/// Lets scatter_add use atomics, which gives up the same bits on every run.
inline constexpr struct any_order_t {
} any_order;

namespace detail {

void add_at_indices(const window& destination, const blas_argument& indices,
                    const blas_argument& source, index_t along, bool in_any_order);

template <class Destination, class Indices, class E>
void scatter_terms(Destination& destination, const Indices& indices, const E& source, axis along,
                   bool in_any_order) {
  using T = value_t<Destination>;
  static_assert(Indices::rank == 1 && kind_of(element_dtype<Indices>()) == number_kind::integer,
                "scatter_add needs a vector of integers: reshape the indices, or gx::cast them");
  check_conversion<T, E>();
  // Scalars and other formulas without operands must be computed beside the destination.
  const context_scope scope(context_of(destination));
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): a tensor converts here
  const view<T, rank_of<Destination>> target = destination;
  const auto add = [&](const auto& terms) {
    add_at_indices(access::window_of(target), blas_argument(indices), blas_argument(terms),
                   along.index, in_any_order);
  };
  if constexpr (expression<E>) {
    add(source);
  } else {
    add(as_expression<compute_t<T>>(source));
  }
}

}  // namespace detail

/// Adds slice i of `source`, which broadcasts, to slice `indices(i)` of the destination. Indices
/// may repeat. One out of range adds nothing, and argument_error is thrown by the next wait.
template <detail::in_memory Destination, expression Indices, detail::expression_or_scalar E>
void scatter_add(Destination&& destination, const Indices& indices, const E& source,
                 axis along = axis(0)) {
  detail::scatter_terms(destination, indices, source, along, false);
}

template <detail::in_memory Destination, expression Indices, detail::expression_or_scalar E>
void scatter_add(Destination&& destination, const Indices& indices, const E& source, axis along,
                 any_order_t /*order*/) {
  detail::scatter_terms(destination, indices, source, along, true);
}

}  // namespace gx
