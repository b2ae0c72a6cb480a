// Formulas with no operand in memory: constants, sequences and random numbers.
#pragma once

#include <gx/rearrange.hpp>

namespace gx {
namespace detail {

using shared_recording = std::shared_ptr<const recording>;

struct generator_state {
  std::uint64_t seed;
  std::uint64_t draws;
};

// Shared with the captured steps that draw from it.
using random_stream = std::shared_ptr<generator_state>;

template <class T>
concept real_number = std::is_arithmetic_v<T>;

// A formula that the compiled library has put together.
struct composed {
  shared_recording recorded;
  shape extents;

  template <class T, int Rank>
  expr<T, Rank> as() const {
    return access::make<expr<T, Rank>>(recorded, extents);
  }
};

composed range_source(dtype type, index_t first, index_t stop, index_t step);
composed range_source(dtype type, double first, double stop, double step);
composed permutation_source(const random_stream& stream, index_t count);
shared_recording constant_source(const shape& extents, const host_value& value);
shared_recording counter_source(const shape& extents);
shared_recording linspace_source(dtype type, double first, double last, const shape& extents);
shared_recording uniform_source(const random_stream& stream, dtype type, const shape& extents,
                                double low, double high);
shared_recording normal_source(const random_stream& stream, dtype type, const shape& extents,
                               double mean, double stddev);
shared_recording integer_source(const random_stream& stream, dtype type, const shape& extents,
                                std::int64_t low, std::int64_t high);

inline expr<index_t, 1> indices(std::string_view operation, index_t count) {
  const shape extents = make_shape(operation, std::array{count});
  return access::make<expr<index_t, 1>>(counter_source(extents), extents);
}

namespace isolated {

// Only marks the type, for products with sparse matrices.
template <class T>
struct diagonal_tag : typed<T, 2> {
  value_id record(recording& /*out*/, const shape& /*extents*/, value_ids operands) const {
    return *operands.begin();
  }
};

}  // namespace isolated

// A template, so that only programs that use it compile it.
template <std::integral Index>
expr<bool, 2> on_diagonal(std::string_view operation, Index rows, Index cols) {
  return as_col(indices(operation, rows)) == as_row(indices(operation, cols));
}

}  // namespace detail

template <class T, std::size_t Rank>
expr<T, Rank> full(const std::array<index_t, Rank>& extents, const std::type_identity_t<T>& value) {
  const auto lengths = detail::make_shape("full", extents);
  return detail::access::make<expr<T, Rank>>(
      detail::constant_source(lengths, detail::make_host_value(detail::dtype_of<T>, &value)),
      lengths);
}
template <class T, std::size_t Rank>
expr<T, Rank> full(const detail::any_extent (&extents)[Rank],
                   const std::type_identity_t<T>& value) {
  return full<T>(detail::values_of(extents), value);
}
template <expression E>
auto full_like(const E& model, const typename E::value_type& value) {
  return full<typename E::value_type>(model.shape(), value);
}

/// The extents come in braces, one by one, or from `shape()`.
#define GX_DEFINE(name, value)                                      \
  template <class T, std::size_t Rank>                              \
  expr<T, Rank> name(const std::array<index_t, Rank>& extents) {    \
    return full<T>(extents, T(value));                              \
  }                                                                 \
  template <class T, std::size_t Rank>                              \
  expr<T, Rank> name(const detail::any_extent(&extents)[Rank]) {    \
    return full<T>(extents, T(value));                              \
  }                                                                 \
  template <class T>                                                \
  auto name(std::integral auto first, std::integral auto... rest) { \
    return full<T>({first, rest...}, T(value));                     \
  }                                                                 \
  template <expression E>                                           \
  auto name##_like(const E& model) {                                \
    return name<typename E::value_type>(model.shape());             \
  }
GX_DEFINE(zeros, 0)
GX_DEFINE(ones, 1)
#undef GX_DEFINE

template <class T>
expr<T, 2> eye(index_t rows, index_t cols) {
  return cast<T>(detail::on_diagonal("eye", rows, cols));
}

/// With its ones so many columns to the right of the diagonal.
template <class T>
expr<T, 2> eye(index_t rows, index_t cols, index_t offset) {
  return cast<T>(as_row(detail::indices("eye", cols)) - as_col(detail::indices("eye", rows)) ==
                 offset);
}

template <class T>
expr<T, 2> eye(index_t size) {
  return eye<T>(size, size);
}

