// Reductions. Each takes everything, `gx::axis(i)` or `gx::axes(i, j)`, and optionally
// `gx::keepdims`.
#pragma once

#include <gx/product.hpp>

namespace gx {
namespace detail {
struct keepdims_tag {};
}  // namespace detail

/// Keeps the reduced axes, with extent 1, so that the result broadcasts against the operand.
inline constexpr detail::keepdims_tag keepdims{};

/// variance and stddev divide by the number of elements less this.
struct ddof {
  double value;

  template <class Number>
  requires std::is_arithmetic_v<Number>
  constexpr explicit ddof(Number number) : value(static_cast<double>(number)) {}
};

namespace detail {

template <class T>
concept reduction_option = names_axes<T> || std::same_as<T, keepdims_tag>;
template <class T>
concept variance_option = reduction_option<T> || std::same_as<T, ddof>;

struct reduction_request {
  axis_set axes = 0;
  shape result;
  index_t count = 1;  // of the elements behind each result
  double ddof = 0;
};

reduction_request make_request(const shape& source, axis_set axes, bool keeps_axes);
void check_not_empty(std::string_view name, const reduction_request& request, const shape& source);
void check_dot(const shape& x, const shape& y);

template <class Option, class... Options>
inline constexpr bool has_option = (std::same_as<Option, Options> || ...);

template <int Rank, class... Options>
constexpr int reduced_rank() {
  static_assert((0 + ... + int(names_axes<Options>)) <= 1,
                "name several axes together, as in gx::axes(0, 2)");
  const int named = (0 + ... + (names_axes<Options> ? axis_count<Options> : 0));
  if (has_option<keepdims_tag, Options...>) return Rank;
  return (names_axes<Options> || ...) && named < Rank ? Rank - named : 0;
}

template <class... Options>
reduction_request request_for([[maybe_unused]] std::string_view name, const shape& source,
                              const Options&... options) {
  axis_set axes = (1U << source.rank) - 1;
  double lost = 0;
  [[maybe_unused]] const auto take = [&]<class Option>([[maybe_unused]] const Option& option) {
    if constexpr (names_axes<Option>) axes = to_axis_set(name, indices_of(option), source.rank);
    if constexpr (std::same_as<Option, gx::ddof>) lost = option.value;
  };
  (take(options), ...);
  reduction_request request = make_request(source, axes, has_option<keepdims_tag, Options...>);
  request.ddof = lost;
  return request;
}

// Takes the number in sum(A, 0), but only where no overload of the user's does.
struct bare_axis {
  bare_axis(std::integral auto /*number*/) {}
};

// One operand with its options, from which a public reduction takes its primitives.
template <class Node, class... Options>
class reducing {
 public:
  using type = value_t<Node>;
  static constexpr int rank = reduced_rank<Node::rank, Options...>();

  reducing(std::string_view name, const Node& source, Options... options)
      : name_(name), source_(source), request_(request_for(name, source.extents(), options...)) {}

  const Node& source() const { return source_; }
  double divisor() const {
    return double(request_.count) > request_.ddof ? double(request_.count) - request_.ddof : 0;
  }
  const reducing& not_empty() const {
    check_not_empty(name_, request_, source_.extents());
    return *this;
  }

  // The operand is converted to T first.
  template <reduction Kind, class T, expression E>
  auto take(E&& operand) const {
    static_assert(!is_std_complex<T> || Kind == reduction::sum || Kind == reduction::prod,
                  "complex numbers have no order: reduce real(e) or abs(e)");
    static_assert(!properties_of(Kind).finds_index || ((axis_count<Options> <= 1) && ...),
                  "argmin and argmax take one axis, or none for all: reshape first");
    using result = std::conditional_t<properties_of(Kind).finds_index, index_t, T>;
    using tag = reduction_tag<Kind, compute_type(dtype_of<T>), result, rank>;
    return make_node(tag{{}, request_.axes}, request_.result, std::forward<E>(operand));
  }
  template <reduction Kind, class T = type>
  auto take() const {
    return take<Kind, T>(source_);
  }

