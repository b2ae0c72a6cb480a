// What follows from the order of the elements. NaN counts as last, as in gx::sort.
#pragma once

#include <gx/indexing.hpp>
#include <gx/results.hpp>
#include <gx/sort.hpp>

namespace gx {

/// Which elements topk finds.
inline constexpr sort_order largest = descending;
inline constexpr sort_order smallest = ascending;

namespace detail {
namespace vocabulary {

std::array<composed, 2> topk(operand source, index_t count, index_t along, sort_order order);
composed median(operand source, const reduction_request& request);
composed quantile(operand source, double fraction, const reduction_request& request);
composed searchsorted(operand sorted, operand values, matrix_side side);
composed isin(operand values, operand candidates);
composed interp(dtype type, operand x, operand known_x, operand known_y);

}  // namespace vocabulary

template <class... Es>
constexpr void require_order() {
  static_assert((!is_complex(element_dtype<Es>()) && ...),
                "complex numbers have no order: use real(e) or abs(e)");
}

// An operand to compare with the elements of `Other`, which may be a host scalar.
template <class Other, class E>
blas_argument compared_with(const E& source) {
  using T = type_of<compute_type(promoted_type<operation::equal, Other, E>())>;
  return blas_argument(as_expression<T>(source));
}

}  // namespace detail

/// The best `count` elements of each line and their indices, for gx::tie or gx::eval. The best
/// comes first, and a tie goes to the lower index.
template <expression E>
auto topk(const E& source, index_t count, axis along, sort_order order = largest) {
  detail::require_order<E>();
  const auto found =
      detail::vocabulary::topk(detail::blas_argument(source), count, along.index, order);
  return results(found[0].template as<typename E::value_type, E::rank>(),
                 found[1].template as<index_t, E::rank>());
}
template <expression E>
auto topk(const E& source, index_t count, sort_order order = largest) {
  return topk(source, count, axis(-1), order);
}

/// These take a reduction's options, make integers double, and give NaN where there is one.
template <expression E, detail::reduction_option... Options>
auto median(const E& source, Options... options) {
  using namespace detail;
  require_order<E>();
  return vocabulary::median(blas_argument(source),
                            request_for("median", access::shape_of(source), options...))
      .template as<floating_t<E>, reduced_rank<E::rank, Options...>()>();
}

/// For a fraction from 0 to 1, and linear between neighbouring elements.
template <expression E, detail::reduction_option... Options>
auto quantile(const E& source, double fraction, Options... options) {
  using namespace detail;
  require_order<E>();
  return vocabulary::quantile(blas_argument(source), fraction,
                              request_for("quantile", access::shape_of(source), options...))
      .template as<floating_t<E>, reduced_rank<E::rank, Options...>()>();
}

/// For each value, where it would go in an ascending vector: before its equals, or with `gx::right`
/// after them.
template <expression Sorted, detail::expression_or_scalar E>
expr<index_t, detail::rank_of<E>> searchsorted(const Sorted& sorted, const E& values,
                                               matrix_side side = left) {
  using namespace detail;
  static_assert(Sorted::rank == 1, "searchsorted searches a vector");
  return vocabulary::searchsorted(blas_argument(sorted), compared_with<Sorted>(values), side)
      .template as<index_t, rank_of<E>>();
}

/// Whether each value equals any of the candidates.
template <class E, class Candidates>
requires detail::operands<E, Candidates> expr<bool, detail::rank_of<E>> isin(
    const E& values, const Candidates& candidates) {
  using namespace detail;
  return vocabulary::isin(compared_with<Candidates>(values), compared_with<E>(candidates))
      .template as<bool, rank_of<E>>();
}

/// The line through the known points, whose x ascend, and beyond them the value at the nearer end.
template <detail::expression_or_scalar X, expression KnownX, expression KnownY>
auto interp(const X& x, const KnownX& known_x, const KnownY& known_y) {
  using namespace detail;
  static_assert(KnownX::rank == 1 && KnownY::rank == 1, "interp takes its points as two vectors");
  require_order<X, KnownX>();
  constexpr dtype type = floating_type(promoted_type<operation::fma, X, KnownX, KnownY>());
  return vocabulary::interp(type, compared_with<KnownX>(x), blas_argument(known_x),
                            blas_argument(known_y))
      .template as<type_of<type>, rank_of<X>>();
}

}  // namespace gx
