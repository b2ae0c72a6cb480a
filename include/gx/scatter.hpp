// Statements that write at indices. They give the same bits on every run unless told not to care.
#pragma once

#include <gx/indexing.hpp>

namespace gx {

/// Lets scatter_add use atomics, which gives up the same bits on every run.
inline constexpr struct any_order_t {
} any_order;

namespace detail {
namespace vocabulary {

enum class update : std::uint8_t { add, add_in_any_order, maximum, minimum, put };

void scatter(update how, const window& destination, operand indices, operand source, index_t along);

}  // namespace vocabulary

template <vocabulary::update How, class Destination, class Indices, class E>
void scatter_terms(Destination& destination, const Indices& indices, const E& source, axis along) {
  using T = value_t<Destination>;
  using vocabulary::update;
  static_assert(Indices::rank == 1 && of_integers<Indices>,
                "a scatter needs a vector of integers: reshape the indices, or gx::cast them");
  static_assert(!is_std_complex<T> || (How != update::maximum && How != update::minimum),
                "complex numbers have no order: scatter real(e) or abs(e)");
  check_conversion<T, E>();
  // Scalars and other formulas without operands must be computed beside the destination.
  const context_scope scope(context_of(destination));
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): a tensor converts here
  const view<T, rank_of<Destination>> target = destination;
  vocabulary::scatter(How, access::window_of(target), blas_argument(indices),
                      blas_argument(as_expression<compute_t<T>>(source)), along.index);
}

}  // namespace detail

/// Each combines slice i of `source`, which broadcasts, with slice `indices(i)` of the destination.
/// Indices may repeat: then `put` keeps the last slice. An index out of range changes nothing, and
/// argument_error is thrown by the next wait.
#define GX_DEFINE(name, how)                                                                     \
  template <detail::in_memory Destination, expression Indices, detail::expression_or_scalar E>   \
  void name(Destination&& destination, const Indices& indices, const E& source,                  \
            axis along = axis(0)) {                                                              \
    detail::scatter_terms<detail::vocabulary::update::how>(destination, indices, source, along); \
  }
GX_DEFINE(scatter_add, add)
GX_DEFINE(scatter_max, maximum)
GX_DEFINE(scatter_min, minimum)
GX_DEFINE(put, put)
#undef GX_DEFINE

template <detail::in_memory Destination, expression Indices, detail::expression_or_scalar E>
void scatter_add(Destination&& destination, const Indices& indices, const E& source, axis along,
                 any_order_t /*order*/) {
  detail::scatter_terms<detail::vocabulary::update::add_in_any_order>(destination, indices, source,
                                                                      along);
}

}  // namespace gx
