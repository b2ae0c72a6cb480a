// Reductions. Each takes everything, or `gx::axis(i)`, and optionally `gx::keepdims`.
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
concept reduction_option = std::same_as<T, axis> || std::same_as<T, keepdims_tag>;
template <class T>
concept variance_option = reduction_option<T> || std::same_as<T, ddof>;

struct reduction_request {
  axis_set axes = 0;
  shape result;
  index_t count = 1;  // of the elements behind each result
  double ddof = 0;
};

reduction_request make_request(std::string_view name, const shape& source,
                               std::optional<index_t> along, bool keeps_axes);
void check_not_empty(std::string_view name, const reduction_request& request, const shape& source);
void check_dot(const shape& x, const shape& y);

// One operand with its options, from which a public reduction takes its primitives.
template <class Node, class... Options>
class reducing {
  template <class Option>
  static constexpr int count = (0 + ... + int(std::same_as<Option, Options>));
  static_assert(count<axis> <= 1,
                "a reduction takes one axis, or none for all: nest two reductions");

 public:
  using type = value_t<Node>;
  static constexpr int rank = count<keepdims_tag> > 0             ? Node::rank
                              : count<axis> > 0 && Node::rank > 0 ? Node::rank - 1
                                                                  : 0;

  reducing(std::string_view name, const Node& source, Options... options)
      : name_(name), source_(source) {
    std::optional<index_t> along;
    double lost = 0;
    [[maybe_unused]] const auto take = [&]<class Option>(Option option) {
      if constexpr (std::same_as<Option, axis>) along = option.index;
      if constexpr (std::same_as<Option, gx::ddof>) lost = option.value;
    };
    (take(options), ...);
    request_ = make_request(name, source.extents(), along, count<keepdims_tag> > 0);
    request_.ddof = lost;
  }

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
using total_t = std::conditional_t<is_floating(element_dtype<E>()), value_t<E>, index_t>;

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

/// Conjugates `x`.
template <expression X, expression Y>
auto dot(const X& x, const Y& y) {
  static_assert(X::rank == 1 && Y::rank == 1, "dot takes vectors: write A * B, or sum(A % B)");
  detail::check_dot(detail::access::shape_of(x), detail::access::shape_of(y));
  if constexpr (is_complex(detail::element_dtype<X>())) {
    return sum(mul(conj(x), y));
  } else if constexpr (is_floating(
                           promote(detail::element_dtype<X>(), detail::element_dtype<Y>()))) {
    return sum(mul(x, y));
  } else {
    return sum(mul(cast<index_t>(x), y));
  }
}

template <expression E>
auto trace(const E& source) {
  return sum(source.diagonal());
}

}  // namespace gx
