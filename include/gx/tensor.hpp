// Tensors that own their elements.
#pragma once

#include <gx/view.hpp>

namespace gx {
namespace detail {

struct uninitialized_tag {};

template <class T>
concept construction_option = std::is_same_v<std::remove_cvref_t<T>, storage_order> ||
    std::is_same_v<std::remove_cvref_t<T>, uninitialized_tag> ||
    std::is_same_v<std::remove_cvref_t<T>, spread> || host_range<T>;

// `Rank` integers, and then options.
template <int Rank, class... Arguments>
constexpr bool are_extents_and_options() {
  int position = 0;
  return Rank > 0 && sizeof...(Arguments) >= Rank &&
         ((position++ < Rank ? std::integral<std::remove_cvref_t<Arguments>>
                             : construction_option<Arguments>)&&...);
}

template <class T, int Rank>
struct nested_list {
  using type = std::initializer_list<typename nested_list<T, Rank - 1>::type>;
};
template <class T>
struct nested_list<T, 0> {
  using type = T;
};

struct any_number {
  any_number(host_scalar auto /*number*/) {}
};

[[noreturn]] void throw_ragged_literal(int axis, index_t expected, index_t found);

// Becomes whichever tensor is asked for.
struct as_tensor {
  window elements;

  template <class T, int Rank>
  operator tensor<T, Rank>() const {
    return access::make<tensor<T, Rank>>(elements);
  }
};

// The first list at each depth sets that axis's extent.
template <class T, class List>
void flatten(const List& list, int axis, shape& extents, std::vector<T>& values) {
  if constexpr (std::is_same_v<List, T>) {
    values.push_back(list);
  } else {
    const auto length = static_cast<index_t>(list.size());
    if (extents.rank == axis) extents.append(length);
    if (extents[axis] != length) throw_ragged_literal(axis, extents[axis], length);
    for (const auto& inner : list) flatten(inner, axis + 1, extents, values);
  }
}

}  // namespace detail

/// Skips the zero fill of a new tensor.
inline constexpr detail::uninitialized_tag uninitialized{};

/// Lives on the device of the context that was current when it was made, or of the operands it was
/// computed from. Copies are deep. Move and swap transfer the storage, and views follow it.
template <class T, int Rank>
class tensor : public detail::expression_interface<tensor<T, Rank>, T, Rank> {
  using base = detail::expression_interface<tensor, T, Rank>;
  using nested_rows = typename detail::nested_list<T, Rank + int(Rank == 0)>::type;

 public:
  /// Empty, or for rank 0 a zero.
  tensor() {
    if constexpr (Rank == 0) *this = tensor(T{});
  }

  /// The extents, then any of: `gx::col_major`, `gx::uninitialized`, a host range in row-major
  /// order. Without the last two, the tensor is filled with zeros. Among ranks, also
  /// `gx::split(axis)` or `gx::replicated`.
  template <class... Arguments>
  requires(detail::are_extents_and_options<Rank, Arguments...>()) explicit tensor(
      Arguments&&... arguments) {  // NOLINT(bugprone-forwarding-reference-overload)
    std::array<index_t, Rank> lengths{};
    std::size_t axis = 0;
    storage_order order = row_major;
    detail::spread wanted;
    const auto take_shape = [&]<class Argument>(const Argument& argument) {
      if constexpr (std::integral<Argument>) lengths[axis++] = static_cast<index_t>(argument);
      if constexpr (std::is_same_v<Argument, storage_order>) order = argument;
      if constexpr (std::is_same_v<Argument, detail::spread>) wanted = argument;
    };
    (take_shape(arguments), ...);
    window_ = detail::allocate(type, detail::make_shape("tensor", lengths), order, wanted);

    bool needs_zeros = true;
    const auto take_values = [&]<class Argument>(Argument& argument) {
      if constexpr (detail::host_range<Argument>) copy_from(argument);
      needs_zeros &= !detail::host_range<Argument> &&
                     !std::is_same_v<const Argument, const detail::uninitialized_tag>;
    };
    (take_values(arguments), ...);
    if (needs_zeros) fill(T{});
  }

  template <detail::host_range Range>
  requires(Rank == 1) explicit tensor(const Range& host) : tensor(std::size(host), host) {}

  template <detail::host_scalar Scalar>
  requires(Rank == 0) tensor(const Scalar& value) : window_(detail::allocate(type, {}, row_major)) {
    *this = value;
  }

  tensor(nested_rows literal) requires(Rank > 0) {
    detail::shape lengths;
    std::vector<T> values;
    detail::flatten(literal, 0, lengths, values);
    lengths.rank = Rank;
    window_ = detail::allocate(type, lengths, row_major);
    copy_from(values);
  }

