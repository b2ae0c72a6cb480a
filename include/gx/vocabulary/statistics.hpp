// Counts, reductions that pass over NaN, covariances and closeness.
#pragma once

#include <gx/vocabulary/order.hpp>

namespace gx {
namespace detail {
namespace vocabulary {

composed bincount(operand indices, operand weights, index_t length);
composed histogram(operand source, index_t bins, double low, double high);

}  // namespace vocabulary

template <expression E>
decltype(auto) nan_as(double replacement, const E& source) {
  if constexpr (is_floating(element_dtype<E>())) {
    return where(isnan(source), replacement, source);
  } else {
    return source;
  }
}

}  // namespace detail

template <expression E>
auto count_nonzero(const E& source, detail::reduction_option auto... options) {
  return sum(cast<bool>(source), options...);
}

/// For each number below `length`, the sum of the weights of the indices that equal it. An index
/// out of range is an error, as in take.
template <expression Indices, expression Weights>
expr<detail::total_t<Weights>, 1> bincount(const Indices& indices, const Weights& weights,
                                           index_t length) {
  using namespace detail;
  static_assert(of_integers<Indices>, "bincount counts integers: see histogram for other numbers");
  return vocabulary::bincount(blas_argument(indices), blas_argument(weights), length)
      .template as<total_t<Weights>, 1>();
}
template <expression Indices>
expr<index_t, 1> bincount(const Indices& indices, index_t length) {
  return bincount(indices, detail::scalar_node<index_t>(1), length);
}

/// How many elements fall in each of some equal bins. Only the last includes its upper edge.
template <expression E>
expr<index_t, 1> histogram(const E& source, index_t bins, double low, double high) {
  detail::require_order<E>();
  return detail::vocabulary::histogram(detail::blas_argument(source), bins, low, high)
      .template as<index_t, 1>();
}

/// These leave NaN out. Where nothing is left, the sum is 0 and the others are NaN.
template <expression E>
auto nansum(const E& source, detail::reduction_option auto... options) {
  return sum(detail::nan_as(0, source), options...);
}

template <expression E>
auto nanmean(const E& source, detail::reduction_option auto... options) {
  if constexpr (is_floating(detail::element_dtype<E>())) {
    return nansum(source, options...) / sum(!isnan(source), options...);
  } else {
    return mean(source, options...);
  }
}

#define GX_DEFINE(name, sign)                                                       \
  template <expression E>                                                           \
  auto nan##name(const E& source, detail::reduction_option auto... options) {       \
    using limits = std::numeric_limits<double>;                                     \
    auto found = name(detail::nan_as(sign limits::infinity(), source), options...); \
    if constexpr (is_floating(detail::element_dtype<E>())) {                        \
      return where(all_of(isnan(source), options...), limits::quiet_NaN(), found);  \
    } else {                                                                        \
      return found;                                                                 \
    }                                                                               \
  }
GX_DEFINE(min, +)
GX_DEFINE(max, -)
#undef GX_DEFINE

/// Each row is a variable, and each column an observation. A vector gives its variance.
template <expression E>
auto cov(const E& observations, ddof lost = ddof(1)) {
  static_assert(E::rank > 0, "cov takes a vector, a matrix or a batch of matrices");
  if constexpr (E::rank == 1) {
    return variance(observations, lost);
  } else {
    const expr centred = observations - mean(observations, axis(-1), keepdims);
    const double divisor = double(observations.cols()) - lost.value;
    return centred * adjoint(centred) / (divisor > 0 ? divisor : 0);
  }
}
template <expression X, expression Y>
requires(X::rank == 1 && Y::rank == 1) auto cov(const X& x, const Y& y, ddof lost = ddof(1)) {
  return cov(concat(as_row(x), as_row(y)), lost);
}

template <expression E>
auto corrcoef(const E& observations) {
  static_assert(E::rank > 1, "corrcoef takes two vectors, or a matrix with a variable in each row");
  // Scaled first, because the covariances themselves may not fit the type.
  const expr centred = observations - mean(observations, axis(-1), keepdims);
  const expr directions = centred / norm(centred, axis(-1), keepdims);
  expr ratios = directions * adjoint(directions) / int(observations.cols() > 0);  // NaN of none
  if constexpr (is_complex(detail::element_dtype<E>())) {
    return ratios;
  } else {
    return clamp(ratios, -1, 1);
  }
}
template <expression X, expression Y>
requires(X::rank == 1 && Y::rank == 1) auto corrcoef(const X& x, const Y& y) {
  return corrcoef(concat(as_row(x), as_row(y)));
}

/// Whether `abs(a - b) <= absolute + relative * abs(b)`. An infinity is close only to itself, and
/// NaN to nothing.
template <class A, class B>
requires detail::operands<A, B>
auto isclose(const A& a, const B& b, double relative = 1e-5, double absolute = 1e-8) {
  using namespace detail;
  using T = type_of<compute_type(floating_type(promoted_type<operation::add, A, B>()))>;
  const expr<T, rank_of<A>> found = as_expression<T>(a);
  const expr<T, rank_of<B>> wanted = as_expression<T>(b);
  return (abs(found - wanted) <= absolute + relative * abs(wanted) && isfinite(wanted)) || a == b;
}

template <class A, class B>
requires detail::operands<A, B>
auto allclose(const A& a, const B& b, double relative = 1e-5, double absolute = 1e-8) {
  return all_of(isclose(a, b, relative, absolute));
}

}  // namespace gx
