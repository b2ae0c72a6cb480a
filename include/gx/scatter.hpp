// scatter_add, with the same bits on every run. Floating-point sums depend on their order, and
// integer sums do not. So each term becomes a fixed-point integer, scaled by the largest term of
// its own sum, and those are added atomically.
#pragma once

#include <gx/indexing.hpp>
#include <gx/tensor.hpp>

#include <bit>
#include <limits>

namespace gx {
namespace detail {

// Atomics must run exactly once for each element, so they must not fuse with reductions.
template <expression E>
auto in_own_memory(const E& source) {
  return access::make<view<const value_t<E>, E::rank>>(materialized(source));
}

template <int Rank, class Index>
class scatterer {
 public:
  scatterer(window destination, vector_view<const Index> indices, axis along)
      : destination_(std::move(destination)), indices_(std::move(indices)), along_(along) {}

  shape extents() const {
    return taken_shape("scatter_add", destination_.where.extents, along_.index, indices_.size());
  }

  // Each destination element's integers, combined with each other and with 0.
  template <operation Atomic, expression E>
  tensor<index_t, Rank> combine(const E& terms) const {
    auto totals = beside<index_t>(destination_.where.extents);
    totals.fill(0);
    const take_tag<index_t, Rank> addresses{{}, static_cast<int>(along_.index), true};
    auto unused = beside<bool>(extents());
    unused = elementwise<Atomic>(make_node(addresses, extents(), totals, indices_),
                                 cast<index_t>(terms));
    return totals;
  }

  // Two limbs keep at least 64 bits below the largest term. A sum with a term that is not finite
  // counts its positive and its negative infinities in them instead, and a NaN is both.
  template <expression E>
  expr<double, Rank> sums(const E& source) const {
    constexpr double bias = 2000;
    constexpr double not_finite = 5000;
    constexpr double infinity = std::numeric_limits<double>::infinity();
    const double limb = std::ldexp(1.0, 61 - int(std::bit_width(std::uint64_t(indices_.size()))));
    // In two steps, because 2^exponent itself may not fit.
    const auto scaled = [](const expr<double, Rank>& x, const expr<double, Rank>& exponent) {
      return mul(mul(x, exp2(floor(exponent / 2))), exp2(ceil(exponent / 2)));
    };
    const expr<double, Rank> x = source;
    const auto largest = combine<operation::atomic_maximum>(
        where(isfinite(x), ceil(log2(abs(x))) + bias, not_finite));
    const expr<double, Rank> own =
        take(largest, clamp(cast<index_t>(indices_), 0, largest.extent(along_.index) - 1), along_);
    const expr<double, Rank> fixed = scaled(x, bias - own) * limb;
    const auto high =
        combine<operation::atomic_add>(where(own == not_finite, !(x < infinity), trunc(fixed)));
    const auto low = combine<operation::atomic_add>(
        where(own == not_finite, !(x > -infinity), round((fixed - trunc(fixed)) * limb)));
    return where(largest == not_finite,
                 where(high > 0, infinity, 0.0) - where(low > 0, infinity, 0.0),
                 scaled((high + low / limb) / limb, largest - bias));
  }

 private:
  template <class T>
  tensor<T, Rank> beside(const shape& lengths) const {
    return access::make<tensor<T, Rank>>(allocate_beside(destination_, dtype_of<T>, lengths));
  }

  window destination_;
  vector_view<const Index> indices_;
  axis along_;
};

}  // namespace detail

/// Adds slice i of `source`, which broadcasts, to slice `indices(i)` of the destination. Indices
/// may repeat. One out of range adds nothing, and argument_error is thrown by the next wait.
template <detail::in_memory Destination, expression Indices, detail::expression_or_scalar E>
void scatter_add(Destination&& destination, const Indices& indices, const E& source,
                 axis along = axis(0)) {
  using T = detail::value_t<Destination>;
  constexpr int rank = detail::rank_of<Destination>;
  static_assert(Indices::rank == 1 &&
                    kind_of(detail::element_dtype<Indices>()) == detail::number_kind::integer,
                "scatter_add needs a vector of integers: reshape the indices, or gx::cast them");
  detail::check_conversion<T, E>();
  // Scalars and other formulas without operands must be computed beside the destination.
  const context_scope scope(context_of(destination));
  const detail::scatterer<rank, typename Indices::value_type> scatter(
      detail::access::window_of(destination), detail::in_own_memory(indices), along);
  const auto computed =
      cast<detail::compute_t<T>>(detail::as_expression<detail::compute_t<T>>(source));
  const auto map = detail::broadcast_map(detail::access::shape_of(computed), scatter.extents());
  const auto terms = detail::mapped<rank>(detail::in_own_memory(computed), map);
  if (terms.size() == 0) return;
  view<T, rank> target = destination;
  if constexpr (is_complex(detail::dtype_of<T>)) {
    target =
        target + scatter.sums(real(terms)) + scatter.sums(imag(terms)) * std::complex<double>(0, 1);
  } else if constexpr (is_floating(detail::dtype_of<T>)) {
    target = target + scatter.sums(terms);
  } else {
    target = target + scatter.template combine<detail::operation::atomic_add>(terms);
  }
}

}  // namespace gx