/// The square matrix with a vector on its diagonal.
template <expression E>
auto diag(E&& diagonal) {
  static_assert(detail::rank_of<E> == 1, "diag takes a vector: write A.diagonal() for a matrix's");
  const auto mask = detail::on_diagonal("diag", diagonal.size(), diagonal.size());
  // The planner never sees a scalar's value, but it knows the mask to be zero where it is false.
  const auto whole = where(mask, std::forward<E>(diagonal), mask);
  return detail::make_node(detail::diagonal_tag<detail::value_t<decltype(whole)>>{},
                           detail::access::shape_of(whole), whole);
}

/// 0, 1, ..., count - 1.
template <class T>
expr<T, 1> arange(index_t count) {
  return cast<T>(detail::indices("arange", count));
}

/// From `first` up to, but not including, `stop`. Without a type, integers give index_t, and other
/// numbers double.
template <class T = void, detail::real_number A, detail::real_number B, detail::real_number C = int>
auto arange(A first, B stop, C step = 1) {
  using number =
      std::conditional_t<std::is_integral_v<decltype(first + stop + step)>, index_t, double>;
  using result = std::conditional_t<std::is_void_v<T>, number, T>;
  return detail::range_source(detail::dtype_of<result>, number(first), number(stop), number(step))
      .template as<result, 1>();
}

/// Without a type, as `arange(0, stop)`.
template <int = 0>
auto arange(detail::real_number auto stop) {
  return arange(0, stop);
}

/// Evenly spaced, with both ends exact.
template <class T>
expr<T, 1> linspace(double first, double last, index_t count) {
  const auto extents = detail::make_shape("linspace", std::array{count});
  return detail::access::make<expr<T, 1>>(
      detail::linspace_source(detail::dtype_of<T>, first, last, extents), extents);
}

/// A counter-based generator (Philox4x32-10). Each call advances it and returns a formula whose
/// values are fixed from then on, and the same on every device (normals: to rounding).
class rng {
 public:
  explicit rng(std::uint64_t seed = 0)
      : state_(std::make_shared<detail::generator_state>(detail::generator_state{seed, 0})) {}
  rng(const rng& other) : rng() { *this = other; }
  rng& operator=(const rng& other) {
    if (this != &other) *state_ = *other.state_;
    return *this;
  }
  ~rng() = default;

  /// In [low, high).
  template <class T, std::size_t Rank>
  expr<T, Rank> uniform(const std::array<index_t, Rank>& extents, double low = 0, double high = 1) {
    static_assert(kind_of(detail::dtype_of<T>) == detail::number_kind::real,
                  "uniform draws real numbers: see integers, and add a complex's parts");
    return draw<T>("uniform", detail::uniform_source, extents, low, high);
  }

  template <class T, std::size_t Rank>
  expr<T, Rank> normal(const std::array<index_t, Rank>& extents, double mean = 0,
                       double stddev = 1) {
    static_assert(is_floating(detail::dtype_of<T>), "normal draws real or complex numbers");
    return draw<T>("normal", detail::normal_source, extents, mean, stddev);
  }

  /// In [low, high).
  template <class T, std::size_t Rank>
  expr<T, Rank> integers(const std::array<index_t, Rank>& extents, std::int64_t low,
                         std::int64_t high) {
    return draw<T>("integers", detail::integer_source, extents, low, high);
  }

  /// The same, for extents in braces.
  template <class T, std::size_t Rank>
  expr<T, Rank> uniform(const detail::any_extent (&extents)[Rank], double low = 0,
                        double high = 1) {
    return uniform<T>(detail::values_of(extents), low, high);
  }
  template <class T, std::size_t Rank>
  expr<T, Rank> normal(const detail::any_extent (&extents)[Rank], double mean = 0,
                       double stddev = 1) {
    return normal<T>(detail::values_of(extents), mean, stddev);
  }
  template <class T, std::size_t Rank>
  expr<T, Rank> integers(const detail::any_extent (&extents)[Rank], std::int64_t low,
                         std::int64_t high) {
    return integers<T>(detail::values_of(extents), low, high);
  }

  /// The numbers from 0 to count - 1, in a random order.
  expr<index_t, 1> permutation(index_t count) {
    const detail::composed order = detail::permutation_source(state_, count);
    ++state_->draws;
    return order.as<index_t, 1>();
  }

 private:
  template <class T, std::size_t Rank>
  expr<T, Rank> draw(std::string_view name, auto source, const std::array<index_t, Rank>& extents,
                     auto... parameters) {
    const auto lengths = detail::make_shape(name, extents);
    auto recorded = source(state_, detail::dtype_of<T>, lengths, parameters...);
    ++state_->draws;
    return detail::access::make<expr<T, Rank>>(std::move(recorded), lengths);
  }

  detail::random_stream state_;
};

}  // namespace gx