 private:
  std::string_view name_;
  Node source_;
  reduction_request request_;
};

template <expression E, class... Options>
auto reduce(std::string_view name, const E& source, Options... options) {
  return reducing<std::remove_cvref_t<decltype(to_node(source))>, Options...>(name, to_node(source),
                                                                              options...);
}

template <class E>
using floating_t = type_of<floating_type(element_dtype<E>())>;
template <class E>
using total_t = type_of<total_type(element_dtype<E>())>;

// Integers are widened before they are multiplied for a sum.
template <class Other, expression E>
decltype(auto) as_factor(const E& source) {
  if constexpr (is_floating(promote(element_dtype<E>(), element_dtype<Other>()))) {
    return source;
  } else {
    return cast<type_of<total_type(promote(element_dtype<E>(), element_dtype<Other>()))>>(source);
  }
}

// As abs, which is infinite for a complex number with an infinite part even if the other is NaN.
template <expression E>
auto length_or_nan(const E& source) {
  if constexpr (is_complex(element_dtype<E>())) {
    return where(isnan(source), std::numeric_limits<magnitude_t<E>>::quiet_NaN(), abs(source));
  } else {
    return abs(source);
  }
}

}  // namespace detail

/// Integers and bool give int64_t.
template <expression E>
auto sum(const E& source, detail::reduction_option auto... options) {
  return detail::reduce("sum", source, options...)
      .template take<detail::reduction::sum, detail::total_t<E>>();
}

template <expression E>
auto prod(const E& source, detail::reduction_option auto... options) {
  return detail::reduce("prod", source, options...)
      .template take<detail::reduction::prod, detail::total_t<E>>();
}

/// NaN wins, and over no elements these throw. An index counts in row-major order, and a tie goes
/// to the first.
#define GX_DEFINE(name)                                                  \
  template <expression E>                                                \
  auto name(const E& source, detail::reduction_option auto... options) { \
    return detail::reduce(#name, source, options...)                     \
        .not_empty()                                                     \
        .template take<detail::reduction::name>();                       \
  }
GX_DEFINE(min)
GX_DEFINE(max)
GX_DEFINE(argmin)
GX_DEFINE(argmax)
#undef GX_DEFINE

template <expression E>
auto any_of(const E& source, detail::reduction_option auto... options) {
  return detail::reduce("any_of", source, options...).template take<detail::reduction::max, bool>();
}

template <expression E>
auto all_of(const E& source, detail::reduction_option auto... options) {
  return detail::reduce("all_of", source, options...).template take<detail::reduction::min, bool>();
}

template <expression E>
auto mean(const E& source, detail::reduction_option auto... options) {
  const auto over = detail::reduce("mean", source, options...);
  return over.template take<detail::reduction::sum, detail::floating_t<E>>() / over.divisor();
}

/// In one pass, and without cancellation. Takes `gx::ddof(1)` for the unbiased estimate.
template <expression E>
auto variance(const E& source, detail::variance_option auto... options) {
  const auto over = detail::reduce("variance", source, options...);
  const auto squares = [&](const auto& part) {
    return over.template take<detail::reduction::deviations, detail::magnitude_t<E>>(part);
  };
  if constexpr (is_complex(detail::element_dtype<E>())) {
    return (squares(real(source)) + squares(imag(source))) / over.divisor();
  } else {
    return squares(source) / over.divisor();
  }
}

/// Euclidean, and for a matrix Frobenius. Neither overflows nor underflows if the result fits.
template <expression E>
auto norm(const E& source, detail::reduction_option auto... options) {
  const auto over = detail::reduce("norm", source, options...);
  if constexpr (is_complex(detail::element_dtype<E>())) {
    return over.template take<detail::reduction::norm, detail::magnitude_t<E>>(
        detail::length_or_nan(source));
  } else {
    return over.template take<detail::reduction::norm, detail::magnitude_t<E>>();
  }
}

/// Neither overflows nor underflows if the result fits, for which it takes two passes.
template <expression E>
auto stddev(const E& source, detail::variance_option auto... options) {
  const auto over = detail::reduce("stddev", source, options...);
  [[maybe_unused]] const auto for_the_mean = []<class Option>(Option option) {
    if constexpr (std::same_as<Option, ddof>) {
      return keepdims;
    } else {
      return option;
    }
  };
  const auto distances =
      detail::length_or_nan(source - mean(source, keepdims, for_the_mean(options)...));
  const double scale = 1 / std::sqrt(over.divisor());
  // The norm of no elements is 0, and their deviation is NaN.
  return over.template take<detail::reduction::norm, detail::magnitude_t<E>>(distances * scale) +
         0 * scale;
}

template <expression E>
auto logsumexp(const E& source, detail::reduction_option auto... options) {
  using T = detail::floating_t<E>;
  const auto over = detail::reduce("logsumexp", source, options...);
  return over.not_empty().template take<detail::reduction::max, T>() +
         log(over.template take<detail::reduction::exponentials, T>());
}

/// Subtracts the maximum before anything else, so that huge values lose no accuracy.
template <expression E>
auto softmax(const E& source, axis along) {
  using T = detail::floating_t<E>;
  const auto over = detail::reduce("softmax", source, along, keepdims);
  return mul(exp(source - over.template take<detail::reduction::max, T>()),
             1 / over.template take<detail::reduction::normaliser, T>());
}

template <expression E>
auto log_softmax(const E& source, axis along) {
  using T = detail::floating_t<E>;
  const auto over = detail::reduce("log_softmax", source, along, keepdims);
  return source - over.template take<detail::reduction::max, T>() -
         log(over.template take<detail::reduction::exponentials, T>());
}

#define GX_DEFINE(name)                                                             \
  template <expression E>                                                           \
  auto name(const E& source) {                                                      \
    static_assert(E::rank == 1, "name the axis, as in " #name "(A, gx::axis(-1))"); \
    return name(source, axis(0));                                                   \
  }
GX_DEFINE(softmax)
GX_DEFINE(log_softmax)
#undef GX_DEFINE

#define GX_DEFINE(name)                                                                \
  template <expression E>                                                              \
  auto name(const E& source, detail::bare_axis /*number*/) {                           \
    static_assert(detail::never<E>, "name the axis, as in " #name "(A, gx::axis(0))"); \
    return name(source, axis(0));                                                      \
  }
GX_DEFINE(sum)
GX_DEFINE(prod)
GX_DEFINE(argmin)
GX_DEFINE(argmax)
GX_DEFINE(any_of)
GX_DEFINE(all_of)
GX_DEFINE(mean)
GX_DEFINE(variance)
GX_DEFINE(stddev)
GX_DEFINE(logsumexp)
GX_DEFINE(softmax)
GX_DEFINE(log_softmax)
GX_DEFINE(median)
GX_DEFINE(sort)
GX_DEFINE(argsort)
GX_DEFINE(cumsum)
GX_DEFINE(cumprod)
GX_DEFINE(flip)
GX_DEFINE(expand_dims)
#undef GX_DEFINE

template <expression E>
auto norm(const E& source, detail::bare_axis /*number*/) {
  static_assert(detail::never<E>,
                "name the axis, as in norm(A, gx::axis(0)), or for an order write vector_norm or "
                "matrix_norm");
  return norm(source);
}

/// Conjugates `x`.
template <expression X, expression Y>
auto dot(const X& x, const Y& y) {
  static_assert(X::rank == 1 && Y::rank == 1, "dot takes vectors: write A * B, or sum(A % B)");
  detail::check_dot(detail::access::shape_of(x), detail::access::shape_of(y));
  if constexpr (is_complex(detail::element_dtype<X>())) {
    return sum(mul(conj(x), y));
  } else {
    return sum(mul(detail::as_factor<Y>(x), y));
  }
}

/// The dot products along an axis, which counts back from the last of each operand. The other axes
/// broadcast.
template <expression X, expression Y>
auto vecdot(const X& x, const Y& y, axis along = axis(-1)) {
  constexpr int rank = detail::highest_rank<X, Y>();
  const axis shared(detail::axis_number("vecdot", along.index, rank) - rank);
  detail::check_dot({1, {x.extent(shared.index)}}, {1, {y.extent(shared.index)}});
  return sum(mul(conj(detail::as_factor<Y>(x)), y), shared);
}

/// Of the last two axes.
template <expression E>
auto trace(const E& source, index_t offset = 0) {
  return sum(source.diagonal(offset), axis(-1));
}

}  // namespace gx