  template <int Axes = Rank>
  requires(Axes > 1) tensor(std::initializer_list<detail::any_number> /*extents*/) {
    static_assert(Axes < 0, "write matrix<T>(2, 3) for extents, or matrix<T>{{2, 3}} for elements");
  }

  // A constraint and not an assertion, so that functions can be overloaded on the rank.
  template <expression E>
  requires(detail::rank_of<E> == Rank) tensor(const E& source)
      : window_(detail::evaluate(detail::formula_of(detail::to_node(source)), type)) {
    detail::check_conversion<T, E>();
  }

  template <expression E>
  requires(detail::rank_of<E> == Rank) tensor(const E& source, detail::spread wanted)
      : window_(detail::allocate(type, detail::access::shape_of(source), row_major, wanted)) {
    *this = source;
  }

  tensor(const tensor& other) : window_(detail::clone(other.window_)) {}
  tensor(tensor&& other) noexcept : window_(other.release()) {}
  ~tensor() = default;

  /// The same shape keeps the storage and its layout. Another shape reallocates.
  template <expression E>
  tensor& operator=(const E& source) {
    static_assert(detail::rank_of<E> == Rank,
                  "the ranks differ: use reshape, as_row or as_col, or broadcast into a view");
    detail::check_conversion<T, E>();
    detail::assign_or_reallocate(window_, detail::formula_of(detail::to_node(source)));
    return *this;
  }
  tensor& operator=(const tensor& other) {
    if (this != &other) operator=<tensor>(other);
    return *this;
  }
  /// Copies instead while a captured step, a prepared plan or a live formula holds this tensor.
  tensor& operator=(tensor&& other) noexcept {
    detail::move_assign(window_, other.window_);
    return *this;
  }
  /// Sets every element.
  template <detail::host_scalar Scalar>
  tensor& operator=(const Scalar& value) {
    if (Rank == 0 && !window_.owner) window_ = detail::allocate(type, {}, row_major);
    whole().assign(value);
    return *this;
  }
  friend void swap(tensor& a, tensor& b) noexcept {
    detail::note_rebinding(a.window_);
    detail::note_rebinding(b.window_);
    std::swap(a.window_, b.window_);
  }

  void fill(const T& value) { *this = value; }
  void copy_from(detail::host_range auto&& host) { whole().copy_from(host); }
  tensor to(const context& destination) const { return whole().to(destination); }

  T* data() { return static_cast<T*>(detail::checked_data(window_)); }
  const T* data() const { return static_cast<const T*>(detail::checked_data(window_)); }
  index_t stride(index_t axis) const { return whole().stride(axis); }

  /// Slices of a tensor that is not const can be written.
  using base::operator();
  using base::block;
  using base::col;
  using base::diagonal;
  using base::row;
  using base::t;
  template <detail::subscript_argument... Subscripts>
  auto operator()(const Subscripts&... subscripts) {
    return whole()(subscripts...);
  }
  view<T, 1> row(index_t index) requires(Rank == 2) { return whole().row(index); }
  view<T, 1> col(index_t index) requires(Rank == 2) { return whole().col(index); }
  view<T, 1> row(detail::from_end place) requires(Rank == 2) { return whole().row(place); }
  view<T, 1> col(detail::from_end place) requires(Rank == 2) { return whole().col(place); }
  view<T, 2> block(index_t row, index_t col, index_t rows, index_t cols) requires(Rank == 2) {
    return whole().block(row, col, rows, cols);
  }
  auto diagonal(index_t offset = 0) requires(Rank >= 2) { return whole().diagonal(offset); }
  view<T, Rank> t() { return whole().t(); }

 private:
  friend detail::access;
  static constexpr detail::dtype type = detail::dtype_of<T>;

  tensor(detail::access /*key*/, detail::window elements) : window_(std::move(elements)) {}
  static detail::window empty() { return {nullptr, nullptr, type, {{Rank}}}; }
  detail::window release() noexcept {
    detail::note_rebinding(window_);
    return std::exchange(window_, empty());
  }
  const detail::shape& extents() const { return window_.where.extents; }
  view<T, Rank> whole() { return *this; }
  view<const T, Rank> whole() const { return *this; }

  detail::window window_ = empty();
};

template <expression E>
tensor(const E&) -> tensor<typename E::value_type, E::rank>;

template <class T>
using scalar = tensor<T, 0>;
template <class T>
using vector = tensor<T, 1>;
template <class T>
using matrix = tensor<T, 2>;

/// Computes an expression now, and keeps the value.
template <expression E>
tensor<typename E::value_type, E::rank> eval(const E& source) {
  return source;
}

}  // namespace gx
