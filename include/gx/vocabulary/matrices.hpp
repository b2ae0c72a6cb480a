// Powers, norms, ranks and pseudo-inverses. Leading axes are batches. Whatever needs singular
// values or an inverse computes those at once.
#pragma once

#include <gx/linalg.hpp>
#include <gx/vocabulary/statistics.hpp>

namespace gx {

/// The matrix norms that no number names.
enum class norm_kind : std::uint8_t { frobenius, nuclear };

namespace detail {

// The singular values that are more than `relative` times the largest.
template <expression A, class Values>
auto significant(const A& a, const Values& values, std::optional<double> relative) {
  const index_t longer = a.rows() > a.cols() ? a.rows() : a.cols();
  const double usual = double(longer) * double(std::numeric_limits<value_t<Values>>::epsilon());
  const range first(0, values.extent(-1) > 0 ? 1 : 0);
  return values > relative.value_or(usual) * moveaxis(moveaxis(values, -1, 0)(first), 0, -1);
}

}  // namespace detail

/// By repeated squaring. A negative power inverts first, and is refused for integers.
template <detail::linalg::dense_matrices A>
auto matrix_power(const A& a, index_t exponent) {
  using namespace detail;
  using T = type_of<product_type(element_dtype<A>())>;
  check_square("matrix_power", access::shape_of(a));
  expr<T, A::rank> base = a;
  if constexpr (is_floating(element_dtype<A>())) {
    if (exponent < 0) base = inv(a);
  } else if (exponent < 0) {
    throw argument_error("matrix_power: the power " + std::to_string(exponent) +
                         " of integers is no integer; write gx::cast<double>(A)");
  }
  expr<T, A::rank> power = broadcast_to(eye<T>(a.rows()), a.shape());
  bool is_identity = true;
  for (auto bits = exponent < 0 ? -std::uint64_t(exponent) : std::uint64_t(exponent); bits != 0;
       bits /= 2, base = base * base) {
    if (bits % 2 != 0) power = std::exchange(is_identity, false) ? base : expr(power * base);
  }
  return power;
}

/// Singular values up to `relative` times the largest count as 0. The default is epsilon times
/// max(m, n).
template <detail::linalg::dense_matrices A>
tensor<index_t, A::rank - 2> matrix_rank(const A& a, std::optional<double> relative = {}) {
  return sum(detail::significant(a, svdvals(a), relative), axis(-1));
}

template <detail::linalg::dense_matrices A>
tensor<detail::linalg::element_for<A>, A::rank> pinv(const A& a,
                                                     std::optional<double> relative = {}) {
  const auto parts = svd(a, reduced);
  const auto inverses = where(detail::significant(a, parts.s, relative), 1 / parts.s, 0);
  return mul(adjoint(parts.vh), expand_dims(inverses, axis(-2))) * adjoint(parts.u);
}

/// `sum(abs(e)^order)^(1 / order)`, with a reduction's options. The order 0 counts the elements
/// that are not zero, and the infinities give the largest and the smallest magnitude.
template <expression E, detail::reduction_option... Options>
expr<detail::magnitude_t<E>, detail::reduced_rank<E::rank, Options...>()> vector_norm(
    const E& source, double order, Options... options) {
  using T = detail::magnitude_t<E>;
  const expr<T, E::rank> sizes = abs(cast<detail::floating_t<E>>(source));
  if (order == 2 || (order > 0 && source.size() == 0)) return norm(source, options...);
  if (order < 0 && !std::isinf(order) && source.size() == 0) return 1 / norm(source, options...);
  if (order == 1) return sum(sizes, options...);
  if (order == 0) return count_nonzero(source, options...);
  const auto extreme = [&](auto... more) {
    return order > 0 ? expr(max(sizes, options..., more...))
                     : expr(min(sizes, options..., more...));
  };
  if (std::isinf(order)) return extreme();
  // The powers are of ratios that cannot overflow.
  const auto scale = [&](auto... more) {
    return where(isfinite(extreme(more...)) && extreme(more...) > 0, extreme(more...), 1);
  };
  return mul(pow(sum(pow(sizes / scale(keepdims), order), options...), 1 / order), scale());
}
template <expression E>
auto vector_norm(const E& source, detail::reduction_option auto... options) {
  return norm(source, options...);
}

/// With the order 1 or infinity, the largest sum of magnitudes in a column or in a row, and with 2
/// the largest singular value. Their negatives give the smallest.
template <detail::linalg::dense_matrices A>
expr<detail::magnitude_t<A>, A::rank - 2> matrix_norm(const A& a, double order) {
  using lines = expr<detail::magnitude_t<A>, A::rank - 1>;
  if (std::abs(order) != 1 && std::abs(order) != 2 && !std::isinf(order)) {
    throw argument_error("matrix_norm: there is no order " + std::to_string(order) +
                         "; choose 1, 2, infinity or one of their negatives");
  }
  const lines sizes =
      std::abs(order) == 2
          ? lines(svdvals(a))
          : lines(sum(abs(cast<detail::floating_t<A>>(a)), axis(std::isinf(order) ? -1 : -2)));
  if (order < 0) return min(sizes, axis(-1));
  if (sizes.extent(-1) == 0) return sum(sizes, axis(-1));
  return max(sizes, axis(-1));
}
template <detail::linalg::dense_matrices A>
expr<detail::magnitude_t<A>, A::rank - 2> matrix_norm(const A& a,
                                                      norm_kind kind = norm_kind::frobenius) {
  if (kind == norm_kind::nuclear) return sum(svdvals(a), axis(-1));
  return norm(a, axes(-2, -1));
}

}  // namespace gx
